"""How LLVM gets our code: a helper stays unoptimised, and each kernel links it once."""

import re
from collections.abc import Iterator
from typing import Any

from llvmlite import binding as llvm
from llvmlite import ir
from numba.core import cgutils, codegen
from numba.core.runtime import rtsys


class HelperLibrary:
    """A helper's own code, and the libraries that it calls. It never becomes machine code alone.

    Optimised without the kernel's constants and promises, its loops would be unrolled into a shape
    that vectorises badly. Numba would also copy into it every helper below it.
    """

    def __init__(self, generator: Any, function: Any) -> None:
        self.codegen, self._loop_hints = generator, getattr(function, "loop_hints", {})
        self.callees: dict[Any, None] = {}  # a set that keeps its order
        self.modules: list[Any] = []
        self._reload_init: set[Any] = set()

    def create_ir_module(self, name: str) -> Any:
        return self.codegen._create_empty_module(name)

    def add_ir_module(self, module: Any) -> None:
        if self._loop_hints:
            _hint_loops(module, self._loop_hints)
        self.add_llvm_module(llvm.parse_assembly(cgutils.normalize_ir_text(str(module))))

    def add_llvm_module(self, module: Any) -> None:
        self.modules.append(module)

    def add_linking_library(self, library: Any) -> None:
        self.callees[library] = None

    # Numba's own libraries call these two, where a user's `numba.njit` function calls a helper.
    def _ensure_finalized(self) -> None:
        pass

    def _get_module_for_linking(self) -> Any:
        module = llvm.parse_assembly(str(self.create_ir_module("helpers")))
        _link(module, [self], "linkonce_odr")
        return module


class KernelLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    def add_ir_module(self, module: Any) -> None:
        """Single loads beat x86's gathers on AMD, and on Intel since its fix for Downfall."""
        if module.triple.startswith("x86_64"):
            features = f"{self._codegen._tm_features},+prefer-no-gather,+prefer-no-scatter"
            for function in module.functions:
                if not function.is_declaration:  # llvmlite's own `add` knows no such attribute
                    set.add(function.attributes, f'"target-features"="{features.lstrip(",")}"')
        super().add_ir_module(module)

    def finalize(self) -> None:
        # LLVM may drop the arguments that an internal function does not use, which is most.
        self._reload_init |= _link(self._final_module, self._linking_libraries, "internal")
        self._linking_libraries: list[Any] = []
        super().finalize()

    def _optimize_functions(self, module: Any) -> None:
        """Numba would optimise the kernel once more, before its helpers are in it."""
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        """Level 0 only inlines. To simplify there too would move loads into branches."""
        for options in {"opt": 0, "loop_vectorize": False}, {}:
            builder = self._codegen._pass_builder(**options)
            builder.getModulePassManager().run(self._final_module, builder)


def _link(module: Any, libraries: list[Any], linkage: str) -> set[Any]:
    """Add what these libraries define and call. Returns what must run when that code is loaded."""
    # With callers first, LLVM copies each helper straight into the kernel, not level by level.
    needed = list(_callees_first(libraries, {rtsys.library}))[::-1]
    helpers = [each for each in needed if isinstance(each, HelperLibrary)]
    if helpers:
        merged = _merged([part for helper in helpers for part in helper.modules])
        names = [each.name for each in merged.functions if _is_exported(each)]
        module.link_in(merged)
        for name in names:
            module.get_function(name).linkage = linkage
    for library in [*(each for each in needed if each not in helpers), rtsys.library]:
        module.link_in(library._get_module_for_linking(), preserve=True)
    return set().union(*(each._reload_init for each in needed))


def _is_exported(function: Any) -> bool:
    return not function.is_declaration and function.linkage == llvm.Linkage.external


def _merged(modules: list[Any]) -> Any:
    """By halves, since each link takes time in proportion to the module that it adds to."""
    if len(modules) == 1:
        return modules[0].clone()
    merged = _merged(modules[: len(modules) // 2])
    merged.link_in(_merged(modules[len(modules) // 2 :]))
    return merged


def _callees_first(libraries: Any, seen: set[Any]) -> Iterator[Any]:
    for library in libraries:
        if library not in seen:
            seen.add(library)
            yield from _callees_first(getattr(library, "callees", ()), seen)
            yield library


def _hint_loops(module: Any, hints: dict[str, int]) -> None:
    """Mark each jump back to a loop's head. Numba names a block after its bytecode offset."""
    nodes = [
        module.add_metadata([f"llvm.loop.{name}", ir.Constant(ir.IntType(32), value)])
        for name, value in hints.items()
    ]
    for block in (block for function in module.functions for block in function.blocks):
        jump = block.terminator
        if isinstance(jump, ir.Branch) and 0 < _offset(jump.operands[0]) < _offset(block):
            loop = ir.MDValue(module, [], name=str(len(module.metadata)))
            loop.operands = (_SelfReference(loop.get_reference()), *nodes)
            jump.set_metadata("llvm.loop", loop)


def _offset(block: Any) -> int:
    named = re.match(r"B(\d+)", block.name)
    return int(named[1]) if named else 0


class _SelfReference(ir.MetaDataString):  # type: ignore[misc]
    """LLVM wants a loop's node to list itself first, which llvmlite cannot build."""

    def __init__(self, reference: str) -> None:
        self.type, self.string = ir.MetaDataType(), reference

    def get_reference(self) -> str:
        return self.string
