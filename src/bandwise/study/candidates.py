"""From the policies that a user names to candidates for a contest."""

import dataclasses
import functools
import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from bandwise.contract.method import Method, Model, Role
from bandwise.contract.problem import Problem
from bandwise.contract.scenario import Scenario
from bandwise.core.episodes import Episode
from bandwise.core.errors import InputError, suggest
from bandwise.core.files import sha256_of
from bandwise.core.plugins import fingerprint, run_file
from bandwise.envs.learners import Learner, OwnLearner, is_learner, settings_of
from bandwise.envs.policies import Observed, OwnPlay, Repaired, is_policy
from bandwise.envs.registration import register_environments
from bandwise.evaluate.contest import Candidate
from bandwise.evaluate.folder import MANIFEST, read_manifest
from bandwise.evaluate.stored import open_fitted
from bandwise.problems.overrides import HOLDOUT, traces_in
from bandwise.ran.hook import is_scheduler
from bandwise.traffic.folds import holdouts
from bandwise.traffic.holdout import thirds_held_out

OWN = "own"
"""The method name of a user's policy. A run folder keeps its results, and never its code."""
OWN_SCHEDULER = "your scheduler, for all UEs"
"""The summary by which a stored result is known to be a scheduler's."""

type PolicySource = object
"""A method's name, a run folder, "file.py:Name", a policy or a learner of your own, or a mapping from names to any of
those. "NAME=gnb" names one too. In a mapping or a file, a list of objects is one policy's training seeds."""


def find_candidates(problem: Problem[Any], policies: Sequence[PolicySource]) -> list[Candidate]:
    """One candidate for each distinct policy."""
    named: dict[str, object] = {}
    for source in policies:
        for name, policy in _by_name(source).items():
            if (known := named.setdefault(name, policy)) is not policy and not (
                isinstance(known, str) and known == policy
            ):
                raise InputError(f'Two policies are called "{name}". Name them: {{"first": one, "second": other}}.')
    return [
        _named(_candidate(problem, policy), name) if isinstance(policy, str) else _own(problem, name, policy)
        for name, policy in named.items()
    ]


def _by_name(source: PolicySource) -> dict[str, object]:
    if isinstance(source, str | Path):
        renamed = re.fullmatch(r"([^=:/\\]+)=(.+)", text := str(source))
        there = Path(text).exists() or (":" in text and Path(text.rpartition(":")[0]).exists())
        return {renamed[1].strip(): renamed[2].strip()} if renamed and not there else {text: text}
    if isinstance(source, Mapping):
        return {str(name): str(policy) if isinstance(policy, Path) else policy for name, policy in source.items()}
    inner = _unwrapped(source)
    return {getattr(inner, "__name__", type(inner).__name__): source}


def _named(candidate: Candidate, name: str) -> Candidate:
    return candidate if name == candidate.name else dataclasses.replace(candidate, name=name, source=candidate.name)


def _unwrapped(policy: object) -> object:
    if isinstance(policy, Learner | functools.partial):
        return _unwrapped(policy.fit if isinstance(policy, Learner) else policy.func)
    return _unwrapped(policy.policy) if isinstance(policy, Repaired | Observed) else policy


def _own(problem: Problem[Any], name: str, policy: object, identity: str = "") -> Candidate:
    """A user's policy, or a list of them that differ only in their training seed."""
    if is_scheduler(policy):
        scheduling = Method[Any](_role(policy), OWN_SCHEDULER, problem.scheduling(policy), in_the_slot=True)
        return Candidate(name, OWN, scheduling, models=[Model()], identity=identity or fingerprint(policy))
    if is_learner(policy):
        own = OwnLearner(name, policy)
        summary = "your own learner, with its infeasible actions repaired as in training"
        learning = Method[Any]("learner", summary, OwnPlay(name, own.policy_of), own.fit, thread_safe=False)
        return Candidate(name, OWN, learning, identity=identity or settings_of(policy))
    seeds = list(policy) if isinstance(policy, list | tuple) else [policy]
    if not (seeds and all(map(is_policy, seeds))):
        raise InputError(
            f"{name} is not a policy. Give a function of (observation, mask), a class or object with such a method "
            "`act`, a Stable-Baselines3 model, or a learner: a function of (env, seed)."
        )
    summary = "your own policy" + (", with its infeasible actions repaired" if isinstance(seeds[0], Repaired) else "")
    play = OwnPlay(name, functools.partial(_of_seed, seeds))
    method: Method[Any] = Method(_role(_unwrapped(seeds[0])), summary, play, thread_safe=False)
    models = [Model(settings={"seed": number}) for number in range(len(seeds))]
    identity = identity or " ".join(fingerprint(_unwrapped(each)) for each in seeds)
    return Candidate(name, OWN, method, models=models, identity=identity)


