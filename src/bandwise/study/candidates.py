"""From the policies that a user names to candidates for a contest."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bandwise.contract.problem import Problem
from bandwise.core.errors import InputError, suggest
from bandwise.core.files import sha256_of
from bandwise.evaluate.comparison import Comparison, open_run
from bandwise.evaluate.contest import Candidate
from bandwise.evaluate.entries import Entry
from bandwise.evaluate.folder import MANIFEST

PolicySource = str | Path


def find_candidates(problem: Problem[Any], policies: Sequence[PolicySource]) -> list[Candidate]:
    """One candidate for each distinct policy: a method's name, or a run folder."""
    return [_candidate(problem, name) for name in dict.fromkeys(map(str, policies))]


def _candidate(problem: Problem[Any], name: str) -> Candidate:
    stem, _, argument = name.partition(":")
    if stem in problem.methods:
        if argument and not problem.methods[stem].takes_argument:
            raise InputError(f'"{name}": {stem} takes nothing after a colon. Write "{stem}".')
        return Candidate(name, stem, problem.methods[stem], argument)
    folder, _, choice = (name, "", "") if Path(name).is_dir() else name.rpartition(":")
    if folder and Path(folder).is_dir():
        return _from_run(problem, name, Path(folder), choice)
    raise InputError(f'"{name}" is not a {problem.name} policy or a run folder. {suggest(stem, problem.methods)}')


def _from_run(problem: Problem[Any], name: str, folder: Path, choice: str) -> Candidate:
    run = open_run(folder)
    if run.scenario["problem"] != problem.name:
        raise InputError(f"{folder} is a {run.scenario['problem']} run. Give it a scenario of that problem.")
    entry = run[choice] if choice else only_learner(run)
    if entry.method not in problem.methods:
        raise InputError(f"{folder} does not hold the code of {entry.name}. Name that policy itself.")
    identity = sha256_of(folder / MANIFEST)
    return Candidate(name, entry.method, problem.methods[entry.method], models=entry.models, identity=identity)


def only_learner(run: Comparison) -> Entry:
    """The learner of a run that trained just one."""
    learners = [entry for entry in run.entries if entry.role == "learner"]
    if len(learners) != 1:
        names = ", ".join(entry.name for entry in learners or run.entries)
        raise InputError(f"{run.folder} holds {len(learners)} learners. Write {run.folder}:NAME with one of: {names}.")
    return learners[0]
