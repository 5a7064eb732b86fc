"""Operators on shared sites, each free to transmit on the others' bands."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bandwise.contract.method import Model
from bandwise.contract.problem import OVERLOAD_BURST, SETTLING_DEADLINES, Problem
from bandwise.contract.simulator import Simulator, Step
from bandwise.core.arrays import Array
from bandwise.problems.sharing import picture
from bandwise.problems.sharing.assumptions import assumed
from bandwise.problems.sharing.baselines.methods import BASELINES
from bandwise.problems.sharing.engine.demand import timetable_of
from bandwise.problems.sharing.exporting import export
from bandwise.problems.sharing.learners.methods import LEARNERS
from bandwise.problems.sharing.learners.questions import question
from bandwise.problems.sharing.limits import check_tests, scaled, short_episode_notes
from bandwise.problems.sharing.scenario import SharingScenario
from bandwise.problems.sharing.scoring import METRICS
from bandwise.problems.sharing.simulator import SharingSimulator

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Sharing(Problem[SharingScenario]):
    """The problem of doi:10.1007/s11277-021-08432-0, with a guarantee that no operator is worse off."""

    name = "sharing"
    scenario_type = SharingScenario
    presets = Path(__file__).parent / "presets"
    inherited = ("operators",)
    metrics = METRICS
    methods = BASELINES | LEARNERS
    goal = "drop"
    counted = "files"
    part = "operator"
    export = staticmethod(export)
    check_size = staticmethod(check_tests)

    def simulator(self, scenario: SharingScenario, envs: int) -> Simulator:
        return SharingSimulator(scenario, envs)

    def baselines(self, scenario: SharingScenario) -> tuple[str, ...]:
        masked = "best-effort" if scenario.guarantee_flaw() else "protected"
        rules = "fixed", "proportional", "grab", "lend", masked, "pooled", "pairwise", "coordinated"
        # A protected learner must also face the strongest rule that runs under the same mask.
        return (*rules, f"{masked}:coordinated") if scenario.protection else rules

    def columns(self, scenario: SharingScenario) -> tuple[str, ...]:
        return "delay_s", "drop", "upt_bps", "harmed"

    def scale_traffic(self, scenario: SharingScenario, factor: float) -> SharingScenario:
        return scaled(scenario, factor)

    def draw(self, figure: Figure, scenario: SharingScenario, timeline: Mapping[str, Array]) -> None:
        picture.draw(figure, scenario, timeline)

    def meets_sla(self, scenario: SharingScenario, means: Mapping[str, float]) -> bool:
        return scenario.protection is not True or not means["harmed"] > 0

    def promises(self, scenario: SharingScenario) -> dict[str, dict[str, float]]:
        return {name: {} for name, operator in scenario.operators.items() if operator.files_per_s}

    def burst(self, scenario: SharingScenario, metric: str) -> float:
        """A UE keeps its place for an episode, so it may lose all its files. A profile may overload a whole episode."""
        own = scenario.operators.get(metric.partition(".")[2])
        ues = len(scenario.sites_m()) * sum(each.users for each in ([own] if own else scenario.operators.values()))
        return max(1 / ues, OVERLOAD_BURST * scenario.has_profiles)

    def settles(self, scenario: SharingScenario) -> bool:
        return scenario.evaluation.steps >= SETTLING_DEADLINES * scenario.deadline_s

    def stepwise(
        self, scenario: SharingScenario, method: str, model: Model, simulator: SharingSimulator
    ) -> Callable[[Step], Array] | None:
        """A learner's weights are frozen. The other rules pool queues, or act without the mask."""

        def learned(step: Step) -> Array:
            asked = question(method, scenario, model, step)
            return asked.switches(asked.outputs())

        own = np.tile(np.eye(len(scenario.operators), dtype=bool), (1, len(scenario.sites_m()), 1))
        return learned if method in LEARNERS else (lambda _: own) if method == "fixed" else None

    def assumed(self, scenario: SharingScenario) -> dict[str, str]:
        return assumed(scenario)

    def notes(self, scenario: SharingScenario) -> list[str]:
        notes = ["A dropped file counts its whole deadline as delay. A harmed file ends later than with no sharing."]
        if scenario.protection is True:
            notes.append("Learners are protected, and the SLA is that no file is harmed. Rules run as named.")
        elif scenario.protection:
            notes.append("Learners borrow under a best-effort mask, which guarantees nothing: see the harmed files.")
        if scenario.deployment and scenario.deployment.gains:
            notes.append("A cell of the table of gains that serves no location has no traffic, and so is silent.")
        if scenario.has_profiles:
            notes += timetable_of(scenario).notes()
        return short_episode_notes(scenario) + notes + super().notes(scenario)


PROBLEM = Sharing()
