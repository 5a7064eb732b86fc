"""One policy's search, and the estimates that come of it."""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass

from bandwise.core.arrays import Floats
from bandwise.evaluate.contest import Candidate, fit_models, hold_contest
from bandwise.evaluate.entries import Entry
from bandwise.evaluate.folder import Folder
from bandwise.evaluate.statistics import Estimate, half_width, log_effects
from bandwise.study.planning.questions import Question
from bandwise.study.planning.search import find_rung, local_slope, rungs_for_a_slope
from bandwise.study.request import Request


@dataclass(frozen=True)
class Search:
    """Where one policy meets the goal."""

    tried: dict[int, Entry]
    rung: int | None
    effects: Floats | None
    """How each training seed and block moves the log ease of the answer; None if failures are too few to tell."""


def search_policy(
    request: Request,
    question: Question,
    candidate: Candidate,
    goal: float,
    folder: Folder,
    advance: Callable[[float], None],
) -> Search:
    """Try rungs until the answer is found. Each fit and each test is a checkpoint."""
    tried: dict[int, Entry] = {}
    metric, ladder = request.problem.goal, question.ladder

    def failures(rung: int) -> float:
        home = question.fitted_at(rung)
        (models,) = fit_models(question.scenario_at(home), [candidate], request.seed, folder.part(f"at{home}"))
        fitted = [dataclasses.replace(candidate, models=models)]
        contest = hold_contest(
            request.problem, question.scenario_at(rung), fitted, request.seed, folder.part(f"at{rung}")
        )
        tried[rung] = contest.entries[0]
        share = tried[rung].estimates[metric].mean
        return 0.0 if math.isnan(share) else share  # with no traffic at all, nothing fails

    found, effects = find_rung(failures, ladder, goal), None
    if found is not None:
        for rung in rungs_for_a_slope(tried, found, ladder):
            failures(rung)
        tallies = {rung: entry.tallies(metric) for rung, entry in tried.items()}
        slope = local_slope(tallies, found, ladder)
        at_crossing = log_effects(tallies[found] + tallies.get(found - 1, 0))
        # Failures that come out higher by some factor push the crossing along the curve's slope.
        effects = None if at_crossing is None or math.isnan(slope) else at_crossing / -slope
    advance(1)
    return Search(tried, found, effects)


def estimate_answer(question: Question, search: Search) -> Estimate:
    """The answer, with its interval widened to whole rungs."""
    assert search.rung is not None
    if search.effects is None:
        return Estimate(question.value(search.rung), math.nan, math.nan)
    ladder, half = question.ladder, min(half_width(search.effects), 20.0)
    # The crossing lies somewhere between the answer and the rung below it.
    below, above = ladder.log_ease(max(search.rung - 1, ladder.lowest)) - half, ladder.log_ease(search.rung) + half
    ends = (question.value(ladder.nearest(end, ladder.lowest, ladder.highest)) for end in (below, above))
    return Estimate(question.value(search.rung), *sorted(ends))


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
