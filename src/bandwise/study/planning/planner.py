"""The public function `plan`."""

import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from bandwise.contract.scenario import Scenario
from bandwise.core.errors import InputError
from bandwise.core.executor import using_jobs
from bandwise.core.progress import progress
from bandwise.core.workers import side_by_side
from bandwise.evaluate.claiming import claim_folder
from bandwise.evaluate.contest import Candidate
from bandwise.evaluate.goals import Terms, check_goal
from bandwise.problems.loading import ScenarioSource
from bandwise.problems.overrides import Overrides
from bandwise.study.candidates import OWN, PolicySource, find_candidates, listed
from bandwise.study.finishing import write_table
from bandwise.study.planning.answers import Brief, search_policy
from bandwise.study.planning.describing import described
from bandwise.study.planning.questions import LeastBandwidth, MostTraffic, Question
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
    lost. With `of="packets"` it counts slicing's packets. It must hold for each slice or operator. `find` is
    "bandwidth" by default where the problem has one to vary. `policies` are the scenario's learners and every baseline
    by default. The other arguments are those of `run`.
    """
    check_goal(sla_miss, "--sla-miss")
    request = make_request("plan", scenario, overrides, seed, episodes, steps)
    problem, question = request.problem, _question(request, find)
    named = listed(policies)
    candidates = find_candidates(
        problem, named or [*request.scenario.training.learners, *problem.baselines(request.scenario)]
    )
    terms = Terms.of(problem, request.scenario)
    metrics = terms.judged(terms.metric(of))
    folds, scenario_at = _folds(request, candidates), functools.cache(question.scenario_at)
    brief = Brief(problem, question, folds, request.seed, sla_miss, terms.counted(of), metrics, scenario_at)
    command = request.command(
        ("--sla-miss", [sla_miss]),
        ("--of", [of] if of else []),
        ("--find", [find] if find else []),
        ("--policy", [each.name for each in candidates if named]),
    )
    definition = request.definition(candidates) | {"goal": sla_miss, "of": metrics[0], "find": question.metric}
    with using_jobs(jobs), claim_folder(out, request.stem, command, definition) as folder:
        if not folder.finished:
            with progress("Searching, policy by policy", len(candidates)) as advance:
                searches = side_by_side(
                    lambda place: search_policy(brief, candidates[place], folder.part(f"policy{place}"), advance),
                    range(len(candidates)),
                )
            request.write_scenario(folder)
            by_name = {each.name: search for each, search in zip(candidates, searches, strict=True)}
            folder.finish(described(brief, request.scenario, by_name))
        found = open_plan(folder.path)
        write_table(folder.path / "summary.parquet", found.table())
        ensure_report(folder.path)
        return found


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


def _question(request: Request, find: str | None) -> Question:
    spectrum = request.problem.spectrum
    if find not in (None, "bandwidth", "traffic"):
        raise InputError(f'--find is "{find}". Give bandwidth or traffic.')
    if find == "bandwidth" and not spectrum:
        raise InputError(f"{request.problem.name} has no single bandwidth to search over. Use --find traffic.")
    if spectrum and find != "traffic":
        return LeastBandwidth(spectrum, request.scenario)
    return MostTraffic(request.problem, request.scenario)
