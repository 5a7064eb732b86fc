"""`--find reserve`: the least floor at which a slice meets its goal whatever the others do, and its cost to them."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from bandwise.contract.scenario import Scenario
from bandwise.core.workers import side_by_side
from bandwise.evaluate.contest import Candidate
from bandwise.evaluate.display import estimate_text, value_text
from bandwise.evaluate.folder import Folder
from bandwise.evaluate.goals import worst
from bandwise.evaluate.statistics import Estimate
from bandwise.study.planning.answers import Brief, Search, results_at
from bandwise.study.planning.describing import described, goal_sentence
from bandwise.study.planning.questions import LeastFloor

_CASES = ("others_without", "others_with", "others_flooded")


def described_reserve(
    brief: Brief,
    scenario: Scenario,
    search: Search,
    candidates: Sequence[Candidate],
    others: Sequence[str],
    folder: Folder,
) -> dict[str, Any]:
    """The plan as JSON values. The floor was found behind a wall, so it is the same under every policy."""
    question = brief.question
    assert isinstance(question, LeastFloor)
    name, found = (
        question.name,
        described(brief, scenario, dict.fromkeys((each.name for each in candidates), search), {}),
    )
    first = candidates[0].name
    found |= {"curves": {first: found["curves"][first]}, "roles": {each.name: each.method.role for each in candidates}}
    if search.point is None:
        return found
    share, prbs = question.options[search.point - 1]
    costs = side_by_side(
        lambda place: _costs(brief, question, share, candidates[place], others, folder.part(f"cost{place}")),
        range(len(candidates)),
    )
    for each, cost in zip(candidates, costs, strict=True):
        found["policies"][each.name] |= {case: estimate.to_json() for case, estimate in cost.items()}
    floor = estimate_text(Estimate.from_json(found["policies"][first]["min_share"]), "%")
    answer = f"Reserve {prbs} PRBs for {name}, {floor} of the cell: min_share = {share:g}. "
    answer += "That holds whatever the others send."
    if not math.isnan(costs[0][_CASES[0]].mean):
        without, with_it, flooded = (value_text(costs[0][case].mean, "%") for case in _CASES)
        answer += (
            f" Under {first}, the other slice that fares worst goes from {without} to {with_it}, "
            f"and to {flooded} if {name} floods."
        )
    return found | {"answer": f"{answer} {goal_sentence(brief, scenario)}"}


def _costs(
    brief: Brief, question: LeastFloor, share: float, candidate: Candidate, others: Sequence[str], folder: Folder
) -> dict[str, Estimate]:
    """The worst other slice's failures when this one has no floor, when it has, and when it floods as well."""

    def scenario_at(fold: Scenario, case: int) -> Scenario:
        reserved: Scenario = question.slices.reserving(fold, question.name, share if case else 0.0, flooding=case == 2)
        return reserved

    cases = dataclasses.replace(brief, scenario_at=scenario_at)
    return {
        name: worst(results_at(cases, candidate, min(case, 1), case, folder).estimates, others)
        for case, name in enumerate(_CASES)
    }
