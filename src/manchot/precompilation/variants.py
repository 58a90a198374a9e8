"""The forms of a policy or a rule that may each have kernels of their own."""

import contextlib
import itertools
import typing
from collections.abc import Iterator
from typing import Any, TypeVar

from pydantic.fields import FieldInfo

from manchot.errors import InputError
from manchot.validation import Spec

Kind = TypeVar("Kind", bound=Spec)
HORIZON = 20


def variants(kind: type[Kind]) -> Iterator[Kind]:
    """With each value of its switches and words, and each optional number given and left out."""
    choices = {name: _choices(name, field) for name, field in kind.model_fields.items()}
    varied = {name: values for name, values in choices.items() if values}
    for values in itertools.product(*varied.values()):
        with where_it_fits():
            yield kind(**dict(zip(varied, values, strict=True)))


def _choices(name: str, field: FieldInfo) -> tuple[Any, ...]:
    parts = typing.get_args(field.annotation)
    if name == "horizon":  # which a policy that plans ahead needs when it is live
        return (HORIZON,)
    if field.annotation is bool:
        return True, False
    if typing.get_origin(field.annotation) is typing.Literal:
        return parts
    if type(None) in parts and (float in parts or int in parts):
        return None, 0.1 if float in parts else 2
    return ()


def where_it_fits() -> contextlib.AbstractContextManager[None]:
    """A call that is refused, such as of a policy for other rewards, has nothing to compile."""
    return contextlib.suppress(InputError)
