"""Array indices that do not count from the end. Checking their signs costs a slot loop a tenth of its time."""

from typing import Any

from numba import types
from numba.core import compiler, compiler_machinery, ir, ir_utils, typed_passes

from bandwise.compiled.linking import PartLibrary


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class _UnsignedIndices(compiler_machinery.FunctionPass):  # type: ignore[misc]
    """Declares each index unsigned, to which Numba then casts it. One with a negative constant is left alone."""

    _name = "unsigned_indices"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for node, signature in list(state.calltypes.items()):
            indexes = isinstance(node, ir.SetItem) or getattr(node, "op", None) == "getitem"
            if indexes and isinstance(signature.args[0], types.Array) and not _has_negative_constant(state, node.index):
                array, index, *value = signature.args
                del state.calltypes[node]
                state.calltypes[node] = signature.replace(args=(array, _unsigned(index), *value))
        return True


def _has_negative_constant(state: Any, index: Any) -> bool:
    made = ir_utils.guard(ir_utils.get_definition, state.func_ir, index)
    if getattr(made, "op", None) == "build_tuple":
        return any(_has_negative_constant(state, each) for each in made.items)
    return isinstance(made, ir.Const | ir.Global) and isinstance(made.value, int) and made.value < 0


def _unsigned(index: Any) -> Any:
    if isinstance(index, types.BaseTuple):
        return types.BaseTuple.from_types([_unsigned(each) for each in index])
    return types.uintp if isinstance(index, types.Integer) else index


class UnsignedCompiler(compiler.CompilerBase):  # type: ignore[misc]
    """Numba's usual pipeline with that one pass more."""

    def define_pipelines(self) -> list[Any]:
        if self.state.flags.no_cpython_wrapper:
            self.state.library = PartLibrary(self.state.targetctx.codegen(), "part")
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.add_pass_after(_UnsignedIndices, typed_passes.NopythonRewrites)
        pipeline.finalize()
        return [pipeline]
