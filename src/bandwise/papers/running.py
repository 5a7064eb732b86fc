"""Running the papers' experiments into one folder."""

import dataclasses
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from bandwise.contract.scenario import Scenario
from bandwise.core.errors import InputError, suggest
from bandwise.core.executor import using_jobs
from bandwise.core.progress import note, progress
from bandwise.core.workers import side_by_side
from bandwise.evaluate.claiming import claim_folder
from bandwise.evaluate.contest import hold_contest
from bandwise.evaluate.folder import Folder
from bandwise.papers.paper import PAPERS, Experiment, find_paper
from bandwise.papers.result import Reproduction, open_reproduction
from bandwise.problems.catalog import find_problem
from bandwise.study.candidates import find_candidates
from bandwise.study.reporting import ensure_report
from bandwise.study.request import make_request

MOST_SEEDS = 100


class Task(NamedTuple):
    """An experiment, ready to run."""

    paper: str
    experiment: Experiment
    scenario: Scenario


def reproduce(
    papers: str | Sequence[str] = (),
    *,
    quick: bool = False,
    seeds: int = 3,
    seed: int = 0,
    jobs: int | None = None,
    out: str | Path | None = None,
) -> Reproduction:
    """Rerun the experiments of "slicing", "urllc" or "sharing" (by default all), and judge each of their claims.

    `quick` uses smaller grids and far less training. Each learner is trained `seeds` times, and more give tighter
    intervals. The results go to `out`, or to a new folder under `runs/`. The same call resumes a stopped one.
    """
    names = _checked_names([papers] if isinstance(papers, str) else papers)
    if not 2 <= seeds <= MOST_SEEDS:
        raise InputError(f"--seeds is {seeds}. Give 2 to {MOST_SEEDS}: a verdict needs an interval over seeds.")
    tasks = [task for name in names for task in tasks_of(name, quick, seeds, seed)]
    chosen = [] if len(names) == len(PAPERS) else names
    words = ["bandwise", "reproduce", *chosen, *["--quick"] * quick, "--seeds", str(seeds), "--seed", str(seed)]
    request = {"kind": "reproduce", "quick": quick, "seed": seed, "seeds": seeds, "experiments": _definitions(tasks)}
    with using_jobs(jobs), claim_folder(out, "-".join(["reproduce", *chosen]), shlex.join(words), request) as folder:
        if not folder.finished:
            folder.finish(_run_all(tasks, seed, folder))
        ensure_report(folder.path)
        return open_reproduction(folder.path)


def _checked_names(papers: Sequence[str]) -> list[str]:
    for name in papers:
        if name not in PAPERS:
            raise InputError(f'"{name}" is not a paper. {suggest(name, PAPERS)}')
    return [name for name in PAPERS if name in papers or not papers]


def tasks_of(name: str, quick: bool, seeds: int, seed: int) -> list[Task]:
    """A paper's experiments, each with its scenario loaded and checked."""
    paper, tasks = find_paper(name), []
    for each in paper.experiments(quick):
        overrides = {**each.overrides, "training.seeds": seeds}
        tasks.append(Task(name, each, make_request("reproduce", paper.scenario, overrides, seed, None, None).scenario))
    return tasks


def _definitions(tasks: Sequence[Task]) -> dict[str, dict[str, Any]]:
    """All that decides the results, so that a checkpoint of another experiment is never resumed."""
    found: dict[str, dict[str, Any]] = {}
    for paper, experiment, scenario in tasks:
        found.setdefault(paper, {})[experiment.key] = dataclasses.asdict(experiment) | {"scenario": scenario.as_table()}
    return found


def _run_all(tasks: Sequence[Task], seed: int, folder: Folder) -> dict[str, dict[str, Any]]:
    """Experiments run side by side, and share the cores between them."""
    note(f"Running {len(tasks)} experiments into {folder.path}. If you stop it, the same command resumes.")

    def run(task: Task) -> dict[str, Any]:
        problem, instrument = find_problem(task.scenario.problem), find_paper(task.paper).instrument
        candidates = [
            dataclasses.replace(each, method=instrument(each.method))
            for each in find_candidates(problem, task.experiment.policies)
        ]
        part = folder.part(task.paper).part(task.experiment.key)
        comparison = hold_contest(problem, task.scenario, candidates, seed, part)
        advance(1)
        return comparison.describe()

    described: dict[str, dict[str, Any]] = {}
    with progress("Experiments", len(tasks)) as advance:
        for task, each in zip(tasks, side_by_side(run, tasks), strict=True):
            described.setdefault(task.paper, {})[task.experiment.key] = each
    return described
