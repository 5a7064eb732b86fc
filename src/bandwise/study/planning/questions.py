"""The two things that `plan` can vary, each as a ladder of scenarios."""

import math
from collections.abc import Mapping
from typing import Any, Protocol

from bandwise.contract.problem import Problem
from bandwise.contract.scenario import Scenario
from bandwise.contract.spectrum import Spectrum
from bandwise.study.planning.search import Ladder

_RUNGS_PER_DOUBLING = 32
_RUNGS_PER_FIT = 16


class Question(Protocol):
    """What is varied, and how an answer is put."""

    metric: str
    ladder: Ladder
    sign: int
    """1 if the value grows with ease, and -1 if it falls."""

    def value(self, rung: int) -> float:
        """The setting at a rung, in the unit of `metric`."""

    def scenario_at(self, rung: int) -> Scenario:
        """What is tested at a rung."""

    def fitted_at(self, rung: int) -> int:
        """The rung whose models are played at this one."""

    def extras(self, rung: int) -> dict[str, float]:
        """Other ways to state the answer."""

    def explain(self, means: Mapping[str, float], goal: float) -> str:
        """Why even the highest rung fails."""


class LeastBandwidth:
    """Every policy is fitted anew at every width."""

    metric = "bandwidth_hz"
    sign = 1

    def __init__(self, spectrum: Spectrum[Any], scenario: Scenario) -> None:
        self._spectrum = spectrum
        self._scenario = scenario
        self.ladder = Ladder(*spectrum.blocks(scenario), math.log, math.exp)

    def value(self, rung: int) -> float:
        return rung * self._spectrum.block_hz(self._scenario)

    def scenario_at(self, rung: int) -> Scenario:
        scenario: Scenario = self._spectrum.with_blocks(self._scenario, rung)
        return scenario

    def fitted_at(self, rung: int) -> int:
        return rung

    def extras(self, rung: int) -> dict[str, float]:
        channel_hz = self._spectrum.channel_hz(self._scenario, rung)
        return {"channel_hz": channel_hz} if channel_hz else {}

    def explain(self, means: Mapping[str, float], goal: float) -> str:
        reason = self._spectrum.explain(self.scenario_at(self.ladder.highest), means, goal)
        return f"No width is enough. With {self.ladder.highest} blocks, {reason}"


class MostTraffic:
    """Traffic goes in steps of 2.2%, from 1/128 to 32 times the scenario's. Policies are fitted within 19% of each."""

    metric = "traffic_scale"
    sign = -1

    def __init__(self, problem: Problem[Any], scenario: Scenario) -> None:
        self._problem = problem
        self._scenario = scenario
        step = math.log(2) / _RUNGS_PER_DOUBLING
        self.ladder = Ladder(
            -5 * _RUNGS_PER_DOUBLING, 0, 7 * _RUNGS_PER_DOUBLING, lambda rung: rung * step, lambda ease: ease / step
        )

    def value(self, rung: int) -> float:
        return float(2 ** (-rung / _RUNGS_PER_DOUBLING))

    def scenario_at(self, rung: int) -> Scenario:
        scenario: Scenario = self._problem.scale_traffic(self._scenario, self.value(rung))
        return scenario

    def fitted_at(self, rung: int) -> int:
        return _RUNGS_PER_FIT * round(rung / _RUNGS_PER_FIT)

    def extras(self, rung: int) -> dict[str, float]:
        return {}

    def explain(self, means: Mapping[str, float], goal: float) -> str:
        spectrum, lightest = self._problem.spectrum, self.scenario_at(self.ladder.highest)
        reason = spectrum.explain(lightest, means, goal) if spectrum else ""
        return f"Even 1/128 of the traffic misses the goal. {reason}".rstrip()
