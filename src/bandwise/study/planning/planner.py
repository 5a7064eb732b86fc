"""The public function `plan`."""

import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from bandwise.contract.scenario import Planning, Scenario
from bandwise.core.errors import InputError, suggest
from bandwise.core.executor import using_jobs
from bandwise.core.progress import progress
from bandwise.core.workers import side_by_side
from bandwise.evaluate.claiming import claim_folder
from bandwise.evaluate.contest import Candidate
from bandwise.evaluate.folder import Folder
from bandwise.evaluate.goals import Terms, check_goal
from bandwise.problems.loading import ScenarioSource
from bandwise.problems.overrides import Overrides
from bandwise.study.candidates import OWN, PolicySource, find_candidates, listed
from bandwise.study.finishing import write_table
from bandwise.study.planning.answers import Brief, fitted_at_answer, search_policy
from bandwise.study.planning.describing import described
from bandwise.study.planning.patterns import best_pattern, with_pattern
from bandwise.study.planning.questions import LeastBandwidth, LeastFloor, MostTraffic, Question
from bandwise.study.planning.reserving import described_reserve
from bandwise.study.planning.result import Plan, open_plan
from bandwise.study.reporting import ensure_report
from bandwise.study.request import Request, make_request
from bandwise.traffic.folds import folds_of

_LEAST_FOLD_EPISODES = 70
_TARGETS = "targets"


def plan(
    scenario: ScenarioSource = "slicing",
    policies: PolicySource = (),
    *,
    sla_miss: float | None = None,
    of: str | None = None,
    find: Literal["bandwidth", "traffic", "reserve"] | None = None,
    slice: str | None = None,
    patterns: Sequence[str] = (),
    overrides: Overrides = (),
    seed: int = 0,
    episodes: int | None = None,
    steps: int | None = None,
    jobs: int | None = None,
    out: str | Path | None = None,
) -> Plan:
    """Find the least bandwidth, or the most traffic, at which each policy meets a goal on unseen traffic.

    `sla_miss` is the share of steps that may violate the SLA (0.05) or, in the other problems, of packets or files that
    may be lost. With `of="packets"` it counts slicing's packets. It must hold for each slice or operator. With
    `of="targets"`, each slice may lose what its own target allows. `find` is "bandwidth" by default where the problem
    has one to vary. With a `slice`, "traffic" is the most that this slice can have, and "reserve" the least floor that
    it needs. Of several TDD `patterns`, the best for the first policy is taken. `policies` are the scenario's learners
    and every baseline by default. A scenario's `[plan]` table can change these defaults. The other arguments are those
    of `run`.
    """
    check_goal(sla_miss, "--sla-miss")
    request = make_request("plan", scenario, overrides, seed, episodes, steps)
    asked, problem, question = request.scenario.plan or Planning(), request.problem, _question(request, find, slice)
    of = of or (asked.of if sla_miss is None or asked.of != _TARGETS else "packets")
    if of == _TARGETS and sla_miss:
        raise InputError("With --of targets each slice has its own goal. Leave --sla-miss out, or give --of packets.")
    goal, named = sla_miss or asked.goal, listed(policies) or list(asked.policies)
    patterns = list(dict.fromkeys(map(str, listed(patterns) or asked.patterns)))
    if patterns and not problem.spectrum:
        raise InputError(f"{problem.name} has no TDD pattern to choose. Leave --pattern out.")
    for each in patterns:
        with_pattern(request, each)  # so that a wrong one is named before any work
    usual = problem.with_rivals(request.scenario, request.scenario.training.learners)
    walled, *costed = (
        question.slices.fixed_rules(request.scenario) if isinstance(question, LeastFloor) else ["", *usual]
    )
    candidates = find_candidates(problem, named or costed)
    searching = find_candidates(problem, [walled]) if walled else candidates
    metrics, others, targets = _judged(Terms.of(problem, request.scenario), of, slice if walled else None)

    def brief_of(own: Request) -> Brief:
        varied, counted = _question(own, find, slice), Terms.of(problem, own.scenario).counted(_counted(of))
        folds, scenario_at = _folds(own, candidates), functools.cache(varied.scenario_at)
        least = min(targets.values(), default=goal)
        return Brief(problem, varied, folds, own.seed, least, counted, metrics, scenario_at, targets)

    command = request.command(
        ("--sla-miss", [] if targets else [goal]),
        ("--pattern", patterns),
        ("--of", [of] if of else []),
        ("--find", [find] if find else []),
        ("--slice", [slice] if slice else []),
        ("--policy", [each.typed for each in candidates if named]),
    )
    definition = request.definition(candidates) | {
        "goal": targets or goal,
        **({"patterns": patterns} if patterns else {}),
        "of": metrics[0],
        "find": question.metric,
        "slice": slice,
    }
    with using_jobs(jobs), claim_folder(out, request.stem, command, definition) as folder:
        if not folder.finished:
            pattern, notes = patterns[0] if patterns else None, list[str]()
            if len(patterns) > 1:
                pattern, notes = best_pattern(request, patterns, brief_of, searching[0], folder)
            request = with_pattern(request, pattern) if pattern else request
            request.write_scenario(folder)
            brief = brief_of(request)
            if walled:
                search = search_policy(brief, searching[0], folder.part("wall"), lambda _: None)
                result = described_reserve(brief, request.scenario, search, candidates, others, folder)
            else:
                result = _searched(brief, request.scenario, candidates, folder)
            answer = f"With the pattern {pattern}: " * bool(pattern) + result["answer"]
            folder.finish(result | {"answer": answer, "pattern": pattern, "notes": notes + result["notes"]})
        found = open_plan(folder.path)
        write_table(folder.path / "summary.parquet", found.table())
        ensure_report(folder.path)
        return found


