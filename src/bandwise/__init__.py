"""Learn how to divide radio spectrum, and prove whether the result beats a simple rule.

Each command is a function here of the same name. They load on first use, so importing this is instant.
"""

from typing import TYPE_CHECKING

from bandwise.core.lazy import lazy_names
from bandwise.envs.registration import register_environments

if TYPE_CHECKING:
    from bandwise.core.errors import InputError as InputError
    from bandwise.core.plugins import load_plugins as load_plugins
    from bandwise.core.plugins import register_reward as register_reward
    from bandwise.core.plugins import register_traffic as register_traffic
    from bandwise.deploy.controller import Controller as Controller
    from bandwise.evaluate.comparison import Comparison as Comparison
    from bandwise.evaluate.stored import open_run as open_run
    from bandwise.papers.running import reproduce as reproduce
    from bandwise.problems.catalog import register as register
    from bandwise.problems.loading import load_scenario as load_scenario
    from bandwise.study.controlling import control as control
    from bandwise.study.exporting import export as export
    from bandwise.study.notebook import figures as figures
    from bandwise.study.planning.planner import plan as plan
    from bandwise.study.planning.result import open_plan as open_plan
    from bandwise.study.presets import scenarios as scenarios
    from bandwise.study.reporting import open_report as open_report
    from bandwise.study.reporting import write_report as write_report
    from bandwise.study.running import compare as compare
    from bandwise.study.running import run as run
    from bandwise.study.sweeps.result import Sweep as Sweep
    from bandwise.study.sweeps.result import open_sweep as open_sweep
    from bandwise.study.sweeps.sweeping import sweep as sweep
    from bandwise.study.tracing.trace import trace as trace

_HOMES = {
    "Comparison": "evaluate.comparison",
    "Controller": "deploy.controller",
    "InputError": "core.errors",
    "Sweep": "study.sweeps.result",
    "compare": "study.running",
    "control": "study.controlling",
    "export": "study.exporting",
    "figures": "study.notebook",
    "load_plugins": "core.plugins",
    "load_scenario": "problems.loading",
    "open_plan": "study.planning.result",
    "open_report": "study.reporting",
    "open_run": "evaluate.stored",
    "open_sweep": "study.sweeps.result",
    "plan": "study.planning.planner",
    "register": "problems.catalog",
    "register_reward": "core.plugins",
    "register_traffic": "core.plugins",
    "reproduce": "papers.running",
    "run": "study.running",
    "scenarios": "study.presets",
    "sweep": "study.sweeps.sweeping",
    "trace": "study.tracing.trace",
    "write_report": "study.reporting",
}

__getattr__, __dir__ = lazy_names(__name__, _HOMES)
register_environments()
