"""The public function `plan`."""

import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from bandwise.contract.scenario import Scenario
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
from bandwise.study.planning.questions import LeastBandwidth, LeastFloor, MostTraffic, Question
from bandwise.study.planning.reserving import described_reserve
from bandwise.study.planning.result import Plan, open_plan
from bandwise.study.reporting import ensure_report
from bandwise.study.request import Request, make_request
from bandwise.traffic.folds import folds_of

_LEAST_FOLD_EPISODES = 70


def plan(
    scenario: ScenarioSource = "slicing",
    policies: PolicySource = (),
    *,
    sla_miss: float = 0.05,
    of: str | None = None,
    find: Literal["bandwidth", "traffic", "reserve"] | None = None,
    slice: str | None = None,
    overrides: Overrides = (),
    seed: int = 0,
    episodes: int | None = None,
    steps: int | None = None,
    jobs: int | None = None,
    out: str | Path | None = None,
) -> Plan:
    """Find the least bandwidth, or the most traffic, at which each policy meets a goal on unseen traffic.

    `sla_miss` is the share of steps that may violate the SLA or, in the other problems, of packets or files that may be
    lost. With `of="packets"` it counts slicing's packets. It must hold for each slice or operator. `find` is
    "bandwidth" by default where the problem has one to vary. With a `slice`, "traffic" is the most that this slice can
    have, and "reserve" the least floor that it needs. `policies` are the scenario's learners and every baseline
    by default. The other arguments are those of `run`.
    """
    check_goal(sla_miss, "--sla-miss")
    request = make_request("plan", scenario, overrides, seed, episodes, steps)
    problem, question, named = request.problem, _question(request, find, slice), listed(policies)
    usual = [*request.scenario.training.learners, *problem.baselines(request.scenario)]
    walled, *costed = (
        question.slices.fixed_rules(request.scenario) if isinstance(question, LeastFloor) else ["", *usual]
    )
    candidates = find_candidates(problem, named or costed)
    terms = Terms.of(problem, request.scenario)
    if problem.part and not terms.promises:
        raise InputError(f"No {problem.part} has a target to plan for. Give one a deadline, or a min_rate for its UEs.")
    metrics, others = terms.judged(terms.metric(of)), list[str]()
    if walled:
        if slice not in terms.promises:
            raise InputError(f"{slice} has no target, so it needs no reserve. Give it a deadline or a min_rate.")
        metrics, others = [f"{metrics[0]}.{slice}"], [each for each in metrics[1:] if each != f"{metrics[0]}.{slice}"]
    folds, scenario_at = _folds(request, candidates), functools.cache(question.scenario_at)
    brief = Brief(problem, question, folds, request.seed, sla_miss, terms.counted(of), metrics, scenario_at)
    command = request.command(
        ("--sla-miss", [sla_miss]),
        ("--of", [of] if of else []),
        ("--find", [find] if find else []),
        ("--slice", [slice] if slice else []),
        ("--policy", [each.name for each in candidates if named]),
    )
    definition = request.definition(candidates) | {
        "goal": sla_miss,
        "of": metrics[0],
        "find": question.metric,
        "slice": slice,
    }
    with using_jobs(jobs), claim_folder(out, request.stem, command, definition) as folder:
        if not folder.finished:
            request.write_scenario(folder)
            if walled:
                search = search_policy(
                    brief, find_candidates(problem, [walled])[0], folder.part("wall"), lambda _: None
                )
                folder.finish(described_reserve(brief, request.scenario, search, candidates, others, folder))
            else:
                folder.finish(_searched(brief, request.scenario, candidates, folder))
        found = open_plan(folder.path)
        write_table(folder.path / "summary.parquet", found.table())
        ensure_report(folder.path)
        return found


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
