"""Fitting candidates, then playing them all on the same unseen episodes."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bandwise.contract.method import Fitting, Method, Model
from bandwise.contract.problem import Problem
from bandwise.contract.scenario import Scenario
from bandwise.core.episodes import episodes
from bandwise.core.progress import progress
from bandwise.core.workers import in_threads
from bandwise.evaluate.comparison import Comparison, model_file, model_from_arrays, sample_file
from bandwise.evaluate.entries import Entry
from bandwise.evaluate.folder import Arrays, Folder
from bandwise.evaluate.samples import Sample, play_sample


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

    def replicas(self, scenario: Scenario) -> int:
        """How many models are played."""
        return len(self.models) or (scenario.training.seeds if self.method.role == "learner" else 1)


def hold_contest(
    problem: Problem[Any], scenario: Scenario, candidates: Sequence[Candidate], seed: int, folder: Folder | None = None
) -> Comparison:
    """Compare the candidates. With a folder, each model and each sample is a checkpoint in it."""
    tasks = [(place, replica) for place, each in enumerate(candidates) for replica in range(each.replicas(scenario))]
    test_episodes = episodes(seed, "test", scenario.evaluation.episodes)

    def kept(name: str, compute: Callable[[], Arrays]) -> Arrays:
        return folder.arrays(name, compute) if folder else compute()

    def fit(task: tuple[int, int]) -> Model:
        each, replica = candidates[task[0]], task[1]

        def compute() -> Arrays:
            fitting = Fitting(seed, replica, each.argument)
            return _model_arrays(each.models[replica] if each.models else each.method.fit(scenario, fitting))

        model = model_from_arrays(kept(model_file(*task), compute))
        fitted(1)
        return model

    def play(task: tuple[int, int]) -> Sample:
        def compute() -> Arrays:
            return play_sample(candidates[task[0]].method, scenario, models[task], test_episodes, played).to_arrays()

        return Sample.from_arrays(kept(sample_file(*task), compute))

    with progress("Training and tuning", len(tasks)) as fitted:
        models = dict(zip(tasks, in_threads(fit, tasks), strict=True))
    with progress("Testing on unseen traffic", len(tasks) * len(test_episodes)) as played:
        samples = dict(zip(tasks, in_threads(play, tasks), strict=True))

    entries = []
    for place, each in enumerate(candidates):
        own = [task for task in tasks if task[0] == place]
        described = (each.name, each.method_name, each.method.role, each.method.summary, problem.metrics)
        entries.append(Entry(*described, [models[task] for task in own], [samples[task] for task in own]))
    failing = [
        entry.name
        for entry in entries
        if entry.role != "bound"
        and not problem.meets_sla(scenario, {name: estimate.mean for name, estimate in entry.estimates.items()})
    ]
    return Comparison(scenario.as_table(), entries, problem.columns(scenario), failing, problem.notes(scenario))


def _model_arrays(model: Model) -> Arrays:
    return {
        "settings": np.array(json.dumps(dict(model.settings))),
        **{f"arrays/{name}": np.asarray(array) for name, array in model.arrays.items()},
        **{f"curve/{name}": np.asarray(column) for name, column in model.curve.items()},
    }
