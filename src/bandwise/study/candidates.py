"""From the policies that a user names to candidates for a contest."""

import functools
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from bandwise.contract.method import Method, Model
from bandwise.contract.problem import Problem
from bandwise.contract.scenario import Scenario
from bandwise.core.episodes import Episode
from bandwise.core.errors import InputError, suggest
from bandwise.core.files import sha256_of
from bandwise.core.plugins import fingerprint, run_file
from bandwise.envs.policies import Repaired, is_policy, play_own
from bandwise.evaluate.comparison import Comparison
from bandwise.evaluate.contest import Candidate
from bandwise.evaluate.entries import Entry
from bandwise.evaluate.folder import MANIFEST
from bandwise.evaluate.stored import open_run
from bandwise.problems.overrides import HOLDOUT, traces_in

OWN = "own"
"""The method name of a user's policy. A run folder keeps its results, and never its code."""

PolicySource: TypeAlias = object
"""A method's name, a run folder, "file.py:Name", a policy object, or a mapping from names to policy objects."""


def find_candidates(problem: Problem[Any], policies: Sequence[PolicySource]) -> list[Candidate]:
    """One candidate for each distinct policy."""
    named: dict[str, object] = {}
    for source in policies:
        for name, policy in _by_name(source).items():
            if named.setdefault(name, policy) is not policy:
                raise InputError(f'Two policies are called "{name}". Name them: {{"first": one, "second": other}}.')
    return [_candidate(problem, name) if policy is None else _own(name, policy) for name, policy in named.items()]


def _by_name(source: PolicySource) -> dict[str, object]:
    if isinstance(source, str | Path):
        return {str(source): None}
    if isinstance(source, Mapping):
        return {str(name): policy for name, policy in source.items()}
    inner = _unwrapped(source)
    return {getattr(inner, "__name__", type(inner).__name__): source}


def _unwrapped(policy: object) -> object:
    return policy.policy if isinstance(policy, Repaired) else policy


def _own(name: str, policy: object, identity: str = "") -> Candidate:
    if not is_policy(policy):
        raise InputError(
            f"{name} is not a policy. Give a function of (observation, mask), a class or object with such a method "
            "`act`, or a Stable-Baselines3 model."
        )
    summary = "your own policy" + (", with its infeasible actions repaired" if isinstance(policy, Repaired) else "")
    method: Method[Any] = Method("learner", summary, functools.partial(play_own, name, policy))
    return Candidate(name, OWN, method, models=[Model()], identity=identity or fingerprint(_unwrapped(policy)))


def _from_file(name: str, file: Path, choice: str) -> Candidate:
    module = run_file(file)
    if not hasattr(module, choice):
        known = [each for each, value in vars(module).items() if not each.startswith("_") and is_policy(value)]
        advice = suggest(choice, known) if known else "Define a function or a class in it."
        raise InputError(f'{file} has no "{choice}". Write {file}:NAME. {advice}')
    return _own(name, getattr(module, choice), fingerprint(module))


def identity_of(candidate: Candidate, scenario: Scenario) -> str:
    """A user's policy may read weights from anywhere, so it is also known by what it does on a tuning episode."""
    if candidate.method_name != OWN:
        return candidate.identity
    (outcome,) = candidate.method.play(scenario, Model(), [Episode(0, "tune", 0)])
    return hashlib.sha256(repr((candidate.identity, outcome.tallies)).encode()).hexdigest()


def _candidate(problem: Problem[Any], name: str) -> Candidate:
    stem, _, argument = name.partition(":")
    if stem in problem.methods:
        if argument and not problem.methods[stem].takes_argument:
            raise InputError(f'"{name}": {stem} takes nothing after a colon. Write "{stem}".')
        return Candidate(name, stem, problem.methods[stem], argument)
    folder, _, choice = (name, "", "") if Path(name).is_dir() else name.rpartition(":")
    if folder and Path(folder).is_dir():
        return _from_run(problem, name, Path(folder), choice)
    if folder.endswith(".py") or name.endswith(".py"):
        return _from_file(name, Path(folder), choice) if folder.endswith(".py") else _from_file(name, Path(name), "")
    raise InputError(f'"{name}" is not a {problem.name} policy or a run folder. {suggest(stem, problem.methods)}')


def _from_run(problem: Problem[Any], name: str, folder: Path, choice: str) -> Candidate:
    run = open_run(folder)
    if run.scenario["problem"] != problem.name:
        raise InputError(f"{folder} is a {run.scenario['problem']} run. Give it a scenario of that problem.")
    entry = run[choice] if choice else only_learner(run)
    if entry.method == OWN or entry.method not in problem.methods:
        raise InputError(f"{folder} does not hold the code of {entry.name}. Name that policy itself.")
    identity = sha256_of(folder / MANIFEST)
    method = problem.methods[entry.method]
    return Candidate(name, entry.method, method, models=entry.models, identity=identity, fitted_on=run.scenario)


def require_unseen(candidates: Sequence[Candidate], scenario: Scenario) -> None:
    """Refuse to test a stored policy on blocks of a trace that it was fitted on."""

    def held_out(table: Mapping[str, Any]) -> dict[str, object]:
        traces = traces_in(dict(table))
        return {each["file"]: "interleaved" if each[HOLDOUT] == 3 else each[HOLDOUT] for each in traces}

    tested = held_out(scenario.as_table())
    for each in candidates:
        for file, holdout in held_out(each.fitted_on).items():
            if tested.get(file, holdout) != holdout:
                raise InputError(
                    f"{each.name} was fitted with {HOLDOUT} = {holdout}, so it has seen blocks of {file} that this "
                    f"would test on. Add --set {HOLDOUT}={holdout}, or train the learner anew."
                )


def only_learner(run: Comparison) -> Entry:
    """The learner of a run that trained just one."""
    learners = [entry for entry in run.entries if entry.role == "learner"]
    if len(learners) != 1:
        names = ", ".join(entry.name for entry in learners or run.entries)
        raise InputError(f"{run.folder} holds {len(learners)} learners. Write {run.folder}:NAME with one of: {names}.")
    return learners[0]


def listed(policies: PolicySource) -> list[PolicySource]:
    """One policy given alone is a list of one, not a list of its letters."""
    if isinstance(policies, Iterable) and not (isinstance(policies, str | Mapping) or is_policy(policies)):
        return list(policies)
    return [policies]
