"""Numba's type inference, without the work that it would repeat."""

import functools
import operator
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core.typing.templates import AbstractTemplate
from numba.extending import lower_builtin

SCALARS = types.Integer, types.Float, types.Boolean


class RememberingContext:
    """A typing context that keeps its answers. Numba asks about each `+` several times."""

    def __init__(self, context: Any) -> None:
        self._context = context
        self._signatures: dict[Any, Any] = {}
        self.resolve_getattr = functools.cache(context.resolve_getattr)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        key = function, tuple(arguments), tuple(dict(keywords).items())
        if self._signatures.get(key) is None:
            self._signatures[key] = self._context.resolve_function_type(
                function, arguments, keywords
            )
        return self._signatures[key]

    def resolve_value_type(self, value: Any) -> Any:
        kind = self._context.resolve_value_type(value)
        own = _BUILT_INS.get(id(value))
        return types.Function((own, *kind.templates)) if own else kind


def _for_scalars(function: Any, result: Callable[..., Any], emit: Callable[..., Any]) -> type:
    class Template(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, arguments: Any, keywords: Any) -> Any:
            fits = not keywords and all(isinstance(kind, SCALARS) for kind in arguments)
            kind = result(self.context, *arguments) if fits else None
            return None if kind is None else kind(*arguments)

        def get_impl_key(self, _signature: Any) -> Any:
            return Template

    lower_builtin(Template, types.VarArg(types.Any))(emit)
    return Template


def _extreme(function: Any, comparison: Any) -> type:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        from numba.cpython.builtins import do_minmax  # not needed to load a stored kernel

        return do_minmax(context, builder, signature.args, values, comparison)

    return _for_scalars(
        function, lambda context, *kinds: context.unify_types(*kinds) if kinds[1:] else None, emit
    )


def _integer_type(_context: Any, *kinds: Any) -> Any:
    if len(kinds) != 1:
        return None
    return kinds[0] if isinstance(kinds[0], types.Integer) else types.intp


def _cast(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return context.cast(builder, *values, *signature.args, signature.return_type)


# The same instructions as Numba's own, which it compiles as whole functions, once for each type.
_BUILT_INS = {
    id(max): _extreme(max, operator.gt),
    id(min): _extreme(min, operator.lt),
    id(int): _for_scalars(int, _integer_type, _cast),
}
