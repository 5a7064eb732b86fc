"""From the searches to the figures and sentences of a plan."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from bandwise.evaluate.display import estimate_text, label_of, value_text
from bandwise.evaluate.statistics import UNKNOWN, Estimate
from bandwise.evaluate.verdict import role_rank
from bandwise.study.planning.answers import Search, estimate_answer, estimate_benefit
from bandwise.study.planning.questions import Question
from bandwise.study.planning.result import METRICS
from bandwise.study.request import Request


def described(request: Request, question: Question, goal: float, searches: Mapping[str, Search]) -> dict[str, Any]:
    """The plan as JSON values."""
    failures = request.problem.goal
    roles = {name: next(iter(search.tried.values())).role for name, search in searches.items()}
    rungs = {name: math.inf if search.rung is None else search.rung for name, search in searches.items()}
    order = sorted(searches, key=lambda name: (role_rank(roles[name]), rungs[name]))
    rules = [name for name in order if roles[name] == "rule" and searches[name].rung is not None]
    fixed = request.problem.spectrum and request.problem.spectrum.fixed_rule
    reference = fixed if fixed in rules else next(iter(rules), None)
    policies = {name: _estimates(question, searches[name], searches.get(reference or "")) for name in order}
    label = label_of(request.problem.metrics, failures)
    curves = {
        name: [
            {"at": question.value(rung), **entry.estimates[failures].to_json()}
            for rung, entry in sorted(searches[name].tried.items(), key=lambda pair: question.value(pair[0]))
        ]
        for name in order
    }
    remarks = {name: _remark(question, searches[name], goal, failures) for name in order}
    best = order[0]
    answer = remarks[best] if searches[best].rung is None else _answer(question, searches, order, roles, reference)
    return {
        "answer": f"{answer} The goal for {label} is {value_text(goal, '%')}.",
        "policies": {name: {key: each.to_json() for key, each in found.items()} for name, found in policies.items()},
        "curves": curves,
        "notes": [f"{name}: {text}" for name, text in remarks.items() if text]
        + request.problem.notes(request.scenario),
    } | {"goal": goal, "goal_label": label, "metric": question.metric, "reference": reference, "roles": roles}


def _estimates(question: Question, search: Search, reference: Search | None) -> dict[str, Estimate]:
    if search.rung is None:
        return {question.metric: UNKNOWN}
    answer = estimate_answer(question, search)
    found = {question.metric: answer}
    if question.metric == "bandwidth_hz":
        found["blocks"] = Estimate(*(round(end / question.value(1), 0) for end in answer))
    found |= {name: Estimate(value, value, value) for name, value in question.extras(search.rung).items()}
    if reference and reference is not search:
        found["saving" if question.sign > 0 else "gain"] = estimate_benefit(question, search, reference)
    return found


def _remark(question: Question, search: Search, goal: float, failures: str) -> str:
    """What a reader must know before trusting one policy's answer."""
    entry = search.tried[question.ladder.highest if search.rung is None else search.rung]
    if search.rung is None:
        return question.explain({name: estimate.mean for name, estimate in entry.estimates.items()}, goal)
    if entry.estimates[failures].mean == 0 and entry.estimates[failures].high > goal:
        return "The test is too short to show so small a share. Raise --steps or --episodes."
    if search.rung == question.ladder.lowest:
        return "The goal is met even at the end of the range that is searched."
    return ""


def _answer(
    question: Question,
    searches: Mapping[str, Search],
    order: Sequence[str],
    roles: Mapping[str, str],
    reference: str | None,
) -> str:
    """The best policy's answer, against the reference and against the best rule. On a tie, the rule leads."""
    least = searches[order[0]].rung
    best = next((name for name in order if roles[name] == "rule" and searches[name].rung == least), order[0])
    assert least is not None
    figure = estimate_text(estimate_answer(question, searches[best]), METRICS[question.metric].unit)
    if question.sign > 0:
        channel = question.extras(least).get("channel_hz")
        text = f"{best} needs {least} PRBs, {figure}" + (
            f", which a {channel / 1e6:g} MHz channel holds." if channel else "."
        )
    else:
        text = f"{best} carries {figure} the scenario's traffic."
    rival = next((name for name in order if roles[name] == "rule"), None)
    for other in dict.fromkeys((reference, rival)):
        if other and other != best and searches[other].rung is not None:
            benefit = estimate_benefit(question, searches[best], searches[other])
            clear = "" if benefit.low > 0 else ", which is no clear difference"
            text += (
                f" That is {estimate_text(benefit, '%')} {'less' if question.sign > 0 else 'more'} than {other}{clear}."
            )
    if roles[best] == "rule" and "learner" in roles.values():
        text += " No learner does better than this rule."
    return text
