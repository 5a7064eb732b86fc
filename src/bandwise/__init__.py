"""Learn how to divide radio spectrum, and prove whether the result beats a simple rule.

Each command is a function here of the same name. They load on first use, so importing this is instant.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bandwise.core.errors import InputError as InputError
    from bandwise.evaluate.comparison import Comparison as Comparison
    from bandwise.evaluate.comparison import open_run as open_run
    from bandwise.problems.catalog import register as register
    from bandwise.problems.loading import load_scenario as load_scenario
    from bandwise.study.presets import scenarios as scenarios
    from bandwise.study.running import compare as compare
    from bandwise.study.running import run as run

_HOMES = {
    "Comparison": "evaluate.comparison",
    "InputError": "core.errors",
    "compare": "study.running",
    "load_scenario": "problems.loading",
    "open_run": "evaluate.comparison",
    "register": "problems.catalog",
    "run": "study.running",
    "scenarios": "study.presets",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"bandwise has no attribute {name!r}")
    return getattr(importlib.import_module(f"bandwise.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(_HOMES)
