"""`sweep`: from a grid to jobs, and from their results to one folder."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w

from bandwise.core.errors import InputError
from bandwise.core.executor import using_jobs
from bandwise.core.files import write_atomically
from bandwise.core.plugins import fingerprint
from bandwise.core.progress import note, progress
from bandwise.evaluate.claiming import GIVEN_FILE, claim_folder
from bandwise.evaluate.contest import Candidate
from bandwise.evaluate.folder import MANIFEST, Folder
from bandwise.evaluate.stored import restore_comparison
from bandwise.problems.catalog import own_code
from bandwise.problems.loading import ScenarioSource, given_table
from bandwise.problems.overrides import Overrides, parse_overrides
from bandwise.study.candidates import (
    OWN,
    PolicySource,
    find_candidates,
    identity_of,
    listed,
    require_one_holdout,
    require_unseen,
)
from bandwise.study.cluster import connected
from bandwise.study.finishing import finish_run, write_table
from bandwise.study.request import Request, as_typed, chosen_learners, make_request, with_rivals
from bandwise.study.sweeps.grid import SEED, Vary, parse_grid, point_label, points_of, seed_at
from bandwise.study.sweeps.jobs import Fitted, Job, JobResult, Payload
from bandwise.study.sweeps.page import sweep_page
from bandwise.study.sweeps.pools import on_cluster, on_this_machine
from bandwise.study.sweeps.result import Sweep, run_folder, sweep_in


def sweep(
    scenario: ScenarioSource = "slicing",
    vary: Vary = (),
    *,
    learners: PolicySource = (),
    policies: PolicySource = (),
    overrides: Overrides = (),
    seed: int = 0,
    episodes: int | None = None,
    steps: int | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    out: str | Path | None = None,
) -> Sweep:
    """`run` for every combination in `vary`, such as `{"traffic_scale": [0.5, 1], "seed": range(3)}`.

    With `policies`, each run has only those and the `learners` named. Runs fill this machine's cores, or those of
    the Dask scheduler at `cluster`. One that fails is listed in the result's `failures`; calling again repeats only
    those. The other arguments are those of `run`.
    """
    grid, settings, given = parse_grid(vary), parse_overrides(overrides), listed(policies)
    points = points_of(grid)
    requests, errors = _requests(scenario, settings, points, seed, episodes, steps)
    first = next(iter(requests.values()))
    named = find_candidates(first.problem, given)
    for request in requests.values():
        require_unseen(named, request.scenario)
    require_one_holdout(named, [request.scenario for request in requests.values()])
    trained = chosen_learners(first, learners) if listed(learners) else []
    names = {number: _policy_names(request, trained, named) for number, request in requests.items()}
    definition = _definition(list(requests.values()), [*named, *(each for each in trained if each.identity)])
    definition |= {"seed": seed, "vary": list(grid.items()), "learners": [each.typed for each in trained]}

    with connected(cluster) as client, using_jobs(jobs):
        command = _command(dataclasses.replace(first, seed=seed), settings, grid, trained, named, episodes, steps)
        with claim_folder(out, f"{first.stem}-sweep", command, definition) as folder:
            first.write_scenario(folder)
            write_atomically(folder.path / GIVEN_FILE, tomli_w.dumps(given_table(scenario)))
            todo = [
                Job(number, request.scenario.as_table(), request.seed, names[number])
                for number, request in requests.items()
                if not _is_done(folder.part(run_folder(number)))
            ]
            if len(todo) < len(requests):
                note(f"{len(requests) - len(todo)} of {len(points)} runs are already done.")
            payload, files = _payload(list(requests.values()), [*trained, *named]), list(definition["inputs"])
            with progress("Sweeping", len(todo)) as advance:
                runs = on_cluster(client, todo, payload, files) if client and todo else on_this_machine(todo, payload)
                for done in runs:
                    if done.error is None:
                        _keep(done, requests[done.number], names[done.number], folder)
                    else:
                        errors[done.number] = done.error
                        note(f"The run with {point_label(points[done.number])} failed: {done.error}")
                    advance(1)
            return _finish(folder, grid, seed, errors, resumable=not errors.keys().isdisjoint(requests))


def _requests(
    source: ScenarioSource,
    settings: Mapping[str, object],
    points: Sequence[Mapping[str, Any]],
    seed: int,
    episodes: int | None,
    steps: int | None,
) -> tuple[dict[int, Request], dict[int, str]]:
    """Each point as a `run`, or why it cannot be one. Some corners of a grid may be impossible, but not all."""
    for option, size in (("episodes", episodes), ("steps", steps)):
        if size is not None and f"evaluation.{option}" in points[0]:
            raise InputError(f"--{option} and --vary evaluation.{option} set the same key. Keep one.")
    requests, errors = {}, {}
    for number, point in enumerate(points):
        varied = {key: value for key, value in point.items() if key != SEED}
        try:
            request = make_request("run", source, {**settings, **varied}, seed_at(point, seed), episodes, steps)
            own_code(request.scenario)
            requests[number] = request
        except InputError as error:
            errors[number] = str(error)
    if not requests:
        raise InputError(errors[0])
    for number, reason in errors.items():
        note(f"The run with {point_label(points[number])} is left out: {reason}")
    return requests, errors


def _policy_names(request: Request, trained: Sequence[Candidate], named: Sequence[Candidate]) -> list[str]:
    candidates = [*trained, *named] if named else with_rivals(request, trained or chosen_learners(request, ()))
    return list(dict.fromkeys(each.typed for each in candidates))


def _definition(requests: Sequence[Request], named: Sequence[Candidate]) -> dict[str, Any]:
    """All that decides the results, besides the grid."""
    by_files = {tuple(request.files()): request for request in requests}
    inputs = {name: digest for each in by_files.values() for name, digest in each.definition([])["inputs"].items()}
    code = {name: each for request in requests for name, each in own_code(request.scenario).items()}
    return requests[0].definition([]) | {
        "kind": "sweep",
        "policies": [[each.typed, _identity(each, requests[0])] for each in named],
        "plugins": {name: fingerprint(each) for (_, name), each in code.items()},
        "inputs": inputs,
    }


def _identity(candidate: Candidate, request: Request) -> str:
    try:
        return identity_of(candidate, request.scenario)
    except InputError:  # the first run will fail so too, and the others may not
        return candidate.identity


def _command(
    first: Request,
    settings: Mapping[str, object],
    grid: Mapping[str, list[Any]],
    learners: Sequence[Candidate],
    named: Sequence[Candidate],
    episodes: int | None,
    steps: int | None,
) -> str:
    sizes = {"--episodes": episodes, "--steps": steps, "--seed": first.seed}
    return dataclasses.replace(first, kind="sweep", words=first.words[:1]).command(
        ("--vary", [f"{key}={as_typed(values)[1:-1]}" for key, values in grid.items()]),
        ("--set", [f"{key}={as_typed(value)}" for key, value in settings.items()]),
        ("--learner", [each.typed for each in learners]),
        ("--policy", [each.typed for each in named]),
        *((option, [size]) for option, size in sizes.items() if size is not None),
    )


def _payload(requests: Sequence[Request], named: Sequence[Candidate]) -> Payload:
    fitted = {
        each.typed: Fitted(each.name, each.method_name, each.models, each.method if each.method_name == OWN else None)
        for each in named
        if each.models or each.method_name == OWN
    }
    return Payload(fitted, {name: code for each in requests for name, code in own_code(each.scenario).items()})


def _is_done(part: Folder) -> bool:
    return (part.path / MANIFEST).exists() and part.finished


def _keep(done: JobResult, request: Request, names: Sequence[str], folder: Folder) -> None:
    """Make a job's results a run folder like any other, which can be opened or given as a policy."""
    path, definition = folder.part(run_folder(done.number)).path, request.definition([]) | {"policies": names}
    command = dataclasses.replace(request, kind="sweep").command(
        ("--vary", [f"seed={request.seed}"]), ("--policy", names)
    )
    with claim_folder(path, request.stem, command, definition) as part:
        for name, content in done.files.items():
            write_atomically(part.path / name, content)
        finish_run(request, restore_comparison(part.path, done.described), part)


def _finish(
    folder: Folder, grid: Mapping[str, list[Any]], seed: int, errors: Mapping[int, str], resumable: bool
) -> Sweep:
    """Write the table and the report. With a run that failed but is not impossible, the folder stays unfinished."""
    result = sweep_in(folder.path, grid, seed, errors)
    if not folder.finished:
        write_table(folder.path / "summary.parquet", result.table())
        sweep_page(result).write(folder.path)
        if not resumable:
            folder.finish({"answer": result.answer, "left_out": {str(number): each for number, each in errors.items()}})
    return result
