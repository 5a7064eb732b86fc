"""From the searches to the figures and sentences of a plan."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bandwise.contract.scenario import Scenario
from bandwise.core.words import counted
from bandwise.evaluate.display import estimate_text, label_of, value_text
from bandwise.evaluate.entries import Entry
from bandwise.evaluate.goals import longer_text, result_under, times_longer
from bandwise.evaluate.parts import hardest_hit, quotas_of
from bandwise.evaluate.statistics import UNKNOWN, Estimate
from bandwise.evaluate.verdict import LEARNED, role_rank
from bandwise.study.planning.answers import Brief, Search, estimate_at, estimate_benefit
from bandwise.study.planning.questions import LeastFloor, MostTraffic, Question
from bandwise.study.planning.result import METRICS


def described(
    brief: Brief, scenario: Scenario, searches: Mapping[str, Search], fitted: Mapping[str, tuple[Entry, dict[str, Any]]]
) -> dict[str, Any]:
    """The plan as JSON values. `fitted` has `fitted_at_answer` for each policy that has an answer."""
    problem, question, goal = brief.problem, brief.question, brief.goal
    roles = {name: next(iter(search.tried.values())).role for name, search in searches.items()}
    points = {name: math.inf if search.point is None else search.point for name, search in searches.items()}
    order = sorted(searches, key=lambda name: (role_rank(roles[name]), points[name], roles[name] != "rule"))
    rules = [name for name in order if roles[name] == "rule" and searches[name].point is not None]
    fixed = problem.spectrum and problem.spectrum.fixed_rule
    rules = [] if isinstance(question, LeastFloor) else rules
    reference = next((name for name in (fixed, *problem.usual_rules, *rules) if name in rules), None)
    policies = {name: _estimates(question, searches[name], searches.get(reference or "")) for name in order}
    label = label_of(problem.metrics, brief.metrics[0].partition(".")[0] if brief.targets else brief.metrics[0])
    curves = {
        name: [
            {"at": question.value(point), **failures.to_json()}
            for point, failures in sorted(searches[name].failures.items(), key=lambda pair: question.value(pair[0]))
        ]
        for name in order
    }
    remarks = {name: _remark(brief, scenario, searches[name]) for name in order}
    best = order[0]
    answer = remarks[best] if searches[best].point is None else _answer(question, searches, order, roles, reference)
    quotas = {name: quotas_of(entry) for name, (entry, _) in fitted.items()}
    limits = {metric: brief.limit(metric) for metric in brief.metrics if "." in metric}
    return {
        "answer": f"{answer} {goal_sentence(brief, scenario)}",
        "quotas": {name: own for name, own in quotas.items() if any(own.values())},
        "fitted": {name: each for name, (_, each) in fitted.items()},
        "slices": {name: _parts(brief, searches[name]) for name in order},
        "policies": {name: {key: each.to_json() for key, each in found.items()} for name, found in policies.items()},
        "curves": curves,
        "notes": _once_each(remarks) + _method_notes(brief) + problem.notes(scenario),
    } | {
        "goal": goal,
        "goal_label": label,
        "metric": question.metric,
        "reference": reference,
        "roles": roles,
        "part": problem.part,
        "hardest_hit": hardest_hit(_at_answer(brief, searches[best]), limits, brief.counted, problem.goal),
    }


def goal_sentence(brief: Brief, scenario: Scenario) -> str:
    """How every answer ends."""
    label, problem = label_of(brief.problem.metrics, brief.metrics[0]), brief.problem
    if brief.targets:
        limits = ", ".join(f"{name.partition('.')[2]} {value_text(each, '%')}" for name, each in brief.targets.items())
        return f"Each {problem.part} may lose what its target allows: {limits}. {problem.premise(scenario)}".strip()
    each_part = f", overall and for each {problem.part}" if brief.metrics[1:] else ""
    return f"The goal for {label} is {value_text(brief.goal, '%')}{each_part}. {problem.premise(scenario)}".strip()


def outline(brief: Brief, scenario: Scenario, search: Search) -> str:
    """A search's answer in a few words, or why it has none."""
    if search.point is None:
        return _remark(brief, scenario, search)
    return f"{value_text(brief.question.value(search.point), METRICS[brief.question.metric].unit)}."


def _once_each(remarks: Mapping[str, str]) -> list[str]:
    """Each remark after the policies that it is about, unless it is about all of several."""
    about = {text: [name for name, own in remarks.items() if own == text] for text in remarks.values() if text}
    return [text if 1 < len(names) == len(remarks) else f"{', '.join(names)}: {text}" for text, names in about.items()]


