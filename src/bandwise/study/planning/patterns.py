"""Choosing a TDD pattern before the search proper."""

import dataclasses
import math
from collections.abc import Callable, Sequence

from bandwise.core.workers import side_by_side
from bandwise.evaluate.contest import Candidate
from bandwise.evaluate.folder import Folder
from bandwise.problems.loading import changed
from bandwise.study.planning.answers import Brief, search_policy
from bandwise.study.planning.describing import outline
from bandwise.study.request import Request

_PILOT_SHARE, _LEAST_EPISODES = 1 / 16, 20


def with_pattern(request: Request, pattern: str) -> Request:
    """The same request in a cell with another pattern."""
    return dataclasses.replace(request, scenario=changed(request.scenario, {"cell.pattern": pattern}))


def best_pattern(
    request: Request, patterns: Sequence[str], brief_of: Callable[[Request], Brief], policy: Candidate, folder: Folder
) -> tuple[str, list[str]]:
    """The pattern with the best answer in a short search, and a note on each.

    Those searches have episodes of their own, so that the choice cannot flatter the answer.
    """
    size = request.scenario.evaluation
    episodes = max(math.ceil(size.episodes * _PILOT_SHARE), min(size.episodes, _LEAST_EPISODES))
    short = request.scenario.model_copy(update={"evaluation": size.model_copy(update={"episodes": episodes})})
    pilot = dataclasses.replace(request, scenario=short, seed=request.seed ^ 2**62)

    def tried(place: int) -> tuple[float, float, str, str]:
        own = with_pattern(pilot, patterns[place])
        brief = brief_of(own)
        search = search_policy(brief, policy, folder.part(f"pattern{place}"), lambda _: None)
        note = f"{patterns[place]}, in a short search: {outline(brief, own.scenario, search)}"
        failures = search.failures[brief.question.grid.highest if search.point is None else search.point].mean
        return math.inf if search.point is None else search.point, failures, patterns[place], note

    found = side_by_side(tried, range(len(patterns)))
    return min(found)[2], [note for *_, note in found]
