"""The steps that compile a kernel or a helper: Numba's, less those that our code does not need."""

import contextlib
import functools
import gc
import inspect
from collections.abc import Iterator
from typing import Any, ClassVar

from llvmlite import binding as llvm
from numba import _dynfunc
from numba.core import (
    compiler,
    compiler_machinery,
    funcdesc,
    imputils,
    ir_utils,
    lowering,
    ssa,
    transforms,
)
from numba.core import typed_passes as typed
from numba.core import untyped_passes as untyped

from manchot._jit.libraries import HelperLibrary, KernelLibrary
from manchot._jit.lowering import InlineLower, LeanLower
from manchot._jit.type_inference import RememberingContext

# For `with`, closures, whole-array arithmetic, reference counts and Numba's reports.
_UNNEEDED = {
    untyped.WithLifting,
    untyped.InlineClosureLikes,
    untyped.MakeFunctionToJitFunction,
    untyped.InlineInlinables,
    typed.NopythonRewrites,
    typed.NoPythonSupportedFeatureValidation,
    typed.IRLegalization,
    typed.AnnotateTypes,
    typed.DumpParforDiagnostics,
}
_plain_passes: dict[type, Any] = {}
_remembering = functools.cache(RememberingContext)


def _is_plain(function: Any) -> bool:
    """Whether it can do without those. Users' code gets every step and every check."""
    return (
        str(function.__module__).startswith("manchot.")
        and not inspect.isgeneratorfunction(function)
        and not any(map(inspect.iscode, function.__code__.co_consts))
    )


class _UncheckedPasses(compiler_machinery.PassManager):  # type: ignore[misc]
    """After each step, Numba's would work out how long each variable lives, for its `del`."""

    def _runPass(self, _index: int, step: Any, state: Any) -> None:
        if isinstance(step, untyped.IRProcessing):
            state.func_ir.blocks = transforms.canonicalize_cfg(state.func_ir.blocks)
        elif isinstance(step, untyped.ReconstructSSA):
            _redefine(ssa.reconstruct_ssa(state.func_ir))
        elif isinstance(step, typed.PreLowerStripPhis):
            _redefine(step._strip_phi_nodes(state.func_ir))
        else:
            step.analysis = self._analysis
            step.run_pass(state)


def _redefine(code: Any) -> None:
    code._definitions = ir_utils.build_definitions(code.blocks)


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _LowerKernel(typed.NativeLowering):  # type: ignore[misc]
    _name = "manchot_lower_kernel"

    @staticmethod
    def lowering_class(context: Any, library: Any, description: Any, code: Any, **rest: Any) -> Any:
        kind = LeanLower if _is_plain(code.func_id.func) else lowering.Lower
        return kind(context, library, description, code, **rest)


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _LowerHelper(compiler_machinery.LoweringPass):  # type: ignore[misc]
    """Makes neither machine code nor a wrapper for Python."""

    _name = "manchot_lower_helper"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        context, library, inline = state.targetctx, state.library, state.flags.forceinline
        description = funcdesc.PythonFunctionDescriptor.from_specialized_function(
            *(state.func_ir, state.typemap, state.return_type, state.calltypes),
            mangler=context.mangler,
            inline=inline,
            noalias=state.flags.noalias,
            abi_tags=[state.flags.get_mangle_string()],
        )
        lean = InlineLower if inline else LeanLower
        kind = lean if _is_plain(state.func_id.func) else lowering.Lower
        with context.push_code_library(library):
            lower = kind(context, library, description, state.func_ir, metadata=state.metadata)
            lower.emit_environment_object = lambda: None  # code that needs it declares it
            lower.lower()
        description.typemap = description.calltypes = None  # they would keep all of the code alive
        if description.env_name in lower.module.globals:
            _publish_environment(library, description.env_name, lower.env)
        # Numba knows compiled code by its entry point for Python. This one is never called.
        key = _dynfunc.make_function(description.lookup_module(), "helper", "", 0, lower.env, ())
        usual = imputils.user_function(description, [library])
        call = lower.implementation() if isinstance(lower, InlineLower) else usual
        context._defns[key].append(call, description.argtypes)
        state.cr = compiler._LowerResult(description, lower.call_helper, key, lower.env)
        return True


def _publish_environment(library: Any, name: str, environment: Any) -> None:
    """For `print`. Numba looks for a function's environment among the machine code."""
    slot = library.modules[-1].get_global_variable(name)
    library.codegen._add_module(llvm.parse_assembly(f"{library.create_ir_module(name)}\n{slot}"))
    library.codegen._engine.finalize_object()
    library.codegen.set_env(name, environment)


def _passes(state: Any, lower: type) -> list[Any]:
    is_plain = _is_plain(state.func_id.func)
    if is_plain:
        state.typingctx = _remembering(state.typingctx)
    if is_plain and lower in _plain_passes:
        return [_plain_passes[lower]]
    manager = (_UncheckedPasses if is_plain else compiler_machinery.PassManager)("nopython")
    for step, purpose in compiler.DefaultPassBuilder.define_nopython_pipeline(state).passes:
        if not (is_plain and step in _UNNEEDED):
            manager.add_pass(lower if step is typed.NativeLowering else step, purpose)
    manager.finalize()
    if is_plain:
        _plain_passes[lower] = manager
    return [manager]


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Compiling makes millions of objects, which Python would search for cycles over and over."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class KernelPipeline(compiler.CompilerBase):  # type: ignore[misc]
    """Promises LLVM that the arrays given to a function do not overlap."""

    def __init__(self, *arguments: Any) -> None:
        with _collector_paused():  # the first one imports most of Numba
            super().__init__(*arguments)

    def compile_extra(self, function: Any) -> Any:
        _remembering.cache_clear()  # other Numba code may have changed the answers since
        with _collector_paused():
            return super().compile_extra(function)

    def define_pipelines(self) -> Any:
        state = self.state
        state.flags.noalias = True
        state.library = KernelLibrary(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        return _passes(state, _LowerKernel)


class HelperPipeline(compiler.CompilerBase):  # type: ignore[misc]
    """Compiles a helper once for its types. Numba would do so for each kind of caller."""

    _compiled: ClassVar[dict[Any, Any]] = {}

    def compile_extra(self, function: Any) -> Any:
        key = function, self.state.args, self.state.flags.get_mangle_string()
        if key not in self._compiled:
            self._compiled[key] = super().compile_extra(function)
        return self._compiled[key]._replace(metadata={})  # Numba writes its timings there, once

    def define_pipelines(self) -> Any:
        self.state.library = HelperLibrary(self.state.targetctx.codegen(), self.state.func_id.func)
        return _passes(self.state, _LowerHelper)


class NestedKernelPipeline(HelperPipeline):
    """For a kernel that compiled code calls by name. It keeps a kernel's promise."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.flags.noalias = True
