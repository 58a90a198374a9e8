"""Named tuples that kernels pass as one pointer.

Numba passes a tuple as all its fields. With a hundred fields, that is most of what it compiles.
"""

import functools
import struct
import zlib
from typing import Any, TypeVar, TypeVarTuple, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import NativeValue, lower_getattr_generic, models, register_model, unbox

from manchot._jit.intrinsics import implemented_by, instruction
from manchot._jit.pointers import Pointer

Record = TypeVar("Record", bound=tuple[Any, ...])
Records = TypeVarTuple("Records")
_WORD = ir.IntType(64)


class Reference(types.Type):  # type: ignore[misc]
    """A named tuple in memory that never changes: a word per field, with nested ones in place."""

    def __init__(self, record: type[Any], fields: tuple[Any, ...]) -> None:
        self.record, self.fields = record, dict(zip(record._fields, fields, strict=True))
        self.places, self.words = {}, 0
        for name, kind in self.fields.items():
            self.places[name] = self.words
            self.words += kind.words if isinstance(kind, Reference) else 1
        super().__init__(f"{record.__name__}_{zlib.crc32(str(self.fields).encode()):x}")


@register_model(Reference)
class _ReferenceModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Reference) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


class _Packed:
    def __init__(self, record: Any) -> None:
        words: list[Any] = []
        self._record, self._numba_type_ = record, _reference(_flatten(record, words))
        formats = "".join("d" if isinstance(word, float) else "q" for word in words)
        self._words = np.frombuffer(struct.pack(formats, *words), np.int64)
        self.address = self._words.ctypes.data


def _flatten(value: Any, words: list[Any]) -> Any:
    """Add its words, and return what decides its type."""
    if isinstance(value, tuple):
        return type(value), *(_flatten(field, words) for field in value)
    if isinstance(value, np.ndarray):
        assert value.flags.c_contiguous
        words.append(value.ctypes.data)
        return value.dtype.name
    words.append(value.item() if isinstance(value, np.generic) else value)
    return next(kind for kind in (bool, int, float) if isinstance(words[-1], kind))


@functools.cache
def _reference(layout: Any) -> Any:
    if isinstance(layout, tuple):
        return Reference(layout[0], tuple(map(_reference, layout[1:])))
    return Pointer(getattr(types, layout)) if isinstance(layout, str) else numba.typeof(layout())


def by_reference(*records: *Records) -> tuple[*Records]:
    """For a kernel's arguments. Each holds numbers, other such tuples, and arrays, which the kernel
    sees as flat pointers."""
    return cast(tuple[*Records], tuple(map(_Packed, records)))


def _unbox_reference(_: Reference, packed: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr_string(packed, "address")
    word = c.pyapi.long_as_longlong(address)
    c.pyapi.decref(address)
    return NativeValue(c.builder.inttoptr(word, _WORD.as_pointer()))


unbox(Reference)(_unbox_reference)


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = Reference

    def generic_resolve(self, kind: Reference, name: str) -> Any:
        return kind.fields.get(name)


def _field(context: Any, builder: Any, kind: Reference, words: Any, name: str) -> Any:
    field, place = kind.fields[name], builder.gep(words, [_WORD(kind.places[name])], inbounds=True)
    if isinstance(field, Reference):
        return place
    stored = _WORD if field == types.boolean else context.get_value_type(field)
    value = builder.load(builder.bitcast(place, stored.as_pointer()))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return builder.icmp_signed("!=", value, _WORD(0)) if field == types.boolean else value


lower_getattr_generic(Reference)(_field)


def _tuple_type(kind: Any) -> Any:
    if not isinstance(kind, Reference):
        return kind
    return types.NamedTuple(list(map(_tuple_type, kind.fields.values())), kind.record)


@instruction
def _load(_: Any, reference: Any) -> Any:
    def whole(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if not isinstance(kind, Reference):
            return value
        fields = [
            whole(context, builder, field, _field(context, builder, kind, value, name))
            for name, field in kind.fields.items()
        ]
        return context.make_tuple(builder, _tuple_type(kind), fields)

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return whole(context, builder, reference, arguments[0])

    return _tuple_type(reference)(reference), emit


@implemented_by(_load)
def by_value(record: Record) -> Record:
    """The tuple behind a reference, as `with_pointers` has it, for kernels that take one."""
    return record