def _estimates(question: Question, search: Search, reference: Search | None) -> dict[str, Estimate]:
    if search.point is None:
        return {question.metric: UNKNOWN}
    ways = {question.metric: question.value, **question.extras()}
    found = {name: each for name, value in ways.items() if not math.isnan((each := estimate_at(search, value)).mean)}
    if reference and reference is not search:
        found["saving" if question.sign > 0 else "gain"] = estimate_benefit(question, search, reference)
    return found


def _at_answer(brief: Brief, search: Search) -> Entry:
    """A policy's results at its answer or, without one, at the easiest setting."""
    return search.tried[brief.question.grid.highest if search.point is None else search.point]


def _parts(brief: Brief, search: Search) -> dict[str, dict[str, Any]]:
    """Each slice's or operator's result at the answer, and its failures there."""
    estimates, settled = _at_answer(brief, search).estimates, brief.problem.settles(brief.folds[0])
    return {
        metric.partition(".")[2]: {
            "result": result_under(estimates, [(metric, brief.limit(metric))], settled),
            **estimates[metric].to_json(),
        }
        for metric in brief.metrics
        if "." in metric
    }


def _method_notes(brief: Brief) -> list[str]:
    rotated = "Each third of the measured files is held out in turn, and every policy is fitted on the other two."
    size = brief.folds[0].evaluation
    tries = f"Each try is a test of {size.episodes * len(brief.folds):,} episodes of {counted(size.steps, 'step')}."
    return [f"{tries} {rotated}" if len(brief.folds) > 1 else tries]


def _remark(brief: Brief, scenario: Scenario, search: Search) -> str:
    """What a reader must know before trusting one policy's answer."""
    grid, means = brief.question.grid, _at_answer(brief, search).means
    shares = {metric.partition(".")[2]: means[metric] for metric in brief.metrics if "." in metric}
    over = {metric.partition(".")[2]: means[metric] / brief.limit(metric) for metric in brief.metrics if "." in metric}
    if search.point is None:
        easiest, bar = brief.question.scenario_at(scenario, grid.highest), np.nanmax([0, *over.values()])
        causes = [
            f"{part} fails its target in {value_text(share, '%')} of {brief.counted}: {cause}."
            for part, share in shares.items()
            if (over[part] > 1 or over[part] == bar) and (cause := brief.problem.explain(easiest, part, means))
        ]
        return " ".join([brief.question.hopeless, *causes])
    if silent := [part for part, share in shares.items() if math.isnan(share)]:
        return f"{', '.join(silent)} had no traffic in the test, so the answer ignores it. Raise --steps or --episodes."
    if search.ends and (easy := search.failures[max(search.failures)]).high > brief.goal:
        advice = longer_text(times_longer(easy, brief.goal))
        return f"The test is too short to show a clear pass, so the interval is open-ended. That takes {advice}."
    if search.point == grid.lowest:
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
    best, least = order[0], searches[order[0]].point
    assert least is not None
    figure = estimate_text(estimate_at(searches[best], question.value), METRICS[question.metric].unit)
    if isinstance(question, LeastFloor):
        return ""
    if isinstance(question, MostTraffic) and question.name:
        scale, rate = (estimate_at(searches[best], way) for way in (question.value, question.extras()["rate_bps"]))
        admitted = (
            "can be"
            if scale.low >= 1
            else "cannot be"
            if scale.high < 1
            else f"can probably {'' if scale.mean >= 1 else 'not '}be"
        )
        text = f"{question.name} {admitted} admitted as it stands. "
        text += f"{best} carries {figure} its traffic, which is {estimate_text(rate, 'bit/s')}."
    elif question.sign > 0:
        channel = question.extras()["channel_hz"](least)
        text = f"{best} needs {least} PRBs, {figure}" + (
            f", which a {channel / 1e6:g} MHz channel holds." if channel > 0 else "."
        )
    else:
        text = f"{best} carries {figure} the scenario's traffic."
    rival = next((name for name in order if roles[name] == "rule"), None)
    for other in dict.fromkeys((reference, rival)):
        if other and other != best and searches[other].point is not None:
            benefit = estimate_benefit(question, searches[best], searches[other])
            clear = "" if benefit.low > 0 else ", which is no clear difference"
            text += (
                f" That is {estimate_text(benefit, '%')} {'less' if question.sign > 0 else 'more'} than {other}{clear}."
            )
    if roles[best] == "rule" and any(role in LEARNED for role in roles.values()):
        text += " No learner does better than this rule."
    return text
