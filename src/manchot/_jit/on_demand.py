"""Kernels that compile when compiled code first calls them, so that unused branches are free."""

import functools
import inspect
import typing
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from manchot._jit.calls import address_of
from manchot._jit.compilation import Function, kernel
from manchot._jit.intrinsics import implemented_by, instruction
from manchot._jit.signatures import type_of

_CONTEXT = inspect.Parameter("_", inspect.Parameter.POSITIONAL_ONLY)
_kernels: dict[Any, Any] = {}


def on_demand(function: Function) -> Function:
    """Like `subroutine`, but the function is a kernel of its own, which is called by address.

    Its annotations give the types of its numbers and its tuples of floats, and it returns only
    those. Give it other tuples `by_reference`, or each call would copy them whole.
    """
    compiled: Any = kernel(function)
    compiled.targetoptions.update(no_cpython_wrapper=True, no_cfunc_wrapper=True)
    _kernels[function] = compiled

    def call(_: Any, *arguments: Any) -> Any:
        return _signature(function, arguments), functools.partial(_emit_call, function)

    # Numba names the arguments by these parameters, less the first.
    vars(call)["__signature__"] = inspect.Signature(
        [_CONTEXT, *inspect.signature(function).parameters.values()]
    )
    return implemented_by(instruction(call))(function)


def compile_all(examples: Mapping[Any, Any]) -> None:
    """Compile every such function now, given an example for each annotation that needs one."""
    for function in _kernels:
        *annotations, _ = function.__annotations__.values()
        _address(function, _signature(function, [examples.get(each) for each in annotations]))


def _signature(function: Any, arguments: Sequence[Any]) -> Any:
    *kinds, answer = map(_annotated_type, function.__annotations__.values())
    given = (kind or type_of(each) for kind, each in zip(kinds, arguments, strict=True))
    return (answer or types.none)(*given)


def _annotated_type(annotation: Any) -> Any:
    """Of a number or a tuple of floats, or else None."""
    if annotation in (bool, int, float, np.uint64):
        return type_of(annotation(0))
    if typing.get_origin(annotation) is tuple:
        return type_of(tuple(part(0) for part in typing.get_args(annotation)))
    fields = list(getattr(annotation, "__annotations__", {}).values())
    return type_of(annotation(*[0.0] * len(fields))) if set(fields) == {float} else None


def _address(function: Any, signature: Any) -> int:
    return address_of(_kernels[function], signature)


def _emit_call(function: Any, context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """The first call asks Python for the address, with the GIL, and keeps it."""
    word, convention = ir.IntType(64), context.call_conv
    kept = cgutils.add_global_variable(builder.module, word, f"address.{function.__name__}")
    kept.linkage, kept.initializer = "internal", word(0)
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, builder.load(kept))):
        python = context.get_python_api(builder)
        gil = python.gil_ensure()
        pickled = python.serialize_object(functools.partial(_address, function, signature))
        finder = python.unserialize(pickled)
        found = python.call_function_objargs(finder, [])
        python.decref(finder)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, found)):
            python.gil_release(gil)
            convention.return_exc(builder)
        builder.store(python.long_as_longlong(found), kept)
        python.decref(found)
        python.gil_release(gil)
    shape = signature.return_type, signature.args
    callee = builder.inttoptr(builder.load(kept), convention.get_function_type(*shape).as_pointer())
    status, answer = convention.call_function(builder, callee, *shape, values)
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return answer