def _counted(of: str | None) -> str | None:
    return "packets" if of == _TARGETS else of


def _judged(terms: Terms, of: str | None, reserving: str | None) -> tuple[list[str], list[str], dict[str, float]]:
    """The metrics that must meet the goal; for a reserve, the other slices'; and any limits of their own."""
    if terms.part and not terms.promises:
        raise InputError(f"No {terms.part} has a target to plan for. Give one a deadline, or a min_rate for its UEs.")
    if reserving and reserving not in terms.promises:
        raise InputError(f"{reserving} has no target, so it needs no reserve. Give it a deadline or a min_rate.")
    stem = terms.metric(_counted(of))
    metrics, own = terms.judged(stem), f"{stem}.{reserving}"
    targets = {f"{stem}.{part}": limits.get(stem, 0) for part, limits in terms.promises.items() if of == _TARGETS}
    if of == _TARGETS and not (targets and all(targets.values())):
        raise InputError("--of targets needs slices whose target is under 1. Give --sla-miss in its place.")
    if reserving:
        return [own], [each for each in metrics[1:] if each != own], {own: targets[own]} if targets else {}
    return list(targets) or metrics, [], targets


def _searched(brief: Brief, scenario: Scenario, candidates: Sequence[Candidate], folder: Folder) -> dict[str, Any]:
    parts = {each.name: folder.part(f"policy{place}") for place, each in enumerate(candidates)}
    with progress("Searching, policy by policy", len(candidates)) as advance:
        found = side_by_side(lambda each: search_policy(brief, each, parts[each.name], advance), candidates)
    searches = dict(zip(parts, found, strict=True))
    fitted = {
        each.name: fitted_at_answer(brief, each, search.point, parts[each.name])
        for each, search in zip(candidates, found, strict=True)
        if search.point is not None
    }
    return described(brief, scenario, searches, fitted)


def _folds(request: Request, candidates: Sequence[Candidate]) -> list[Scenario]:
    """Each third of the measured files held out in turn, unless a policy was fitted elsewhere and may have seen one.

    The folds share the episodes and the training seeds among them.
    """
    scenario = request.scenario
    fitted = any(each.models and (each.method_name, each.method.role) != (OWN, "rule") for each in candidates)
    folds = [scenario] if fitted else folds_of(scenario)
    # A user's policy may need a long episode to get going.
    own = any(each.method_name == OWN for each in candidates)
    steps, seeds = scenario.evaluation.steps if own else request.problem.window_steps(scenario), scenario.training.seeds
    episodes = math.ceil(scenario.evaluation.episodes * scenario.evaluation.steps / steps)
    own_episodes = max(math.ceil(episodes / len(folds)), min(episodes, _LEAST_FOLD_EPISODES))
    update = {
        "evaluation": scenario.evaluation.model_copy(update={"episodes": own_episodes, "steps": steps}),
        "training": scenario.training.model_copy(update={"seeds": math.ceil(seeds / len(folds))}),
    }
    return [fold.model_copy(update=update) for fold in folds]


def _question(request: Request, find: str | None, name: str | None) -> Question:
    spectrum, slices = request.problem.spectrum, request.problem.slices
    if find not in (None, "bandwidth", "traffic", "reserve"):
        raise InputError(f'--find is "{find}". Give bandwidth, traffic or reserve.')
    if name is not None or find == "reserve":
        if not slices:
            raise InputError(
                f"{request.problem.name} has no slices to ask about. Leave out --slice and --find reserve."
            )
        names = slices.names(request.scenario)
        if not name or name not in names:
            raise InputError(
                f'--slice: there is no slice "{name}". {suggest(name, names)}'
                if name
                else f"--find reserve needs --slice with one of: {', '.join(names)}."
            )
        if find not in ("reserve", "traffic"):
            raise InputError("--slice goes with --find reserve or --find traffic. Give one of those.")
        return (
            LeastFloor(slices, request.scenario, name)
            if find == "reserve"
            else MostTraffic(request.problem, request.scenario, name)
        )
    if find == "bandwidth" and not spectrum:
        raise InputError(f"{request.problem.name} has no single bandwidth to search over. Use --find traffic.")
    if spectrum and find != "traffic":
        return LeastBandwidth(spectrum, request.scenario)
    return MostTraffic(request.problem, request.scenario)
