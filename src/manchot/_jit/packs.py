"""Several lanes in one vector register.

LLVM vectorises innermost loops only. A reduction over arms, for many lanes at once, is an outer
loop; packs let it keep its running values in registers.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from manchot._jit.compilation import specialised
from manchot._jit.intrinsics import instruction


class Pack(types.Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Pack{width}")


@register_model(Pack)
class _PackModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, pack: Pack) -> None:
        super().__init__(manager, pack, ir.VectorType(ir.DoubleType(), pack.width))


def zeros(width: int) -> Callable[[], Any]:
    """A compiled function that returns a pack of `width` zeros."""

    @instruction
    def make(_: Any) -> Any:
        vector = ir.VectorType(ir.DoubleType(), width)
        return Pack(width)(), lambda *_: ir.Constant(vector, [0.0] * width)

    return make


def _vector_pointer(builder: Any, arguments: Any) -> Any:
    first = builder.gep(arguments[1], [arguments[2]], inbounds=True)
    return builder.bitcast(first, arguments[0].type.as_pointer())


@instruction
def load(_: Any, like: Any, values: Any, start: Any) -> Any:
    """As many values from `start` on as `like` holds."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.load(_vector_pointer(builder, arguments), align=8)

    return like(like, values, types.int64), emit


@instruction
def store(_: Any, pack: Any, values: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        builder.store(arguments[0], _vector_pointer(builder, arguments), align=8)
        return context.get_dummy_value()

    return types.none(pack, values, types.int64), emit


@instruction
def spread(_: Any, like: Any, value: Any) -> Any:
    """`value` in every lane."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        pack, number = arguments
        first = ir.Constant(ir.VectorType(ir.IntType(32), like.width), [0] * like.width)
        return builder.shuffle_vector(
            builder.insert_element(pack, number, first.type.element(0)), pack, first
        )

    return like(like, types.float64), emit


@instruction
def any_at_least(_: Any, left: Any, right: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        lanes = builder.bitcast(builder.fcmp_ordered(">=", *arguments), ir.IntType(left.width))
        return builder.icmp_unsigned("!=", lanes, lanes.type(0))

    return types.boolean(left, right), emit


@instruction
def largest(_: Any, pack: Any) -> Any:
    """The largest value in a pack without NaN."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        values, width = arguments[0], pack.width
        while (width := width // 2) > 0:
            places = [place ^ width for place in range(pack.width)]
            swap = ir.Constant(ir.VectorType(ir.IntType(32), pack.width), places)
            values = _larger(builder, builder.shuffle_vector(values, values, swap), values)
        return builder.extract_element(values, ir.IntType(32)(0))

    return types.float64(pack), emit


@instruction
def floor(_: Any, pack: Any) -> Any:
    """For values from 0 to 2³¹."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        whole = builder.fptosi(arguments[0], ir.VectorType(ir.IntType(32), pack.width))
        return builder.sitofp(whole, arguments[0].type)

    return pack(pack), emit


def _lanewise(operation: Callable[..., Any]) -> Callable[..., Any]:
    @instruction
    def apply(_: Any, left: Any, right: Any) -> Any:
        return left(left, right), lambda _c, builder, _s, packs: operation(builder, *packs)

    return apply


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


larger = _lanewise(_larger)  # the right one where the left is NaN


@instruction
def add_if_at_least(_: Any, total: Any, amount: Any, left: Any, right: Any) -> Any:
    """total + amount where left ≥ right; total elsewhere, also where either is NaN."""

    def emit(_context: Any, builder: Any, _signature: Any, packs: Any) -> Any:
        reached = builder.fcmp_ordered(">=", *packs[2:])
        # In this form, it is one masked step on AVX-512, and needs no blend on AVX2.
        nothing = ir.Constant(packs[0].type, None)
        return builder.fsub(packs[0], builder.select(reached, builder.fneg(packs[1]), nothing))

    return total(total, amount, left, right), emit


def _define(symbol: Callable[..., Any], operation: Callable[..., Any]) -> None:
    apply = _lanewise(operation)

    def for_packs(left: Any, right: Any) -> Any:
        return (lambda left, right: apply(left, right)) if isinstance(left, Pack) else None

    specialised(for_packs)(symbol)


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.mul, ir.IRBuilder.fmul)
