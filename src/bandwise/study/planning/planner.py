"""The public function `plan`."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from bandwise.core.errors import InputError
from bandwise.core.progress import progress
from bandwise.core.workers import in_threads, using_jobs
from bandwise.evaluate.display import estimate_text, label_of, value_text
from bandwise.evaluate.folder import claim_folder
from bandwise.evaluate.statistics import UNKNOWN, Estimate
from bandwise.evaluate.verdict import role_rank
from bandwise.problems.loading import Overrides, ScenarioSource
from bandwise.study.candidates import PolicySource, find_candidates
from bandwise.study.planning.answers import Search, estimate_answer, estimate_benefit, search_policy
from bandwise.study.planning.questions import LeastBandwidth, MostTraffic, Question
from bandwise.study.planning.result import METRICS, Plan, open_plan
from bandwise.study.reporting import ensure_report
from bandwise.study.request import Request, make_request
from bandwise.study.running import listed, write_table


def plan(
    scenario: ScenarioSource = "slicing",
    policies: PolicySource = (),
    *,
    sla_miss: float = 0.05,
    find: Literal["bandwidth", "traffic"] | None = None,
    overrides: Overrides = (),
    seed: int = 0,
    episodes: int | None = None,
    steps: int | None = None,
    jobs: int | None = None,
    out: str | Path | None = None,
) -> Plan:
    """Find the least bandwidth, or the most traffic, at which each policy meets a goal on unseen traffic.

    `sla_miss` is the share of steps that may miss the SLA or, in the other problems, of packets or files that may be
    lost. `find` is "bandwidth" by default where the problem has one to vary. `policies` are the scenario's learners
    and every baseline by default. The other arguments are those of `run`.
    """
    if not 0 < sla_miss < 1:
        raise InputError(f"--sla-miss is {sla_miss}. Give a share between 0 and 1, such as 0.05 for 5%.")
    request = make_request("plan", scenario, overrides, seed, episodes, steps)
    problem, question = request.problem, _question(request, find)
    named = listed(policies)
    candidates = find_candidates(
        problem, named or [*request.scenario.training.learners, *problem.baselines(request.scenario)]
    )
    command = request.command(
        ("--sla-miss", [sla_miss]),
        ("--find", [find] if find else []),
        ("--policy", [each.name for each in candidates if named]),
    )
    definition = request.definition(candidates) | {"goal": sla_miss, "find": question.metric}
    with using_jobs(jobs), claim_folder(out, request.stem, command, definition) as folder:
        if not folder.finished:
            with progress("Searching, policy by policy", len(candidates)) as advance:
                searches = in_threads(
                    lambda place: search_policy(
                        request, question, candidates[place], sla_miss, folder.part(f"policy{place}"), advance
                    ),
                    range(len(candidates)),
                )
            request.write_scenario(folder)
            folder.finish(
                _described(request, question, sla_miss, dict(zip((c.name for c in candidates), searches, strict=True)))
            )
        found = open_plan(folder.path)
        write_table(folder.path / "summary.parquet", found.table())
        ensure_report(folder.path)
        return found


def _question(request: Request, find: str | None) -> Question:
    spectrum = request.problem.spectrum
    if find not in (None, "bandwidth", "traffic"):
        raise InputError(f'--find is "{find}". Give bandwidth or traffic.')
    if find == "bandwidth" and not spectrum:
        raise InputError(f"{request.problem.name} has no single bandwidth to search over. Use --find traffic.")
    if spectrum and find != "traffic":
        return LeastBandwidth(spectrum, request.scenario)
    return MostTraffic(request.problem, request.scenario)


def _described(request: Request, question: Question, goal: float, searches: Mapping[str, Search]) -> dict[str, Any]:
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
