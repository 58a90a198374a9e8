"""From typed code to LLVM's, with fewer instructions than Numba would write.

Numba keeps most variables in memory, and passes a tuple field by field. With blocks of thirty
fields, writing those instructions and optimising them away took longer than all the rest.
"""

import collections
import operator
from typing import Any

from llvmlite import ir
from numba.core import analysis, cgutils, imputils, lowering, types
from numba.core.ir import Assign

from manchot._jit.type_inference import SCALARS

_POWERS = operator.pow, operator.ipow  # a constant exponent has code of its own


class LeanLower(lowering.Lower):  # type: ignore[misc]
    """For code that counts no references, and so needs no `del`."""

    def _find_singly_assigned_variable(self) -> None:
        """Those that need no memory: their one assignment comes before each use."""
        blocks, homes = self.func_ir.blocks, collections.defaultdict(list)
        for label, block in blocks.items():
            for assignment in block.find_insts(Assign):
                homes[assignment.target.name].append(label)
        single = {name for name, labels in homes.items() if len(labels) == 1}
        dominators = analysis.compute_cfg_from_blocks(blocks).dominators()
        for label, names in analysis.compute_use_defs(blocks).usemap.items():
            earlier = {each for each in dominators.get(label, ()) if each < label}
            single -= {name for name in names & single if homes[name][0] not in earlier}
        self._singly_assigned_vars = single
        self._blk_local_varmap: dict[str, Any] = {}
        self._in_memory = [name for name in homes if name not in single]

    def lower_block(self, block: Any) -> None:
        """Numba would word an error message for each statement, in case it failed."""
        self.pre_block(block)
        if block is self.blocks[self.firstblk]:
            for name in self._in_memory:
                kind = self.context.get_value_type(self.typeof(name))
                self.varmap[name] = cgutils.alloca_once(self.builder, kind, name=name)
        try:
            for statement in block.body:
                self.loc = statement.loc
                if isinstance(statement, Assign):
                    name = statement.target.name
                    self.storevar(self.lower_assign(self.typeof(name), statement), name)
                else:
                    self.lower_inst(statement)
        except Exception as error:
            error.add_note(f"while compiling {self.loc}")
            raise
        self.post_block(block)

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        if name in self._singly_assigned_vars:
            self._blk_local_varmap[name] = value
        else:
            self.builder.store(value, self.getvar(name))

    def lower_binop(self, result: Any, expression: Any, operation: Any) -> Any:
        """Numba would infer the types again."""
        signature, context = self.fndesc.calltypes[expression], self.context
        if operation in _POWERS or not all(isinstance(kind, SCALARS) for kind in signature.args):
            return super().lower_binop(result, expression, operation)
        operands = [
            context.cast(self.builder, self.loadvar(each.name), self.typeof(each.name), kind)
            for each, kind in zip((expression.lhs, expression.rhs), signature.args, strict=True)
        ]
        emit = context._defns[operation].find(signature.args)
        value = emit(context, self.builder, signature, operands)
        return context.cast(self.builder, value, signature.return_type, result)


class InlineLower(LeanLower):
    """For a helper that is always merged into its caller. It takes each tuple whole."""

    def setup_function(self, description: Any) -> None:
        self.function = _declare(self.context, self.module, description)
        self.function.attributes.add("alwaysinline")
        self.entry_block = self.function.append_basic_block("entry")
        self.builder = ir.IRBuilder(self.entry_block)
        self.call_helper = self.call_conv.init_call_helper(self.builder)

    def extract_function_arguments(self) -> None:
        self.fnargs = self.function.args[2:]

    def implementation(self) -> Any:
        """What writes a call to the helper."""
        description, kinds, result = self.fndesc, self.fndesc.argtypes, self.fndesc.restype
        exits = [block.terminator for block in self.function.blocks]
        codes = [each.return_value for each in exits if isinstance(each, ir.Ret)]
        has_status = isinstance(result, types.Optional) or any(
            getattr(code, "constant", None) != 0 for code in codes
        )

        def call(context: Any, builder: Any, signature: Any, arguments: Any, loc: Any) -> Any:
            convention, function = context.call_conv, _declare(context, builder.module, description)
            answer = cgutils.alloca_once(builder, convention.get_return_type(result).pointee)
            place = function.args[1].type
            error = cgutils.alloca_once(builder, place.pointee) if has_status else place(None)
            given = [
                formal.type(None) if isinstance(kind, types.Omitted) else actual
                for kind, formal, actual in zip(kinds, function.args[2:], arguments, strict=True)
            ]
            code = builder.call(function, [answer, error, *given])
            value = context.get_returned_value(builder, result, builder.load(answer))
            if not has_status:
                return value
            status = convention._get_return_status(builder, code, builder.load(error))
            with cgutils.if_unlikely(builder, status.is_error):
                convention.return_status_propagate(builder, status)
            return imputils.fix_returning_optional(context, builder, signature, status, value)

        vars(call)["libs"] = (self.library,)
        return call


def _declare(context: Any, module: Any, description: Any) -> Any:
    """As in Numba's convention, the first two arguments are places for the answer and an error."""
    if description.mangled_name in module.globals:
        return module.globals[description.mangled_name]
    usual = context.call_conv.get_function_type(description.restype, ())
    arguments = [*usual.args, *map(context.get_value_type, description.argtypes)]
    kind = ir.FunctionType(usual.return_type, arguments)
    return ir.Function(module, kind, description.mangled_name)
