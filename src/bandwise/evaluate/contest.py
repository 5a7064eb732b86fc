"""Fitting candidates, then playing them all on the same unseen episodes."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from bandwise.contract.method import Fitting, Method, Model
from bandwise.contract.problem import Problem
from bandwise.contract.scenario import Scenario
from bandwise.contract.slices import Floods
from bandwise.core.episodes import Episode, episodes
from bandwise.core.progress import progress
from bandwise.core.workers import computed, side_by_side
from bandwise.evaluate.comparison import Comparison
from bandwise.evaluate.display import metric_of
from bandwise.evaluate.entries import Entry
from bandwise.evaluate.floods import Harm, harms_under
from bandwise.evaluate.folder import Arrays, Folder
from bandwise.evaluate.goals import Terms
from bandwise.evaluate.samples import Sample, one_at_a_time, shared_sample
from bandwise.evaluate.stored import model_file, model_from_arrays, model_to_arrays, sample_file
from bandwise.evaluate.verdict import LEARNED, ranked


@dataclass(frozen=True)
class Candidate:
    """A policy that is about to be compared."""

    name: str
    """As the user gave it."""
    method_name: str
    method: Method[Any]
    argument: str = ""
    models: Sequence[Model] = ()
    """Already fitted, one for each training seed. Without them, the method is fitted here."""
    identity: str = ""
    """Changes whenever the policy behind the name does, so that a stale checkpoint is never resumed."""
    held_out: Mapping[str, Any] = field(default_factory=dict)
    """The holdout of each trace that stored models were fitted on, by the hash of its file."""
    source: str = ""
    """What the name stands for, where the user gave a policy another name."""

    @property
    def typed(self) -> str:
        """As a command line gives it."""
        return f"{self.name}={self.source}" if self.source else self.name

    def replicas(self, scenario: Scenario) -> int:
        """How many models are played."""
        return len(self.models) or (scenario.training.seeds if self.method.role == "learner" else 1)


def _kept(folder: Folder | None, name: str, compute: Callable[[], Arrays]) -> Arrays:
    return folder.arrays(name, compute) if folder else compute()


class Trial(NamedTuple):
    """Where a contest's models are tested, and the folder that keeps each one's results."""

    scenario: Scenario
    episodes: Sequence[Episode]
    folder: Folder | None = None


def fit_and_test(
    problem: Problem[Any],
    scenario: Scenario,
    candidates: Sequence[Candidate],
    seed: int,
    folder: Folder | None,
    trial: Trial,
) -> list[Entry]:
    """Each candidate's results on the same episodes. A model is tested as soon as it is fitted or found in `folder`."""

    def fit(each: Candidate, replica: int) -> Arrays:
        if each.models:
            return model_to_arrays(each.models[replica])
        with contextlib.nullcontext() if each.method.thread_safe else one_at_a_time:
            return model_to_arrays(computed(each.method.fit, scenario, Fitting(seed, replica, each.argument)))

    def lead(task: tuple[int, int]) -> tuple[Model, Sample]:
        each, replica = candidates[task[0]], task[1]
        model = model_from_arrays(_kept(folder, model_file(*task), lambda: fit(each, replica)))
        fitted(1)

        def test() -> Arrays:
            name, played = each.method.falls_back(trial.scenario, model) or ("", model)
            return shared_sample(
                problem.methods[name] if name else each.method, trial.scenario, played, trial.episodes, tested
            ).to_arrays()

        return model, Sample.from_arrays(_kept(trial.folder, sample_file(*task), test))

    problem.check_size(trial.scenario, trial.episodes)
    counts = [each.replicas(scenario) for each in candidates]
    tasks = [(place, replica) for place, count in enumerate(counts) for replica in range(count)]
    label = "Testing on unseen traffic" if trial.episodes[0].split == "test" else "Choosing on tuning traffic"
    with (
        progress("Training and tuning", len(tasks)) as fitted,
        progress(label, len(tasks) * len(trial.episodes)) as tested,
    ):
        results = iter(side_by_side(lead, tasks))
    entries = []
    for each, count in zip(candidates, counts, strict=True):
        its_models, its_samples = map(list, zip(*itertools.islice(results, count), strict=True))
        shares = [name for name in its_samples[0].tallies if metric_of(problem.metrics, name).events]
        bursts = {name: problem.burst(trial.scenario, name) for name in (*shares, *its_samples[0].distributions)}
        described = each.name, each.method_name, each.method.role, each.method.summary, problem.metrics
        entries.append(Entry(*described, its_models, its_samples, bursts))
    return entries


