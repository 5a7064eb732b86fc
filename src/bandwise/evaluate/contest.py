"""Fitting candidates, then playing them all on the same unseen episodes."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from bandwise.contract.method import Fitting, Method, Model
from bandwise.contract.problem import Problem
from bandwise.contract.scenario import Scenario
from bandwise.core.episodes import Episode, episodes
from bandwise.core.progress import progress
from bandwise.core.workers import in_threads, side_by_side
from bandwise.evaluate.comparison import Comparison
from bandwise.evaluate.display import metric_of
from bandwise.evaluate.entries import Entry
from bandwise.evaluate.folder import Arrays, Folder
from bandwise.evaluate.goals import Terms
from bandwise.evaluate.samples import Sample, play_sample
from bandwise.evaluate.stored import model_file, model_from_arrays, model_to_arrays, sample_file
from bandwise.evaluate.verdict import LEARNED, ranked

T = TypeVar("T")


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

    def replicas(self, scenario: Scenario) -> int:
        """How many models are played."""
        return len(self.models) or (scenario.training.seeds if self.method.role == "learner" else 1)


def _kept(folder: Folder | None, name: str, compute: Callable[[], Arrays]) -> Arrays:
    return folder.arrays(name, compute) if folder else compute()


def _for_each_model(
    work: Callable[[int, int], T], scenario: Scenario, candidates: Sequence[Candidate]
) -> list[list[T]]:
    """`work` of each candidate's place and each of its training seeds, on all threads."""
    seeds = [range(each.replicas(scenario)) for each in candidates]
    results = iter(in_threads(lambda task: work(*task), [(place, n) for place, own in enumerate(seeds) for n in own]))
    return [[next(results) for _ in own] for own in seeds]


def fit_models(
    scenario: Scenario, candidates: Sequence[Candidate], seed: int, folder: Folder | None = None
) -> list[list[Model]]:
    """Each candidate's models, one for each training seed. With a folder, each is a checkpoint in it."""

    def fit(place: int, replica: int) -> Model:
        each = candidates[place]

        def compute() -> Arrays:
            fitting = Fitting(seed, replica, each.argument)
            return model_to_arrays(each.models[replica] if each.models else each.method.fit(scenario, fitting))

        model = model_from_arrays(_kept(folder, model_file(place, replica), compute))
        advance(1)
        return model

    with progress("Training and tuning", sum(each.replicas(scenario) for each in candidates)) as advance:
        return _for_each_model(fit, scenario, candidates)


def play_models(
    problem: Problem[Any],
    scenario: Scenario,
    candidates: Sequence[Candidate],
    models: Sequence[list[Model]],
    played: Sequence[Episode],
    folder: Folder | None = None,
) -> list[Entry]:
    """Each candidate's results on the same episodes. With a folder, each model's are a checkpoint in it."""

    def play(place: int, replica: int) -> Sample:
        def compute() -> Arrays:
            return play_sample(candidates[place].method, scenario, models[place][replica], played, advance).to_arrays()

        return Sample.from_arrays(_kept(folder, sample_file(place, replica), compute))

    label = "Testing on unseen traffic" if played[0].split == "test" else "Choosing on tuning traffic"
    with progress(label, sum(map(len, models)) * len(played)) as advance:
        samples = _for_each_model(play, scenario, candidates)
    entries = []
    for each, its_models, its_samples in zip(candidates, models, samples, strict=True):
        shares = [name for name in its_samples[0].tallies if metric_of(problem.metrics, name).events]
        bursts = {name: problem.burst(scenario, name) for name in (*shares, *its_samples[0].distributions)}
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
    entries = play_models(problem, scenario, brought, [list(each.models) for each in brought], tuning)
    return ranked(entries, problem.columns(scenario)[0], _failing(problem, scenario, entries))[0].name


def hold_contest(
    problem: Problem[Any],
    scenario: Scenario,
    candidates: Sequence[Candidate],
    seed: int,
    folder: Folder | None = None,
    meanwhile: Callable[[], None] = lambda: None,
) -> Comparison:
    """Compare the candidates. With a folder, each model and each sample is a checkpoint in it.

    `meanwhile` shares the cores with the tests.
    """
    models = fit_models(scenario, candidates, seed, folder)
    unseen, terms = episodes(seed, "test", scenario.evaluation.episodes), Terms.of(problem, scenario)
    entries, _ = side_by_side(lambda: play_models(problem, scenario, candidates, models, unseen, folder), meanwhile)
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
        notes.insert(0, f"{wide} A sweep that varies holdout=1,2,3 tests on every block.")
    failing = _failing(problem, scenario, entries)
    return Comparison(scenario.as_table(), entries, problem.columns(scenario), failing, notes, terms, chosen)
