"""Training the paper's four learners, which give every possible split a value of its own."""

import functools
import math
from collections.abc import Mapping
from types import SimpleNamespace

import numpy as np

from bandwise.contract.method import Fitting, Model
from bandwise.core.arrays import Array, Floats, Ints
from bandwise.core.checkpoints import Checkpoint
from bandwise.core.episodes import Episode
from bandwise.core.errors import InputError
from bandwise.core.progress import progress
from bandwise.learn.dqn import Dqn
from bandwise.learn.exploring import Agent, explore
from bandwise.learn.health import require_finite
from bandwise.learn.q_table import QTable
from bandwise.problems.slicing.control.flat import TABLE_EDGES, FlatController, table_state
from bandwise.problems.slicing.fitting.stamp import stamp
from bandwise.problems.slicing.fitting.trials import played_cost
from bandwise.problems.slicing.reports import FAILED, OBSERVED
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.problems.slicing.simulator import SlicingSimulator, observation_scales

MOST_SPLITS = 10_000
_MOST_TABLE_ENTRIES = 10**7
_ENVS = 16
_EPISODE_STEPS = 25
_RATE = 0.01
_TABLE_RATE = 0.1
_CURVE_POINTS = 250
_CHECKPOINTS, _TRIED = 40, 8


def all_splits(scenario: SlicingScenario, learner: str) -> Ints:
    """Every way to give out all the shares: [split, slice]."""
    shares = scenario.shares
    if shares.pools:
        raise InputError("The paper's learners divide one direction only. Use demand-model.")
    total, slices = min(shares.total, int(shares.most.sum())), len(shares.parts)
    count = math.comb(total - int(shares.least.sum()) + slices - 1, slices - 1)
    entries = count * (len(TABLE_EDGES) + 1) ** slices if learner == "q-table" else count
    if count > MOST_SPLITS or entries > _MOST_TABLE_ENTRIES:
        raise InputError(
            f"{learner} needs a value for each of the {count:,} ways to split {total} among {slices} slices, "
            "which is too many. Use --learner demand-model, whose cost grows with the slices, not with the splits."
        )
    splits = np.zeros((1, 0), np.int64)
    for number in range(slices):
        sizes = np.arange(shares.least[number], shares.most[number] + 1)
        splits = np.column_stack([np.repeat(splits, len(sizes), axis=0), np.tile(sizes, len(splits))])
        left = total - splits.sum(axis=1)
        splits = splits[(shares.least[number + 1 :].sum() <= left) & (left <= shares.most[number + 1 :].sum())]
    return splits


def fit_flat(learner: str, scenario: SlicingScenario, fitting: Fitting) -> Model:
    """Train one of "q-table", "dqn", "double-dqn" and "dueling-dqn" on the scenario's reward.

    Of several checkpoints late in training, the one that does best on tuning episodes is kept.
    """
    if scenario.cell_count > 1:
        raise InputError(
            f"{learner} learns in one cell. Train it with cells = 1, and give that run folder as a policy."
        )
    splits, simulator = all_splits(scenario, learner), SlicingSimulator(scenario, _ENVS, _EPISODE_STEPS)
    agent = _new_agent(learner, simulator, len(splits), fitting)
    fields = np.array(OBSERVED[scenario.control.observations])
    constants = {"splits": splits, "scales": observation_scales(scenario), "fields": fields}
    rounds = -(-scenario.training.steps // _ENVS)
    saved_rounds = np.linspace(0.4 * rounds, rounds - 1, _CHECKPOINTS).astype(int)
    points = min(_CURVE_POINTS, rounds)
    notes = SimpleNamespace(sums=np.zeros((points, 4 + len(scenario.slices))), saved=[])
    with progress(f"Training {learner}", rounds) as advance:
        for number in explore(
            agent,
            simulator,
            splits,
            _ENVS,
            rounds,
            fitting.training_seed,
            Checkpoint(learner, scenario, fitting),
            notes,
        ):
            failed = np.mean([each.report[:, FAILED] for each in simulator.cells], axis=0)
            notes.sums[number * points // rounds] += [1, *simulator.scores[:, 2::-1].mean(axis=0), *(1 - failed)]
            if number in saved_rounds:
                learned = agent.to_arrays()
                require_finite(next(iter(learned.values())), learner)
                notes.saved.append(learned | constants)
            advance(1)

    def cost(arrays: Mapping[str, Array]) -> float:
        return played_cost(scenario, lambda: FlatController(arrays), fitting.seed, effort=0.2)

    names = ("reward", "utility", "spectral_efficiency", *(f"qoe.{name}" for name in scenario.slices))
    sums = notes.sums
    curve = {"step": _ENVS * np.cumsum(sums[:, 0])} | dict(zip(names, sums[:, 1:].T / sums[:, 0], strict=True))
    return Model(min(_worth_trying(notes.saved, simulator.reports), key=cost), stamp(scenario), curve)


def _worth_trying(checkpoints: list[dict[str, Array]], reports: Floats) -> list[dict[str, Array]]:
    """A few, newest first. Of those that answer `reports` alike, as many do on steady traffic, one stands for all."""
    by_answers: dict[bytes, dict[str, Array]] = {}
    for arrays in reversed(checkpoints):
        by_answers.setdefault(FlatController(arrays).decide(reports).tobytes(), arrays)
    distinct = list(by_answers.values())
    return [distinct[place] for place in np.unique(np.linspace(0, len(distinct) - 1, _TRIED).round().astype(int))]


def _new_agent(learner: str, simulator: SlicingSimulator, splits: int, fitting: Fitting) -> Agent:
    slices, rate = len(simulator.scenario.slices), simulator.scenario.training.learning_rate
    if learner == "q-table":
        state_of = functools.partial(table_state, slices=slices)
        return QTable(state_of, (len(TABLE_EDGES) + 1) ** slices, splits, rate or _TABLE_RATE)
    generator = Episode(fitting.training_seed, "train", 0).generator("dqn")
    kind = {"double": learner != "dqn", "dueling": learner == "dueling-dqn"}
    return Dqn(len(simulator.features), splits, **kind, rate=rate or _RATE, generator=generator)
