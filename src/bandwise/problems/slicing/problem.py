"""Slicing, as the rest of the product sees it."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from bandwise.contract.problem import Problem
from bandwise.core.arrays import Array
from bandwise.problems.slicing.exporting import export
from bandwise.problems.slicing.methods import METHODS
from bandwise.problems.slicing.picture import draw_allocation
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.problems.slicing.scoring import METRICS
from bandwise.problems.slicing.simulator import SlicingSimulator
from bandwise.problems.slicing.spectrum import CellWidth

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Slicing(Problem[SlicingScenario]):
    name = "slicing"
    scenario_type = SlicingScenario
    presets = Path(__file__).parent / "presets"
    inherited = ("slices",)
    metrics = METRICS
    methods = METHODS
    goal = "sla_miss"
    spectrum = CellWidth()
    export = staticmethod(export)

    def simulator(self, scenario: SlicingScenario, lanes: int) -> SlicingSimulator:
        return SlicingSimulator(scenario, lanes)

    def baselines(self, scenario: SlicingScenario) -> tuple[str, ...]:
        informed = ("tuned-plus",) if scenario.objective == "sla" else ()
        return ("equal", "static", "proportional", "tuned", *informed, "pooled", "clairvoyant")

    def columns(self, scenario: SlicingScenario) -> tuple[str, ...]:
        if scenario.objective == "utility":
            return ("utility", *(f"qoe.{name}" for name in list(scenario.slices)[:2]), "spectral_efficiency")
        return ("sla_miss", "qoe", "goodput_bps")

    def scale_traffic(self, scenario: SlicingScenario, factor: float) -> SlicingScenario:
        return scenario.model_copy(update={"traffic_scale": scenario.traffic_scale * factor})

    def draw(self, figure: "Figure", scenario: SlicingScenario, timeline: Mapping[str, Array]) -> None:
        draw_allocation(figure, scenario, timeline)

    def meets_sla(self, scenario: SlicingScenario, means: Mapping[str, float]) -> bool:
        if scenario.objective == "sla":
            return True
        return not any(means[f"qoe.{name}"] < each.target for name, each in scenario.slices.items())


PROBLEM = Slicing()
