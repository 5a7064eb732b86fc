"""Parts are only ever inlined, so they need no machine code of their own.

Numba would optimise and assemble each one with all that it calls, and again at every level above it.
"""

from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary


class PartLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Holds a part as LLVM code for its callers to link."""

    @property
    def codegen(self) -> Any:
        """Numba asks this only to tell the machine code about its Python environment."""
        return SimpleNamespace(set_env=lambda name, environment: None)

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    def _optimize_functions(self, module: Any) -> None:
        """Numba would also build a pipeline for each function that is only declared."""
        module.data_layout = self._codegen._data_layout
        super()._optimize_functions(
            SimpleNamespace(functions=[each for each in module.functions if not each.is_declaration])
        )

    def _optimize_final_module(self) -> None:
        """The kernel that links it does that."""

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True