def _role(policy: object) -> Role:
    """What a policy says it is. One that does not say is a learner only if it is an agent with `predict`."""
    if (role := getattr(policy, "role", None)) in ("rule", "learner"):
        return "rule" if role == "rule" else "learner"
    return "learner" if hasattr(policy, "predict") else "own"


def _of_seed(seeds: Sequence[object], model: Model) -> object:
    return seeds[model.settings["seed"]]


def _from_file(problem: Problem[Any], name: str, file: Path, choice: str) -> Candidate:
    register_environments()
    module = run_file(file)
    if not hasattr(module, choice):
        known = [each for each, value in vars(module).items() if not each.startswith("_") and is_policy(value)]
        advice = suggest(choice, known) if known else "Define a function or a class in it."
        raise InputError(f'{file} has no "{choice}". Write {file}:NAME. {advice}')
    return _own(problem, name, getattr(module, choice), fingerprint(module))


def identity_of(candidate: Candidate, scenario: Scenario) -> str:
    """A user's policy may read weights from anywhere, so it is also known by what it does on a tuning episode."""
    if candidate.method_name != OWN:
        return candidate.identity
    tallies = [candidate.method.play(scenario, each, [Episode(0, "tune", 0)])[0].tallies for each in candidate.models]
    return hashlib.sha256(repr((candidate.identity, tallies)).encode()).hexdigest()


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
        return _from_file(problem, name, *((Path(folder), choice) if folder.endswith(".py") else (Path(name), "")))
    raise InputError(f'"{name}" is not a {problem.name} policy or a run folder. {suggest(stem, problem.methods)}')


def _from_run(problem: Problem[Any], name: str, folder: Path, choice: str) -> Candidate:
    run, entry = open_fitted(folder, choice)
    if run.scenario["problem"] != problem.name:
        raise InputError(f"{folder} is a {run.scenario['problem']} run. Give it a scenario of that problem.")
    if entry.method == OWN or entry.method not in problem.methods:
        raise InputError(f"{folder} does not hold the code of {entry.name}. Name that policy itself.")
    identity = sha256_of(folder / MANIFEST)
    method = problem.methods[entry.method]
    hashes = read_manifest(folder, finished=False)["request"]["inputs"]
    held_out = {hashes.get(each["file"], ""): each[HOLDOUT] for each in traces_in(dict(run.scenario))}
    return Candidate(name, entry.method, method, models=entry.models, identity=identity, held_out=held_out)


def require_unseen(candidates: Sequence[Candidate], scenario: Scenario) -> None:
    """Refuse to test a stored policy on periods of a trace that it was fitted on. Files are known by their content."""
    for each in candidates:
        for trace in traces_in(scenario.as_table()) if each.held_out else ():
            holdout = each.held_out.get(sha256_of(Path(trace["file"])), trace[HOLDOUT])
            tested, kept = (set(thirds_held_out(one)) or {0} for one in (trace[HOLDOUT], holdout))
            if not tested <= kept:
                raise InputError(
                    f"{each.name} was fitted with {HOLDOUT} = {holdout}, so it has seen periods of {trace['file']} "
                    f"that this would test on. Add --set {HOLDOUT}={''.join(str(holdout).split())}, or train it anew."
                )


def require_one_holdout(candidates: Sequence[Candidate], scenarios: Sequence[Scenario]) -> None:
    """Refuse to test a user's model under several holdouts. It was trained on the test periods of all but one."""
    own = [each.name for each in candidates if each.method_name == OWN and each.models and each.method.role != "rule"]
    if own and len({frozenset(map(thirds_held_out, holdouts(each))) for each in scenarios}) > 1:
        raise InputError(
            f"{own[0]} may have been trained on periods that a sweep over {HOLDOUT} would test on. Give it as a "
            'learner, fit(env, seed), which is trained for each. If it learned nothing, give it role = "rule".'
        )


def listed(policies: PolicySource) -> list[PolicySource]:
    """One policy given alone is a list of one, not a list of its letters."""
    if isinstance(policies, Iterable) and not (
        isinstance(policies, str | Mapping) or is_policy(policies) or is_learner(policies)
    ):
        return list(policies)
    return [policies]
