"""The things that `plan` can vary, each as a grid of scenarios."""

import bisect
import math
from collections.abc import Callable
from typing import Any, Protocol

from bandwise.contract.problem import Problem
from bandwise.contract.scenario import Scenario
from bandwise.contract.slices import Slices
from bandwise.contract.spectrum import Spectrum
from bandwise.core.errors import InputError
from bandwise.study.planning.search import Grid

_POINTS_PER_FIT = 16


class Question(Protocol):
    """What is varied, and how an answer is put."""

    metric: str
    grid: Grid
    sign: int
    """1 if the value grows with ease, and -1 if it falls."""
    hopeless: str
    """What it means that even the highest point fails."""

    def value(self, point: int) -> float:
        """The setting at a point, in the unit of `metric`."""

    def scenario_at(self, scenario: Scenario, point: int) -> Scenario:
        """A scenario as it is tested at a point."""

    def fitted_at(self, point: int) -> int:
        """The point whose models are played at this one."""

    def extras(self) -> dict[str, Callable[[int], float]]:
        """Other ways to state the answer, by metric."""


class LeastBandwidth:
    """Every policy is fitted anew at every width."""

    metric = "bandwidth_hz"
    sign = 1

    def __init__(self, spectrum: Spectrum[Any], scenario: Scenario) -> None:
        self._spectrum = spectrum
        self._scenario = scenario
        self.grid = Grid(*spectrum.blocks(scenario), math.log, math.exp)
        self.hopeless = f"No width is enough, not even {self.grid.highest} PRBs."

    def value(self, point: int) -> float:
        return point * self._spectrum.block_hz(self._scenario)

    def scenario_at(self, scenario: Scenario, point: int) -> Scenario:
        resized: Scenario = self._spectrum.with_blocks(scenario, point)
        return resized

    def fitted_at(self, point: int) -> int:
        return point

    def extras(self) -> dict[str, Callable[[int], float]]:
        return {
            "blocks": float,
            "channel_hz": lambda point: self._spectrum.channel_hz(self._scenario, point) or math.nan,
        }


class MostTraffic:
    """Traffic goes in steps of 2.2%, from 1/128 to 32 times the scenario's, or to the most that the problem allows.

    Policies are fitted within 19% of each.
    """

    metric = "traffic_scale"
    sign = -1
    hopeless = "Even 1/128 of the traffic misses the goal."

    def __init__(
        self, problem: Problem[Any], scenario: Scenario, name: str | None = None, points_per_doubling: int = 32
    ) -> None:
        """With a `name`, only that slice's traffic is scaled."""
        self._problem, self._scenario, self.name, self._per_doubling = problem, scenario, name, points_per_doubling
        if name:
            self.hopeless = f"{name} cannot be admitted: even with 1/128 of its traffic, the goal is missed."
            self.scenario_at(scenario, 0)
        step = math.log(2) / points_per_doubling

        def is_legal(point: int) -> bool:
            try:
                self.scenario_at(scenario, point)
            except InputError:
                return False
            return True

        heavier = range(-5 * points_per_doubling, 0)
        lowest = heavier.start + bisect.bisect_left(heavier, True, key=is_legal)
        self.grid = Grid(
            lowest, 0, 7 * points_per_doubling, lambda point: point * step, lambda capacity: capacity / step
        )

    def value(self, point: int) -> float:
        return float(2 ** (-point / self._per_doubling))

    def scenario_at(self, scenario: Scenario, point: int) -> Scenario:
        slices, factor = self._problem.slices, self.value(point)
        scaled: Scenario = (
            slices.scaled(scenario, self.name, factor)
            if slices and self.name
            else self._problem.scale_traffic(scenario, factor)
        )
        return scaled

    def fitted_at(self, point: int) -> int:
        return max(_POINTS_PER_FIT * round(point / _POINTS_PER_FIT), self.grid.lowest)

    def extras(self) -> dict[str, Callable[[int], float]]:
        if not (self._problem.slices and self.name):
            return {}
        rate_bps = self._problem.slices.rate_bps(self._scenario, self.name)
        return {"rate_bps": lambda point: rate_bps * self.value(point)}


class LeastFloor:
    """One slice behind a wall at each floor, which is the worst that the others can do to it."""

    metric = "min_share"
    sign = 1

    def __init__(self, slices: Slices[Any], scenario: Scenario, name: str) -> None:
        self.slices, self.name, self.options = slices, name, slices.floor_options(scenario, name)
        if not self.options:
            raise InputError(f"The other slices' floors leave {name} nothing to reserve. Lower them.")
        self.grid = Grid(1, -(-len(self.options) // 3), len(self.options), math.log, math.exp)
        self.hopeless = f"No floor is enough for {name}, not even the {self.options[-1][1]} PRBs that it can have."

    def value(self, point: int) -> float:
        return self.options[point - 1][0]

    def scenario_at(self, scenario: Scenario, point: int) -> Scenario:
        walled: Scenario = self.slices.reserving(scenario, self.name, self.value(point), walled=True)
        return walled

    def fitted_at(self, point: int) -> int:
        return point

    def extras(self) -> dict[str, Callable[[int], float]]:
        return {"blocks": lambda point: float(self.options[point - 1][1])}
