"""One policy's search, and the estimates that come of it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bandwise.contract.problem import Problem
from bandwise.contract.scenario import Scenario
from bandwise.core.arrays import Floats
from bandwise.core.episodes import episodes
from bandwise.core.errors import InputError
from bandwise.core.workers import side_by_side
from bandwise.evaluate.contest import Candidate, Trial, fit_and_test
from bandwise.evaluate.entries import Entry
from bandwise.evaluate.folder import Folder
from bandwise.evaluate.goals import worst
from bandwise.evaluate.pooling import pooled_entry
from bandwise.evaluate.statistics import Estimate, half_width, log_effects
from bandwise.study.planning.questions import Question
from bandwise.study.planning.search import find_end, find_rung, local_slope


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


@dataclass(frozen=True)
class Search:
    """Where one policy meets the goal."""

    tried: dict[int, Entry]
    failures: dict[int, Estimate]
    """At each rung, the worst of the goal's metrics."""
    rung: int | None = None
    ends: tuple[int, int] | None = None
    """The last rung that does not clearly fail, and the first that clearly passes; None without intervals."""
    effects: Floats | None = None
    """How each training seed and block moves the log ease of the answer; None if failures are too few to tell."""


def _test_at(brief: Brief, candidate: Candidate, rung: int, folder: Folder) -> Entry:
    """A policy's results at one rung, over all the folds. Each fit and each test is a checkpoint."""
    home = brief.question.fitted_at(rung)

    def fold_entry(number: int) -> Entry:
        fold, part = brief.folds[number], folder.part(f"fold{number}")
        fitted_on, tested_on = (brief.scenario_at(fold, each) for each in (home, rung))
        # Each fold has episodes of its own, or all would meet the same UEs.
        unseen = episodes(brief.seed, "test", fold.evaluation.episodes, number * fold.evaluation.episodes)
        trial = Trial(tested_on, unseen, part.part(f"at{rung}"))
        return fit_and_test(brief.problem, fitted_on, [candidate], brief.seed, part.part(f"at{home}"), trial)[0]

    entries = side_by_side(fold_entry, range(len(brief.folds)))
    return pooled_entry(entries) if len(entries) > 1 else entries[0]


def search_policy(brief: Brief, candidate: Candidate, folder: Folder, advance: Callable[[float], None]) -> Search:
    """Try rungs until the answer and the ends of its interval are found."""
    tried: dict[int, Entry] = {}
    failures: dict[int, Estimate] = {}
    ladder = brief.question.ladder

    def failures_at(rung: int) -> Estimate:
        if rung not in tried:
            tried[rung] = _test_at(brief, candidate, rung, folder)
            failures[rung] = worst(tried[rung].estimates, brief.metrics)
        if math.isnan(failures[rung].mean) and rung == ladder.start:
            raise InputError("The test had no traffic, so there is nothing to plan for. Raise the rates or --steps.")
        return failures[rung]

    # Where less traffic leaves none at all, nothing fails.
    found = find_rung(lambda rung: float(np.nan_to_num(failures_at(rung).mean)), ladder, brief.goal)
    if found is None or math.isnan(failures[found].high):
        advance(1)
        return Search(tried, failures, found)
    low, high = (find_end(failures_at, failures, ladder, brief.goal, found, side) for side in (-1, 1))
    high = high if brief.problem.settles(brief.folds[0]) else ladder.highest
    # The metric that decides is the worst one just short of the answer.
    deciding = tried.get(found - 1, tried[found]).means
    metric = max(brief.metrics, key=lambda name: float(np.nan_to_num(deciding.get(name, 0.0))))
    tallies = {rung: entry.tallies(metric) for rung, entry in tried.items()}
    slope, at_crossing = local_slope(tallies, found, ladder), log_effects(tallies[found] + tallies.get(found - 1, 0))
    advance(1)
    # Failures that come out higher by some factor push the crossing along the curve's slope.
    effects = None if at_crossing is None or math.isnan(slope) else at_crossing / -slope
    return Search(tried, failures, found, (low, high), effects)


def estimate_at(search: Search, value: Callable[[int], float]) -> Estimate:
    """Some way of stating the answer, with its interval."""
    assert search.rung is not None
    return Estimate(value(search.rung), *(sorted(map(value, search.ends)) if search.ends else [math.nan] * 2))


def estimate_benefit(question: Question, search: Search, reference: Search) -> Estimate:
    """The share of bandwidth saved, or of traffic gained, against another policy; paired by block."""
    assert search.rung is not None
    assert reference.rung is not None
    ratio = question.value(search.rung) / question.value(reference.rung)
    known = search.effects is not None and reference.effects is not None
    half = min(half_width(search.effects, -reference.effects), 20.0) if known else math.nan  # type: ignore[arg-type,operator]
    # Each answer is rounded up to a rung, which can move their ratio by up to one rung.
    half = math.hypot(half, question.ladder.log_ease(search.rung + 1) - question.ladder.log_ease(search.rung))
    mean, *ends = (question.sign * (1 - ratio * math.exp(end)) for end in (0.0, -half, half))
    return Estimate(mean, *sorted(ends))
