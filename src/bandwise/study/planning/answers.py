"""One policy's search, and the estimates that come of it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bandwise.contract.problem import Problem
from bandwise.contract.scenario import Scenario
from bandwise.core.arrays import Floats
from bandwise.core.episodes import episodes
from bandwise.core.errors import InputError
from bandwise.core.workers import side_by_side
from bandwise.evaluate.comparison import Comparison
from bandwise.evaluate.contest import Candidate, Trial, fit_and_test
from bandwise.evaluate.entries import Entry
from bandwise.evaluate.folder import Folder
from bandwise.evaluate.goals import Terms, worst
from bandwise.evaluate.pooling import pooled_entry
from bandwise.evaluate.statistics import Estimate, change_by, log_effects, paired_log_width
from bandwise.study.planning.questions import Question
from bandwise.study.planning.search import find_end, find_point, local_slope


@dataclass(frozen=True)
class Brief:
    """What every policy's search is given."""

    problem: Problem[Scenario]
    question: Question
    folds: Sequence[Scenario]
    """The scenario, or one copy of it for each third that is held out."""
    seed: int
    goal: float
    counted: str
    """What the goal is a share of."""
    metrics: Sequence[str]
    """The goal must hold for each of these: the failures overall, then those of each slice or operator."""
    scenario_at: Callable[[Scenario, int], Scenario]
    """The question's, but with one copy for all the policies."""
    targets: Mapping[str, float] = field(default_factory=dict)
    """Where each of `metrics` has a limit of its own. `goal` is then the lowest."""

    def limit(self, metric: str) -> float:
        """The most that a metric may be."""
        return self.targets.get(metric, self.goal)

    def worst(self, estimates: Mapping[str, Estimate]) -> Estimate:
        """Of the metrics, each scaled as if its limit were `goal`."""
        scaled = {
            name: Estimate(*(end * (self.goal / self.limit(name)) for end in estimates[name]))
            for name in self.metrics
            if name in estimates
        }
        return worst(scaled, self.metrics)


@dataclass(frozen=True)
class Search:
    """Where one policy meets the goal."""

    tried: dict[int, Entry]
    failures: dict[int, Estimate]
    """At each point, the worst of the goal's metrics."""
    point: int | None = None
    ends: tuple[int, int] | None = None
    """The last point that does not clearly fail, and the first that clearly passes; None without intervals."""
    effects: Floats | None = None
    """How each training seed and held-out period moves the answer's log capacity; None with too few failures."""


def results_at(brief: Brief, candidate: Candidate, home: int, point: int, folder: Folder) -> Entry:
    """A policy's results at one point when it is fitted at `home`, over all the folds."""
    entries = side_by_side(
        lambda fold: _test_fold(brief, candidate, home, point, fold, folder), range(len(brief.folds))
    )
    return pooled_entry(entries) if len(entries) > 1 else entries[0]


def _test_fold(brief: Brief, candidate: Candidate, home: int, point: int, number: int, folder: Folder) -> Entry:
    """Each fit and each test is a checkpoint."""
    fold, part = brief.folds[number], folder.part(f"fold{number}")
    # Each fold has episodes of its own, or all would meet the same UEs.
    unseen = episodes(brief.seed, "test", fold.evaluation.episodes, number * fold.evaluation.episodes)
    trial = Trial(brief.scenario_at(fold, point), unseen, part.part(f"at{point}"))
    return fit_and_test(
        brief.problem, brief.scenario_at(fold, home), [candidate], brief.seed, part.part(f"at{home}"), trial
    )[0]


def fitted_at_answer(brief: Brief, candidate: Candidate, point: int, folder: Folder) -> tuple[Entry, dict[str, Any]]:
    """A policy at its answer, and what `open_fitted` needs of it. The last fold holds out what a run does."""
    home, last, problem = brief.question.fitted_at(point), len(brief.folds) - 1, brief.problem
    entry, scenario = (
        _test_fold(brief, candidate, home, point, last, folder),
        brief.scenario_at(brief.folds[last], point),
    )
    comparison = Comparison(
        scenario.as_table(), [entry], problem.columns(scenario), [], [], Terms.of(problem, scenario)
    )
    fitted_in, tested_in = ([folder.path.name, f"fold{last}", f"at{each}"] for each in (home, point))
    return entry, {"comparison": comparison.describe(), "fitted_in": fitted_in, "tested_in": tested_in}


def search_policy(brief: Brief, candidate: Candidate, folder: Folder, advance: Callable[[float], None]) -> Search:
    """Try points until the answer and the ends of its interval are found."""
    tried: dict[int, Entry] = {}
    failures: dict[int, Estimate] = {}
    grid = brief.question.grid

    def failures_at(point: int) -> Estimate:
        if point not in tried:
            tried[point] = results_at(brief, candidate, brief.question.fitted_at(point), point, folder)
            failures[point] = brief.worst(tried[point].estimates)
        if math.isnan(failures[point].mean) and point == grid.start:
            raise InputError("The test had no traffic, so there is nothing to plan for. Raise the rates or --steps.")
        return failures[point]

    # Where less traffic leaves none at all, nothing fails.
    found = find_point(lambda point: float(np.nan_to_num(failures_at(point).mean)), grid, brief.goal)
    if found is None or math.isnan(failures[found].high):
        advance(1)
        return Search(tried, failures, found)
    low, high = (find_end(failures_at, failures, grid, brief.goal, found, side) for side in (-1, 1))
    high = high if brief.problem.settles(brief.folds[0]) else grid.highest
    # The metric that decides is the worst one just short of the answer.
    deciding = tried.get(found - 1, tried[found]).means
    metric = max(brief.metrics, key=lambda name: float(np.nan_to_num(deciding.get(name, 0.0))) / brief.limit(name))
    tallies = {point: entry.tallies(metric) for point, entry in tried.items()}
    slope, at_crossing = local_slope(tallies, found, grid), log_effects(tallies[found] + tallies.get(found - 1, 0))
    advance(1)
    # Failures that come out higher by some factor push the crossing along the curve's slope.
    effects = None if at_crossing is None or math.isnan(slope) else at_crossing / -slope
    return Search(tried, failures, found, (low, high), effects)


def estimate_at(search: Search, value: Callable[[int], float]) -> Estimate:
    """Some way of stating the answer, with its interval."""
    assert search.point is not None
    return Estimate(value(search.point), *(sorted(map(value, search.ends)) if search.ends else [math.nan] * 2))


def estimate_benefit(question: Question, search: Search, reference: Search) -> Estimate:
    """The share of bandwidth saved, or of traffic gained, against another policy; paired by held-out period."""
    assert search.point is not None
    assert reference.point is not None
    ratio = question.value(search.point) / question.value(reference.point)
    half = paired_log_width(search.effects, reference.effects)
    # Each answer is rounded up to a point, which can move their ratio by up to one point.
    half = math.hypot(half, question.grid.log_capacity(search.point + 1) - question.grid.log_capacity(search.point))
    mean, *ends = (0.0 - question.sign * end for end in change_by(ratio, half))
    return Estimate(mean, *sorted(ends))
