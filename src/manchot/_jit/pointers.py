"""Working arrays: laid out for the vector unit, and cheap to pass between kernels."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import NativeValue, models, register_model, typeof_impl, unbox

from manchot._jit.checked import CheckedArray, CheckedPointer, require_below
from manchot._jit.compilation import Floats
from manchot._jit.intrinsics import implemented_by, instruction

_PER_LINE = 8  # float64 values in a cache line
Record = TypeVar("Record", bound=type[tuple[Any, ...]])


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def aligned_zeros(*sizes: int) -> list[Floats]:
    """One array per size, each starting on a cache line so that no vector load straddles two."""
    starts = [0, *itertools.accumulate(round_up(size, _PER_LINE) for size in sizes)]
    arena = np.zeros(starts[-1] + _PER_LINE)
    arena = arena[-(arena.ctypes.data // arena.itemsize) % _PER_LINE :]
    return [arena[start : start + size] for start, size in zip(starts, sizes, strict=False)]


class Pointer(types.CPointer):  # type: ignore[misc]
    """A contiguous array that compiled code sees as a bare pointer: no size, no negative index.

    Numba passes an array as seven words. With a dozen arrays to each call, that took a quarter
    of a simulation's time.
    """

    def __init__(self, dtype: Any) -> None:
        super().__init__(dtype)
        self.name = f"Pointer_{dtype}"


register_model(Pointer)(models.PointerModel)


def _unbox_pointer(pointer: Pointer, array: Any, c: Any) -> Any:
    fields = c.context.make_array(pointer.dtype[::1])(c.context, c.builder)
    failed = c.pyapi.numba_array_adaptor(
        array, c.builder.bitcast(fields._getpointer(), c.pyapi.voidptr)
    )
    return NativeValue(fields.data, is_error=c.builder.icmp_signed("!=", failed, failed.type(0)))


unbox(Pointer)(_unbox_pointer)


@instruction
def _offset(_: Any, values: Any, start: Any) -> Any:
    is_array, is_checked = isinstance(values, types.Array), isinstance(values, CheckedPointer)
    if is_array and values.layout != "C":
        return None

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        first, offset = arguments
        if is_array:
            first = context.make_array(values)(context, builder, first).data
        if not is_checked:
            return builder.gep(first, [offset], inbounds=True)
        first, size, _ = cgutils.unpack_tuple(builder, first, 3)
        require_below(context, builder, values, offset, builder.add(size, size.type(1)))
        left = builder.sub(size, offset)
        return cgutils.pack_struct(builder, [builder.gep(first, [offset]), left, left])

    return (values if is_checked else Pointer(values.dtype))(values, types.int64), build


@implemented_by(_offset)
def pointer_to(values: Any, start: int) -> Any:
    """values[start:] as a pointer, from a pointer or a contiguous array."""
    return values[start:]


@instruction
def _cast(_: Any, values: Any, like: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(Pointer(like)))

    return Pointer(like)(values, like), build


@implemented_by(_cast)
def viewed_as(values: Any, like: Any) -> Any:
    """A pointer's memory as numbers of the type of `like`."""
    return values.view(type(like))


@instruction
def _on_stack(_: Any) -> Any:

    def build(context: Any, builder: Any, _: Any, _arguments: Any) -> Any:
        return cgutils.alloca_once_value(builder, context.get_constant(types.int64, 0))

    return Pointer(types.int64)(), build


@implemented_by(_on_stack)
def local_counter() -> Any:
    """A pointer to one integer, at 0, that lasts until the kernel that asks for it returns."""
    return np.zeros(1, np.int64)


def bounds_checker(
    record: Any, sizes: str, messages: Mapping[str, str], record_counts: Mapping[str, str]
) -> Callable[..., Any]:
    """A function that adds bounds checks to the fields of a `record` that have `messages`.

    The field called `sizes` holds the size of each field. An array of records holds as many as
    the size of the field that `record_counts` names for it.
    """
    names = record._fields

    @instruction
    def add_sizes(_: Any, plain: Any) -> Any:
        kinds = [
            CheckedPointer(kind, messages[name])
            if isinstance(kind, Pointer) and name in messages
            else kind
            for name, kind in zip(names, plain.types, strict=True)
        ]
        checked = types.NamedTuple(kinds, record)

        def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            values = dict(zip(names, cgutils.unpack_tuple(builder, arguments[0]), strict=True))

            def size_of(name: str) -> Any:
                place = context.get_constant(types.int64, names.index(name))
                return builder.load(builder.gep(values[sizes], [place]))

            for name, kind in zip(names, kinds, strict=True):
                if isinstance(kind, CheckedPointer):
                    limits = size_of(name), size_of(record_counts.get(name, name))
                    values[name] = cgutils.pack_struct(builder, [values[name], *limits])
            return context.make_tuple(builder, checked, list(values.values()))

        return checked(plain), emit

    @implemented_by(add_sizes)
    def with_bounds(plain: Any) -> Any:
        size_of, fields = dict(zip(names, getattr(plain, sizes), strict=True)), plain._asdict()
        for name, message in messages.items():
            if isinstance(fields[name], np.ndarray):
                array = fields[name] = fields[name].view(CheckedArray)
                array.message, array.records = message, size_of[record_counts.get(name, name)]
        return record(**fields)

    return with_bounds


def with_pointers(record: Record) -> Record:
    """Let compiled code see this named tuple's flat arrays as pointers."""

    def type_of(value: tuple[Any, ...], _: Any) -> Any:
        kinds = [numba.typeof(field) for field in value]
        flat = [isinstance(kind, types.Array) and kind.ndim == 1 for kind in kinds]
        fields = [
            Pointer(kind.dtype) if is_flat else kind
            for kind, is_flat in zip(kinds, flat, strict=True)
        ]
        return types.NamedTuple(fields, record)

    typeof_impl.register(record)(type_of)
    return record
