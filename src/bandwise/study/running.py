"""`run` and `compare`: one scenario, several policies, one run folder."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path

from bandwise.core.errors import InputError, suggest
from bandwise.core.executor import awaited, using_jobs
from bandwise.evaluate.claiming import claim_folder
from bandwise.evaluate.comparison import Comparison
from bandwise.evaluate.contest import Candidate, hold_contest
from bandwise.evaluate.stored import open_run
from bandwise.problems.loading import ScenarioSource, load_scenario
from bandwise.problems.overrides import Overrides, parse_overrides
from bandwise.study.candidates import OWN, PolicySource, find_candidates, listed
from bandwise.study.capacity import capacities_of
from bandwise.study.finishing import finish_run, load_libraries
from bandwise.study.reporting import ensure_report
from bandwise.study.request import Request, chosen_learners, make_request, with_rivals


def run(
    scenario: ScenarioSource = "slicing",
    learners: PolicySource = (),
    *,
    overrides: Overrides = (),
    seed: int = 0,
    episodes: int | None = None,
    steps: int | None = None,
    jobs: int | None = None,
    out: str | Path | None = None,
) -> Comparison:
    """Train the learners (by default the scenario's), and compare them with every baseline on unseen traffic.

    `scenario` is a built-in name or a TOML file, and `overrides` sets its keys: `{"cell.bandwidth": "40 MHz"}`.
    `episodes` and `steps` size the evaluation. The results go to `out`, or to a new folder under `runs/`.
    A learner is a built-in one's name, or your own `fit(env, seed)`, which returns a policy.
    """
    request = make_request("run", scenario, overrides, seed, episodes, steps)
    trained = chosen_learners(request, learners)
    command = request.command(("--learner", [each.typed for each in trained if listed(learners)]))
    return _compare(request, with_rivals(request, trained), command, jobs, out)


def compare(
    scenario: ScenarioSource = "slicing",
    policies: PolicySource = (),
    *,
    flood: str | Sequence[str] = (),
    overrides: Overrides = (),
    seed: int = 0,
    episodes: int | None = None,
    steps: int | None = None,
    jobs: int | None = None,
    out: str | Path | None = None,
) -> Comparison:
    """Evaluate policies (by default every baseline) side by side. Rules are tuned, but nothing is trained.

    A policy is a baseline's name, a run folder, "file.py:Name", or your own function, object or Stable-Baselines3
    model; `{"name": policy}` names one. Each slice in `flood` offers ten times its traffic in the test, or FACTOR times
    if it is written "NAME=FACTOR". The other arguments are those of `run`.
    """
    request = make_request("compare", scenario, _flooding(scenario, overrides, listed(flood)), seed, episodes, steps)
    candidates = find_candidates(request.problem, listed(policies) or request.problem.baselines(request.scenario))
    for each in candidates:
        if each.method.role == "learner" and not each.models:
            raise InputError(
                f"{each.name} is a learner, and compare does not train. "
                f"Use `bandwise run --learner {each.name}`"
                + ("." if each.method_name == OWN else ", then give its run folder as the policy.")
            )
    command = request.command(("--policy", [each.typed for each in candidates]))
    return _compare(request, candidates, command, jobs, out)


def _flooding(scenario: ScenarioSource, overrides: Overrides, floods: Sequence[object]) -> Overrides:
    if not floods:
        return overrides
    settings, slices = parse_overrides(overrides), getattr(load_scenario(scenario, overrides), "slices", None)
    for flood in map(str, floods):
        name, _, factor = (flood, "", "10") if flood in (slices or ()) or "=" not in flood else flood.rpartition("=")
        if not slices or name not in slices:
            raise InputError(
                f'--flood: there is no slice "{name}". {suggest(name, slices) if slices else "It is for slicing."}'
            )
        settings |= parse_overrides(
            [f"slices.{json.dumps(name, ensure_ascii=False) if '.' in name else name}.flood={factor}"]
        )
    return settings


def _compare(
    request: Request, candidates: Sequence[Candidate], command: str, jobs: int | None, out: str | Path | None
) -> Comparison:
    definition = request.definition(candidates)
    with using_jobs(jobs) as executor, claim_folder(out, request.stem, command, definition) as folder:
        if folder.finished:
            ensure_report(folder.path)
            return open_run(folder.path)
        loading = executor.submit(load_libraries)
        comparison = hold_contest(
            request.problem, request.scenario, candidates, request.seed, folder, request.kind == "run"
        )
        if request.kind == "run":
            capacities = capacities_of(request.problem, request.scenario, candidates, comparison, request.seed, folder)
            comparison = dataclasses.replace(comparison, capacities=capacities)
        awaited(loading)
        finish_run(request, comparison, folder)
        ensure_report(folder.path)
        return dataclasses.replace(comparison, folder=folder.path)