def _failing(problem: Problem[Any], scenario: Scenario, entries: Sequence[Entry]) -> list[str]:
    return [entry.name for entry in entries if entry.role != "bound" and not problem.meets_sla(scenario, entry.means)]


def _chosen_learner(
    problem: Problem[Any], scenario: Scenario, candidates: Sequence[Candidate], seed: int
) -> str | None:
    """Of several models that a user brings, the best on tuning episodes. The best on the test would be in part luck."""
    brought = [each for each in candidates if each.models and each.method.role in LEARNED]
    if len(brought) < 2:
        return None
    tuning = episodes(seed, "tune", -(-scenario.evaluation.episodes // 2))
    entries = fit_and_test(problem, scenario, brought, seed, None, Trial(scenario, tuning))
    return ranked(entries, problem.columns(scenario)[0], _failing(problem, scenario, entries))[0].name


def _harms(
    problem: Problem[Any],
    scenario: Scenario,
    floods: Floods[Any],
    candidates: Sequence[Candidate],
    entries: Sequence[Entry],
    seed: int,
) -> dict[str, list[Harm]]:
    """What each flood does under the first model of each policy that is not a bound."""
    pairs = zip(candidates, entries, strict=True)
    fitted = [dataclasses.replace(each, models=entry.models[:1]) for each, entry in pairs if entry.role != "bound"]
    tests = episodes(seed, "test", floods.calm.evaluation.episodes)
    jobs = [
        (floods.calm, [Candidate("wall", "", floods.wall)]),
        (floods.calm, fitted),
        *((each, fitted) for each in floods.flooded.values()),
    ]
    (wall,), calm, *flooded = side_by_side(
        lambda job: fit_and_test(problem, scenario, job[1], seed, None, Trial(job[0], tests)), jobs
    )
    return {
        each.name: harms_under(floods, wall, each, dict(zip(floods.flooded, own, strict=True)))
        for each, *own in zip(calm, *flooded, strict=True)
    }


def hold_contest(
    problem: Problem[Any],
    scenario: Scenario,
    candidates: Sequence[Candidate],
    seed: int,
    folder: Folder | None = None,
    every_flood: bool = False,
) -> Comparison:
    """Compare the candidates. With a folder, each model and each sample is a checkpoint in it.

    Guarantees are checked under the scenario's own floods or, with `every_flood`, under one by each slice.
    """
    unseen, terms = episodes(seed, "test", scenario.evaluation.episodes), Terms.of(problem, scenario)
    entries = fit_and_test(problem, scenario, candidates, seed, folder, Trial(scenario, unseen, folder))
    entries = [
        dataclasses.replace(
            each, reasons={part: problem.explain(scenario, part, each.means) for part in terms.promises}
        )
        for each in entries
    ]
    notes, chosen = problem.notes(scenario), None
    if any(each.method.role == "rule" for each in candidates):
        chosen = _chosen_learner(problem, scenario, candidates, seed)
    if chosen:
        notes.insert(0, f"The verdict is about {chosen}, which did best on tuning episodes.")
    if (blocks := len(np.unique(entries[0].samples[0].blocks))) < len(unseen):
        wide = f"Intervals count the held-out parts of the measured files ({blocks}), not the episodes."
        notes.insert(0, f"{wide} A sweep that varies holdout=1,2,3 tests on every period.")
    for each, entry in zip(candidates, entries, strict=True):
        if names := [found[0] for model in entry.models if (found := each.method.falls_back(scenario, model))]:
            seeds = f" in {len(names)} of {len(entry.models)} training seeds" * (len(entry.models) > 1)
            notes.append(f"{each.name} did not beat {names[0]} on tuning traffic, so it acts as {names[0]}{seeds}.")
    floods = problem.slices and problem.slices.floods(scenario, every_flood)
    harms = _harms(problem, scenario, floods, candidates, entries, seed) if floods else {}
    failing = _failing(problem, scenario, entries) + [name for name, own in harms.items() if own and own[0].broken]
    columns = problem.columns(scenario)
    return Comparison(scenario.as_table(), entries, columns, failing, notes, terms, chosen, harms=harms)
