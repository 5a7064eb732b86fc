"""URLLC scheduling over licensed spectrum, unlicensed spectrum and power."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from bandwise.contract.method import Model
from bandwise.contract.problem import OVERLOAD_BURST, SETTLING_DEADLINES, Problem
from bandwise.contract.simulator import Step
from bandwise.core.arrays import Array
from bandwise.problems.urllc.baselines.floor import FLOOR
from bandwise.problems.urllc.baselines.methods import BASELINES, rule_actions
from bandwise.problems.urllc.baselines.offline import CP_SAT
from bandwise.problems.urllc.engine.building import scaled
from bandwise.problems.urllc.exporting import export
from bandwise.problems.urllc.learners.inspecting import INSPECTORS, best_actions
from bandwise.problems.urllc.learners.multipath import MULTIPATH
from bandwise.problems.urllc.learners.scorer import SCORER
from bandwise.problems.urllc.notes import assumed, notes_on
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
    counted = "packets"
    export = staticmethod(export)

    def simulator(self, scenario: UrllcScenario, envs: int) -> UrllcSimulator:
        return UrllcSimulator(scenario, envs)

    def baselines(self, scenario: UrllcScenario) -> tuple[str, ...]:
        return (*BASELINES, "floor") if scenario.drops else tuple(BASELINES)

    def columns(self, scenario: UrllcScenario) -> tuple[str, ...]:
        return {
            "loss": ("loss", "offered_delay_s", "delay_p99_s"),
            "slowdown": ("slowdown", "delay_s", "delay_p99_s", "late", "loss"),
            "delay": ("delay_s", "slowdown", "delay_p99_s", "late", "loss"),
        }[scenario.resolved_objective]

    def scale_traffic(self, scenario: UrllcScenario, factor: float) -> UrllcScenario:
        return scaled(scenario, factor)

    def burst(self, scenario: UrllcScenario, metric: str) -> float:
        """Losses are correlated for one deadline, plus one burst of background traffic. A trace may have any burst."""
        memory_s = scenario.deadline_s if scenario.drops else scenario.late_after_s
        memory_s += scenario.background.hold_s * bool(scenario.background.share)
        share = min(memory_s / scenario.step_s / scenario.evaluation.steps, 1.0)
        return max(share, OVERLOAD_BURST) if scenario.trace else share

    def settles(self, scenario: UrllcScenario) -> bool:
        return (
            not scenario.drops
            or scenario.evaluation.steps * scenario.step_s >= SETTLING_DEADLINES * scenario.deadline_s
        )

    def stepwise(
        self, scenario: UrllcScenario, method: str, model: Model, simulator: UrllcSimulator
    ) -> Callable[[Step], Array] | None:
        if method in BASELINES:
            return lambda _: rule_actions(method, model, simulator)
        if method not in INSPECTORS:
            return None
        inspect = INSPECTORS[method](scenario, model)
        return lambda _: best_actions(simulator, *inspect(simulator)[1:])

    def assumed(self, scenario: UrllcScenario) -> dict[str, str]:
        return assumed(scenario)

    def notes(self, scenario: UrllcScenario) -> list[str]:
        return notes_on(scenario) + super().notes(scenario)

    def draw(self, figure: Figure, scenario: UrllcScenario, timeline: Mapping[str, Array]) -> None:
        draw_pools(figure, scenario, timeline)


PROBLEM = Urllc()
