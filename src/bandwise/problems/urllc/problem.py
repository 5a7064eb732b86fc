"""URLLC scheduling over licensed spectrum, unlicensed spectrum and power."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from bandwise.contract.problem import Problem
from bandwise.core.arrays import Array
from bandwise.problems.urllc.baselines.floor import FLOOR
from bandwise.problems.urllc.baselines.methods import BASELINES
from bandwise.problems.urllc.baselines.offline import CP_SAT
from bandwise.problems.urllc.engine.building import scaled
from bandwise.problems.urllc.exporting import export
from bandwise.problems.urllc.learners.multipath import MULTIPATH
from bandwise.problems.urllc.learners.scorer import SCORER
from bandwise.problems.urllc.notes import notes_on
from bandwise.problems.urllc.picture import draw_pools
from bandwise.problems.urllc.scenario import UrllcScenario
from bandwise.problems.urllc.scoring import METRICS
from bandwise.problems.urllc.simulator import UrllcSimulator

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Urllc(Problem[UrllcScenario]):
    """Start each packet in one band, or hold it back, so that few are lost or slowed."""

    name = "urllc"
    scenario_type = UrllcScenario
    presets = Path(__file__).with_name("presets")
    metrics = METRICS
    methods = BASELINES | {"floor": FLOOR, "cp-sat": CP_SAT, "multipath": MULTIPATH, "scorer": SCORER}
    goal = "loss"
    export = staticmethod(export)

    def simulator(self, scenario: UrllcScenario, lanes: int) -> UrllcSimulator:
        return UrllcSimulator(scenario, lanes)

    def baselines(self, scenario: UrllcScenario) -> tuple[str, ...]:
        return (*BASELINES, "floor") if scenario.drops else tuple(BASELINES)

    def columns(self, scenario: UrllcScenario) -> tuple[str, ...]:
        return {
            "loss": ("loss", "offered_delay_s", "delay_p99_s"),
            "slowdown": ("slowdown", "delay_s", "delay_p99_s", "late", "loss"),
            "delay": ("delay_s", "slowdown", "delay_p99_s", "late", "loss"),
        }[scenario.aim]

    def scale_traffic(self, scenario: UrllcScenario, factor: float) -> UrllcScenario:
        return scaled(scenario, factor)

    def notes(self, scenario: UrllcScenario) -> list[str]:
        return notes_on(scenario) + super().notes(scenario)

    def draw(self, figure: "Figure", scenario: UrllcScenario, timeline: Mapping[str, Array]) -> None:
        draw_pools(figure, scenario, timeline)


PROBLEM = Urllc()
