"""Calling a kernel by its address, so that one compiled loop serves every policy and problem.

Numba's first-class functions do the same, but look the address up again on each call from
Python, which costs as much as a small simulation.
"""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils

from manchot._jit.intrinsics import instruction


def compiled_for(kernel: Any, signature: Any, wrapped: bool = False) -> Any:
    """Numba's record of the code that `address_of` points to."""
    kernel = kernel if wrapped else kernel.without_wrapper
    kernel.compile(signature)
    return kernel.overloads[signature.args]


def address_of(kernel: Any, signature: Any, wrapped: bool = False) -> int:
    """Compiles the kernel if need be. Numba never frees machine code, so the address lasts.

    Ask for it `wrapped` if Python calls it too, so that it is compiled only once.
    """
    compiled = compiled_for(kernel, signature, wrapped)
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


def caller(signature: Any) -> Callable[..., Any]:
    """A compiled function `(address, arguments)` for kernels of this signature."""
    packed = types.Tuple(signature.args)

    @instruction
    def call(_: Any, address: Any, arguments: Any) -> Any:
        def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            convention = context.call_conv
            shape = signature.return_type, signature.args
            function = builder.inttoptr(
                values[0], convention.get_function_type(*shape).as_pointer()
            )
            unpacked = cgutils.unpack_tuple(builder, values[1])
            status, answer = convention.call_function(builder, function, *shape, unpacked)
            with cgutils.if_unlikely(builder, status.is_error):
                convention.return_status_propagate(builder, status)
            return answer

        return signature.return_type(types.int64, packed), emit

    return call


def entry_point(kernel: Any, signature: Any) -> Callable[..., Any]:
    """The kernel for Python to call without Numba's dispatch, which means without type checks."""
    entry: Callable[..., Any] = kernel.compile(signature)
    return entry


def pinning(record: Any) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Compiled `pin(address, value)` and `recall(address)` for named tuples of the type `record`.

    Python then passes one integer per call, not a dozen arrays. The caller keeps the memory at the
    address (a word per field) and the arrays alive.
    """

    def place(context: Any, builder: Any, address: Any) -> Any:
        return builder.inttoptr(address, context.get_value_type(record).as_pointer())

    @instruction
    def pin(_: Any, address: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            builder.store(values[1], place(context, builder, values[0]))
            return context.get_dummy_value()

        return types.none(types.int64, record), emit

    @instruction
    def recall(_: Any, address: Any) -> Any:
        def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            return builder.load(place(context, builder, values[0]))

        return record(types.int64), emit

    return pin, recall
