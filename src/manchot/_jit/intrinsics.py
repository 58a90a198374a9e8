"""Machine instructions, for compiled code alone. `numerics.bits` says what most of them do."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core.typing import templates
from numba.extending import intrinsic

from manchot._jit.checked import CheckedPointer, element_pointer, require_below
from manchot._jit.compilation import Function

_SAME_BITS = {
    types.float64: types.int64,
    types.int64: types.float64,
    types.uint64: types.float64,
    types.float32: types.int32,
    types.int32: types.float32,
}
MASK_WIDTH = 64


def instruction(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's `intrinsic`: from argument types to a signature and the code that implements it."""
    return cast(Callable[..., Any], intrinsic(definition))


def implemented_by(machine: Any) -> Callable[[Function], Function]:
    """Compiled code uses this instruction in place of a Python function."""

    def attach(function: Function) -> Function:
        template = templates.make_intrinsic_template(
            function, machine._defn, function.__name__, kwargs={}
        )
        templates.infer_global(function, types.Function(template))
        return function

    return attach


@instruction
def reinterpret(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))

    return _SAME_BITS[value](value), emit


@instruction
def estrin(_: Any, x: Any, coefficients: Any) -> Any:
    """Σ coefficients[k]·xᵏ in the precision of x, summed in pairs to keep the chain short."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        def combine(low: Any, high: Any, power: Any) -> Any:
            product = builder.fmul(high, power, flags=["contract"])
            return builder.fadd(product, low, flags=["contract"])

        power, packed = arguments
        terms = [
            context.cast(builder, builder.extract_value(packed, k), coefficients.dtype, x)
            for k in range(len(coefficients))
        ]
        while len(terms) > 1:
            pairs = [combine(terms[k], terms[k + 1], power) for k in range(0, len(terms) - 1, 2)]
            terms, power = pairs + terms[2 * len(pairs) :], builder.fmul(power, power)
        return terms[0]

    return x(x, coefficients), emit


@instruction
def select(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        chosen = builder.select(*arguments)
        # Or LLVM sees that a store may put back what was loaded, and masks it.
        return builder.fadd(chosen, chosen.type(0)) if isinstance(if_true, types.Float) else chosen

    return if_true(types.boolean, if_true, if_true), emit


@instruction
def divide_again(_: Any, top: Any, bottom: Any, reciprocal: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        top, bottom, reciprocal = arguments
        fused = builder.module.declare_intrinsic(
            "llvm.fma", [top.type], ir.FunctionType(top.type, [top.type] * 3)
        )
        rough = builder.fmul(top, reciprocal)
        remainder = builder.call(fused, [builder.fneg(rough), bottom, top])
        return builder.call(fused, [remainder, reciprocal, rough])

    return types.float64(types.float64, types.float64, types.float64), emit


@instruction
def nan_mask(_: Any, values: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        first = element_pointer(context, builder, values, *arguments)
        vector = ir.VectorType(context.get_value_type(values.dtype), MASK_WIDTH)
        loaded = builder.load(builder.bitcast(first, vector.as_pointer()), align=4)
        return builder.bitcast(builder.fcmp_unordered("uno", loaded, loaded), ir.IntType(64))

    return types.int64(values, types.int64), emit


@instruction
def lowest_bit(_: Any, mask: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.Constant(ir.IntType(1), 0))

    return types.int64(types.int64), emit


@instruction
def load_record(_: Any, like: Any, values: Any, index: Any, stride: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        places = _field_pointers(context, builder, like, values, arguments)
        return context.make_tuple(builder, like, [builder.load(place) for place in places])

    return like(like, values, types.int64, types.int64), emit


@instruction
def store_record(_: Any, record: Any, values: Any, index: Any, stride: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        for k, place in enumerate(_field_pointers(context, builder, record, values, arguments)):
            field = builder.extract_value(arguments[0], k)
            builder.store(context.cast(builder, field, record[k], types.float64), place)
        return context.get_dummy_value()

    return types.none(record, values, types.int64, types.int64), emit


def _field_pointers(context: Any, builder: Any, record: Any, kind: Any, arguments: Any) -> Any:
    _, array, index, stride = arguments
    if isinstance(kind, CheckedPointer):
        require_below(context, builder, kind, index, builder.extract_value(array, 2))
    offsets = [builder.mul(stride, stride.type(k)) for k in range(len(record))]
    return [
        element_pointer(context, builder, kind, array, builder.add(offset, index))
        for offset in offsets
    ]


@instruction
def load_shared(_: Any, values: Any, index: Any) -> Any:
    """values[index], read afresh each time because another thread may write it."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        place = element_pointer(context, builder, values, *arguments)
        return builder.load_atomic(place, "monotonic", align=8)

    return types.int64(values, types.int64), emit


@instruction
def store_shared(_: Any, values: Any, index: Any, value: Any) -> Any:
    """Set values[index] now, for another thread to read."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        place = element_pointer(context, builder, values, *arguments[:2])
        builder.store_atomic(arguments[2], place, "monotonic", align=8)
        return context.get_dummy_value()

    return types.none(values, types.int64, types.int64), emit
