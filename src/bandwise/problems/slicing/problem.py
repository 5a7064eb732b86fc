"""Slicing, as the rest of the product sees it."""

import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from bandwise.contract.method import Model
from bandwise.contract.problem import OVERLOAD_BURST, Problem
from bandwise.contract.simulator import Step
from bandwise.core.arrays import Array
from bandwise.core.errors import InputError
from bandwise.problems.slicing.assumptions import assumed
from bandwise.problems.slicing.causes import likely_cause
from bandwise.problems.slicing.contracts import Contracts
from bandwise.problems.slicing.engine.building import blueprint_of
from bandwise.problems.slicing.exporting import export
from bandwise.problems.slicing.maps import draw_map
from bandwise.problems.slicing.methods import METHODS, Play, QuotaPlay
from bandwise.problems.slicing.notes import notes_on
from bandwise.problems.slicing.picture import draw_allocation
from bandwise.problems.slicing.playing import play_scheduler
from bandwise.problems.slicing.radios import NrCell
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.problems.slicing.scoring import METRICS
from bandwise.problems.slicing.simulator import SlicingSimulator
from bandwise.problems.slicing.spectrum import CellWidth
from bandwise.ran.hook import Compiled, SchedulerFunction

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_USUAL_MISSES = 0.05
_WINDOW_STEPS = 24


class Slicing(Problem[SlicingScenario]):
    name = "slicing"
    scenario_type = SlicingScenario
    presets = Path(__file__).parent / "presets"
    inherited = ("slices",)
    metrics = METRICS
    methods = METHODS
    goal = "sla_miss"
    part = "slice"
    spectrum = CellWidth()
    slices = Contracts()
    usual_rules = ("gnb", "static")
    export = staticmethod(export)

    def simulator(self, scenario: SlicingScenario, envs: int) -> SlicingSimulator:
        return SlicingSimulator(scenario, envs)

    def baselines(self, scenario: SlicingScenario) -> tuple[str, ...]:
        if not scenario.has_sla:
            return ("round-robin", "proportional-fair", "max-cqi")
        informed = ("tuned-plus",) if scenario.objective == "sla" else ()
        # Neither of these can be set through quotas.
        in_the_slot = ("guaranteed", "nvs") if scenario.lends and not scenario.quotas else ()
        today = ("gnb",) if in_the_slot and isinstance(scenario.cell, NrCell) else ()
        return ("equal", "static", *today, "proportional", "tuned", *informed, *in_the_slot, "pooled", "clairvoyant")

    def columns(self, scenario: SlicingScenario) -> tuple[str, ...]:
        if not scenario.has_sla:
            return ("throughput_bps", "ue_throughput_p5_bps", "jain")
        if scenario.objective == "utility":
            return ("utility", *(f"qoe.{name}" for name in list(scenario.slices)[:2]), "spectral_efficiency")
        full = [f"ue_throughput_p5_bps.{name}" for name, each in scenario.slices.items() if not each.has_deadline]
        return ("sla_miss", "qoe", *(full[:1] or ["goodput_bps"]), "throughput_bps")

    def scale_traffic(self, scenario: SlicingScenario, factor: float) -> SlicingScenario:
        scaled = scenario.model_copy(update={"traffic_scale": scenario.traffic_scale * factor})
        if mistakes := scaled.mistakes_with_files():
            raise InputError(mistakes[0])
        return scaled

    def goals(self, scenario: SlicingScenario) -> dict[str, str]:
        return {"steps": self.goal, "packets": "promised_loss" if scenario.exempts else "loss"}

    def promises(self, scenario: SlicingScenario) -> dict[str, dict[str, float]]:
        steps = {self.goal: _USUAL_MISSES} if scenario.objective == "sla" else {}
        packets = self.goals(scenario)["packets"]
        return {
            name: steps | {packets: round(1 - each.target, 12)}
            for name, each in scenario.slices.items()
            if each.judged and each.flood == 1
        }

    def scheduling(self, scheduler: SchedulerFunction) -> Play:
        Compiled.of(scheduler)  # so that a mistake in it is named before any work
        return functools.partial(play_scheduler, scheduler)

    def stepwise(
        self, scenario: SlicingScenario, method: str, model: Model, simulator: SlicingSimulator
    ) -> Callable[[Step], Array] | None:
        if not isinstance(play := METHODS[method].play, QuotaPlay):
            return None
        controller, cells = play.controller(model, simulator), (scenario.cell_count,) * (scenario.cell_count > 1)
        return lambda _: controller.decide(simulator.reports).reshape(1, *cells, -1)

    def assumed(self, scenario: SlicingScenario) -> dict[str, str]:
        return assumed(scenario)

    def explain(self, scenario: SlicingScenario, part: str, means: Mapping[str, float]) -> str:
        return likely_cause(scenario, part, means)

    def burst(self, scenario: SlicingScenario, metric: str) -> float:
        """UEs and load stay put for an episode, so all its steps can miss, and one UE can lose all its packets."""
        stem, _, name = metric.partition(".")
        users = (scenario.slices[name].users if name else scenario.ue_count) * scenario.cell_count
        if stem == self.goal:
            return max(1 / scenario.cell_count, OVERLOAD_BURST)
        by_ue = stem in ("out_of_coverage", "block_error", "ue_throughput_bps", "sinr_db", "satisfied_ues")
        # Periodic traffic with no profile has no peaks of load.
        steady = all(each.traffic.model == "periodic" and not each.profile for each in scenario.slices.values())
        return 1 / users if by_ue or steady else max(1 / users, OVERLOAD_BURST)

    def window_steps(self, scenario: SlicingScenario) -> int:
        """In real time, other hours and other UEs tell more than further steps with the same ones."""
        timetable, steps = blueprint_of(scenario).offer.timetable, scenario.evaluation.steps
        real_time = timetable.timed and timetable.step_s <= 2 * scenario.step_s
        return min(steps, max(_WINDOW_STEPS, scenario.settling_steps)) if real_time else steps

    def premise(self, scenario: SlicingScenario) -> str:
        if scenario.borrowing:
            return "Slices are isolated, but for the paper's borrowing."
        if scenario.takes_turns and scenario.lends:
            return "Slices are lending their idle PRBs, by srsRAN's rule."
        return "Slices are lending their idle PRBs." if scenario.lends else "Slices are isolated by walls."

    def notes(self, scenario: SlicingScenario) -> list[str]:
        return notes_on(scenario) + super().notes(scenario)

    def draw(self, figure: Figure, scenario: SlicingScenario, timeline: Mapping[str, Array]) -> None:
        (draw_map if "cell_m" in timeline else draw_allocation)(figure, scenario, timeline)

    def meets_sla(self, scenario: SlicingScenario, means: Mapping[str, float]) -> bool:
        if scenario.objective == "sla":
            return True
        return not any(means[f"qoe.{name}"] < each.target for name, each in scenario.slices.items())


PROBLEM = Slicing()
