"""How manchot's functions are compiled."""

import contextlib
import functools
import types
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.registry import CPUDispatcher
from numba.core.typing.templates import make_overload_template
from numba.extending import overload, register_jitable
from numpy.typing import NDArray

from manchot._jit.cache import KernelCache
from manchot._jit.pipelines import HelperPipeline, KernelPipeline, NestedKernelPipeline

Function = TypeVar("Function", bound=Callable[..., Any])
Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Keys = NDArray[np.uint64]

# Fused multiply-add only: other fast-math flags assume away infinity and NaN, or reorder sums.
_ARITHMETIC: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}}
# Without the runtime a function cannot allocate, and pays for no reference counts.
INLINE_OPTIONS = {
    **_ARITHMETIC,
    "forceinline": True,
    "_nrt": False,
    "pipeline_class": HelperPipeline,
}


def _helper(function: Function, options: dict[str, Any]) -> Function:
    if not function.__module__.startswith("manchot."):
        options = options | {"boundscheck": True}
    vars(function)["jit_options"] = options  # for `mark_again`
    return cast(Function, register_jitable(**options)(function))


def is_helper(value: object) -> bool:
    return isinstance(value, types.FunctionType) and "jit_options" in vars(value)


def mark_again(copy: Any) -> None:
    """Numba knows a helper by its identity, which an unpickled copy lacks."""
    _helper(copy, copy.jit_options)


def specialised(select: Callable[..., Any]) -> Callable[[Function], Function]:
    """Compile a function as the one that `select` returns for the types of its arguments."""

    def attach(function: Function) -> Function:
        overload(function, jit_options=INLINE_OPTIONS, strict=False)(select)
        return function

    return attach


def compiled_as(implementation: Callable[..., Any]) -> Callable[[Function], Function]:
    """Compiled code calls `implementation` in place of this function."""

    def attach(function: Function) -> Function:
        vars(function)["has_compiled_form"] = True  # for `Uncompiled`
        return specialised(lambda *_: implementation)(function)

    return attach


def is_record(kind: Any, record: type) -> bool:
    """Whether a type given to `specialised` is that of this named tuple."""
    return getattr(kind, "instance_class", None) is record


def inline(function: Function) -> Function:
    """Let compiled code call `function`, which is merged into the caller's loop."""
    return _helper(function, INLINE_OPTIONS)


def subroutine(function: Function) -> Function:
    """Like `inline`, for a large function with several callers: LLVM may keep it apart."""
    return _helper(function, INLINE_OPTIONS | {"forceinline": False})


def reordering(function: Function) -> Function:
    """Like `inline`, but sums may be reordered, so that they vectorise."""
    return _helper(function, {**INLINE_OPTIONS, "fastmath": {"contract", "reassoc"}})


def vectorised(width: int, unroll: int = 1) -> Callable[[Function], Function]:
    """Tell LLVM how to vectorise the loops of a helper or method: a width of 1 means not at all.

    A width of several registers runs them side by side, which hides a long formula's latency.
    """

    def mark(function: Function) -> Function:
        vars(function)["loop_hints"] = {
            "vectorize.width": width,
            "interleave.count": 1,
            "unroll.count": unroll,
        }
        return function

    return mark


def without_width(function: Any) -> Any:
    """A copy for code that may not vectorise: given a width, LLVM would complain on stderr."""
    if getattr(function, "loop_hints", {}).get("vectorize.width", 1) == 1:
        return function
    copy = types.FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    vars(copy)["loop_hints"] = {"interleave.count": 2}
    return copy


class Kernel(CPUDispatcher):  # type: ignore[misc]
    """Python calls it, or compiled code does by address or by name. Each gets code of its own."""

    def __init__(self, function: Any, options: dict[str, Any], cache: bool) -> None:
        super().__init__(function, {}, options, KernelPipeline)
        wrapped = "no_cpython_wrapper" not in options
        self._cache = KernelCache(function, on_disk=cache, wrapped=wrapped)

    @functools.cached_property
    def without_wrapper(self) -> "Kernel":
        """Python's way in, which unpacks every array, is often more code than the kernel itself."""
        options = self.targetoptions | {"no_cpython_wrapper": True}
        return Kernel(self.py_func, options, self._cache.on_disk)

    @functools.cached_property
    def _numba_type_(self) -> Any:
        """To compiled code it is a helper, since a caller optimises and emits its own copy."""
        options = INLINE_OPTIONS | {"forceinline": False, "pipeline_class": NestedKernelPipeline}
        template = make_overload_template(
            self.py_func, lambda *_, **__: self.py_func, options, strict=False, inline="never"
        )
        return numba.types.Function(template)

    def __reduce__(self) -> tuple[Any, ...]:
        return Kernel, (self.py_func, self.targetoptions, False)


def kernel(function: Function, *, cache: bool = True, nogil: bool = True) -> Function:
    """Compile `function` on first use. It cannot allocate.

    No two arrays that it is given may overlap: that promise is what lets its loops vectorise.
    """
    options = {"nopython": True, "nogil": nogil, "_nrt": False, "no_cfunc_wrapper": True}
    return cast(Function, Kernel(function, options | _ARITHMETIC, cache))


@contextlib.contextmanager
def on_first_compile(announce: Callable[[], None]) -> Iterator[None]:
    """Call `announce` once, if anything inside has to be compiled rather than loaded."""

    class Listener(event.Listener):  # type: ignore[misc]
        announced = False

        def on_start(self, _: Any) -> None:
            if not self.announced:
                self.announced = True
                announce()

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
