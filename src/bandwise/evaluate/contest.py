"""Fitting candidates, then playing them all on the same unseen episodes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from bandwise.contract.method import Fitting, Method, Model
from bandwise.contract.problem import Problem
from bandwise.contract.scenario import Scenario
from bandwise.core.episodes import episodes
from bandwise.core.progress import progress
from bandwise.core.workers import in_threads, side_by_side
from bandwise.evaluate.comparison import Comparison
from bandwise.evaluate.entries import Entry
from bandwise.evaluate.folder import Arrays, Folder
from bandwise.evaluate.samples import Sample, play_sample
from bandwise.evaluate.stored import model_file, model_from_arrays, model_to_arrays, sample_file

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
    fitted_on: Mapping[str, Any] = field(default_factory=dict)
    """The scenario of the run that the models came from."""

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
    unseen = episodes(seed, "test", scenario.evaluation.episodes)

    def play(place: int, replica: int) -> Sample:
        def compute() -> Arrays:
            return play_sample(candidates[place].method, scenario, models[place][replica], unseen, advance).to_arrays()

        return Sample.from_arrays(_kept(folder, sample_file(place, replica), compute))

    with progress("Testing on unseen traffic", sum(map(len, models)) * len(unseen)) as advance:
        samples, _ = side_by_side(lambda: _for_each_model(play, scenario, candidates), meanwhile)

    entries = [
        Entry(
            each.name, each.method_name, each.method.role, each.method.summary, problem.metrics, its_models, its_samples
        )
        for each, its_models, its_samples in zip(candidates, models, samples, strict=True)
    ]
    failing = [
        entry.name
        for entry in entries
        if entry.role != "bound"
        and not problem.meets_sla(scenario, {name: estimate.mean for name, estimate in entry.estimates.items()})
    ]
    notes = problem.notes(scenario)
    if (blocks := len(np.unique(samples[0][0].blocks))) < len(unseen):
        wide = f"Intervals count the trace's held-out blocks ({blocks}), not the episodes, so they are wide."
        notes.insert(0, f"{wide} A sweep that varies holdout=1,2,3 tests on every block.")
    return Comparison(scenario.as_table(), entries, problem.columns(scenario), failing, notes)
