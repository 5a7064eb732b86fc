"""The end of a `run`: the most traffic at which each policy, as it was fitted, meets the SLA."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from bandwise.contract.problem import Problem
from bandwise.contract.scenario import Scenario
from bandwise.core.arrays import Floats
from bandwise.core.episodes import episodes
from bandwise.core.workers import side_by_side
from bandwise.evaluate.capacities import Capacities, Capacity
from bandwise.evaluate.comparison import Comparison
from bandwise.evaluate.contest import Candidate, Trial, fit_and_test
from bandwise.evaluate.entries import Entry
from bandwise.evaluate.folder import Folder
from bandwise.evaluate.goals import worst
from bandwise.evaluate.statistics import UNKNOWN, Estimate, change_by, log_effects, paired_log_width
from bandwise.study.planning.questions import MostTraffic
from bandwise.study.planning.search import Grid, find_point, first_guess, local_slope

_POINTS_PER_DOUBLING = 4
_SHARE_OF_STEPS = 0.1


class Crossing(NamedTuple):
    """Where a policy's failures reach the goal."""

    log_traffic: float = math.nan
    effects: Floats | None = None
    """How each training seed and episode moves it."""

    def traffic(self) -> Estimate:
        """As a multiple of the scenario's."""
        return self.over(Crossing(0.0, None if self.effects is None else 0 * self.effects[:1]))

    def over(self, other: Crossing) -> Estimate:
        """The ratio of their traffic, paired."""
        return Estimate(*(1 + end for end in self.gain_over(other)))

    def gain_over(self, other: Crossing) -> Estimate:
        """That ratio minus 1."""
        return change_by(math.exp(self.log_traffic - other.log_traffic), paired_log_width(self.effects, other.effects))


def capacities_of(
    problem: Problem[Any],
    scenario: Scenario,
    candidates: Sequence[Candidate],
    found: Comparison,
    seed: int,
    folder: Folder,
) -> Capacities | None:
    """For a problem that has a rule to measure against, and a scenario that limits its goal."""
    goals = [limits[problem.goal] for limits in found.terms.promises.values() if problem.goal in limits]
    reference = next((name for name in problem.usual_rules if name in found.policies), None)
    if not (goals and reference):
        return None
    size = scenario.evaluation.model_copy(update={"steps": math.ceil(_SHARE_OF_STEPS * scenario.evaluation.steps)})
    short = scenario.model_copy(update={"evaluation": size})
    crossings = crossings_of(problem, short, candidates, found, min(goals), seed, folder)
    in_the_slot = {each.name: each.method.in_the_slot for each in candidates}
    policies = {
        name: Capacity(
            each.traffic(), UNKNOWN if name == reference else each.gain_over(crossings[reference]), in_the_slot[name]
        )
        for name, each in sorted(crossings.items(), key=lambda pair: -np.nan_to_num(pair[1].log_traffic, nan=-np.inf))
    }
    return Capacities(policies, reference, min(goals))


def crossings_of(
    problem: Problem[Any],
    scenario: Scenario,
    candidates: Sequence[Candidate],
    found: Comparison,
    goal: float,
    seed: int,
    folder: Folder | None = None,
) -> dict[str, Crossing]:
    """By name, for the models that were `found` for all the candidates but the bounds."""
    question = MostTraffic(problem, scenario, points_per_doubling=_POINTS_PER_DOUBLING)
    scenario_at = functools.cache(functools.partial(question.scenario_at, scenario))
    unseen, metrics = episodes(seed, "test", scenario.evaluation.episodes), found.terms.judged(problem.goal)

    def crossing_of(place: int) -> tuple[str, Crossing]:
        entry = found.entries[place]
        fitted = dataclasses.replace(candidates[place], models=entry.models)

        def test(point: int) -> Entry:
            trial = Trial(scenario_at(point), unseen, folder and folder.part(f"capacity/policy{place}-at{point}"))
            return fit_and_test(problem, scenario, [fitted], seed, None, trial)[0]

        start = first_guess(question.grid, float(np.nan_to_num(worst(entry.estimates, metrics).mean)), goal)
        return entry.name, _crossing(test, question.grid._replace(start=start), metrics, goal)

    return dict(side_by_side(crossing_of, [place for place, each in enumerate(found.entries) if each.role != "bound"]))


def _crossing(test: Callable[[int], Entry], grid: Grid, metrics: Sequence[str], goal: float) -> Crossing:
    """On the line between the two neighbouring loads of which one meets the goal."""
    tried: dict[int, Entry] = {}

    def failures(point: int) -> float:
        if point not in tried:
            tried[point] = test(point)
        return float(np.nan_to_num(worst(tried[point].estimates, metrics).mean))

    passing = find_point(failures, grid, goal)
    if passing is None or passing == grid.lowest:
        return Crossing()
    along = (goal - failures(passing)) / (failures(passing - 1) - failures(passing))
    log_traffic = -np.interp(along, (0, 1), [grid.log_capacity(each) for each in (passing, passing - 1)])
    deciding = max(metrics, key=lambda name: float(np.nan_to_num(tried[passing - 1].means.get(name, 0.0))))
    tallies = {point: entry.tallies(deciding) for point, entry in tried.items()}
    effects = log_effects((1 - along) * tallies[passing] + along * tallies[passing - 1])
    slope = local_slope(tallies, passing, grid)
    return Crossing(float(log_traffic), None if effects is None or math.isnan(slope) else effects / slope)
