"""Numba's compiler pipeline, without the steps whose output these kernels never use.

This overrides private methods of Numba, so pyproject.toml caps its version.
"""

from collections import Counter
from typing import Any

from numba.core import ir
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering


class KernelCompiler(CompilerBase):
    """The nopython pipeline, with `_KernelLowering` in place of `NativeLowering`."""

    def define_pipelines(self) -> list[Any]:
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_KernelLowering if step is NativeLowering else step, description)
            for step, description in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]


@register_pass(mutates_CFG=True, analysis_only=False)
class _KernelLowering(NativeLowering):
    _name = "diffalign_kernel_lowering"

    @property
    def lowering_class(self) -> type:
        return _RegisterLower

    def run_pass(self, state: Any) -> bool:
        if not state.flags.forceinline:
            return bool(super().run_pass(state))
        state.library = _InlineLibrary(state.targetctx.codegen(), state.func_id.func_qualname)
        state.flags.no_compile = True
        super().run_pass(state)
        # Numba identifies a kernel by a unique built-in function. This one is never called.
        state.cr = state.cr._replace(cfunc=[].clear)
        state.targetctx.insert_user_function(state.cr.cfunc, state.cr.fndesc, [state.library])
        return True


class _RegisterLower(Lower):
    """Keeps variables that are assigned only in the entry block out of stack slots.

    Numba would copy a whole named tuple out of its slot at each use of one field, and LLVM takes
    seconds to undo that. Kernels that count references need their slots.
    """

    def _find_singly_assigned_variable(self) -> None:
        super()._find_singly_assigned_variable()
        if self.context.enable_nrt:
            return
        targets = {
            label: [statement.target.name for statement in block.find_insts(ir.Assign)]
            for label, block in self.blocks.items()
        }
        counts = Counter(name for names in targets.values() for name in names)
        self._singly_assigned_vars |= {name for name in targets[min(targets)] if counts[name] == 1}


class _InlineLibrary(JITCodeLibrary):
    """The code of an inline kernel. Each caller optimises it and emits its machine code."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
