"""What the codes in a table of patients stand for."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StrictFloat, StrictInt, StrictStr

from manchot.validation import Spec

Code = StrictInt | StrictFloat | StrictStr


def _keys_as_text(given: Any) -> Any:
    return {str(code): to for code, to in given.items()} if isinstance(given, Mapping) else given


def _arm_name(given: Any) -> Any:
    if not isinstance(given, str):
        raise ValueError(f'should be an arm: the code comes first, as in 1 = "drug"; got {given!r}')
    return given


_AS_TEXT = BeforeValidator(_keys_as_text)
_ONE_OR_MORE = BeforeValidator(
    lambda given: [given] if isinstance(given, str | int | float) else given
)
_Arm = Annotated[str, BeforeValidator(_arm_name)]


class Codes(Spec):
    """Each table maps a cell's text to its meaning. A `missing` outcome is lost."""

    arm: Annotated[dict[str, _Arm], _AS_TEXT] = Field(default_factory=dict)
    """The arm that each code stands for."""
    outcome: Annotated[dict[str, Code], _AS_TEXT] = Field(default_factory=dict)
    """The outcome that each code stands for."""
    event: Annotated[dict[str, Literal[0, 1]], _AS_TEXT] = Field(default_factory=dict)
    """Whether each code means an event (1) or none (0)."""
    missing: Annotated[tuple[Code, ...], _ONE_OR_MORE] = ()
    """The codes of a lost outcome."""
