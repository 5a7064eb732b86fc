"""Giving Gymnasium our ids whichever of the two packages is imported first, without importing it ourselves.

`gymnasium.make("bandwise:...")` imports bandwise, which does nothing if the user has already done so. Importing
Gymnasium here instead would put it, and NumPy, into every `bandwise --help`.
"""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType


def register_environments() -> None:
    """Register now if Gymnasium is loaded, or else as soon as it is."""
    if "gymnasium" in sys.modules:
        _register()
    else:
        sys.meta_path.insert(0, _AfterGymnasium())


def _register() -> None:
    import gymnasium

    for path in sorted(Path(__file__).parents[1].glob("problems/*/problem.py")):
        name = path.parent.name
        gymnasium.register(
            f"bandwise/{name.capitalize()}-v0",
            entry_point="bandwise.envs.single:Env",
            vector_entry_point="bandwise.envs.vector:VectorEnv",
            kwargs={"scenario": name, "problem": name},
        )


class _AfterGymnasium:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if name == "gymnasium" else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_register(module: ModuleType) -> None:
                execute(module)
                _register()

            spec.loader.exec_module = execute_and_register  # type: ignore[method-assign]
        return spec
