"""Training the paper's four learners, which give every possible split a value of its own."""

import functools
import math

import numpy as np

from bandwise.contract.method import Fitting, Model
from bandwise.core.arrays import Array, Floats, Ints
from bandwise.core.episodes import Episode
from bandwise.core.errors import InputError
from bandwise.core.progress import progress
from bandwise.learn.exploring import Agent, explore
from bandwise.learn.health import require_finite
from bandwise.learn.q_table import QTable
from bandwise.problems.slicing.control.flat import TABLE_EDGES, table_state
from bandwise.problems.slicing.fitting.stamp import stamp
from bandwise.problems.slicing.reports import FAILED, OBSERVED
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.problems.slicing.simulator import SlicingSimulator, observation_scales

MOST_SPLITS = 10_000
_MOST_TABLE_ENTRIES = 10**7
_LANES = 16
_EPISODE_STEPS = 25
_RATE = 0.01
_TABLE_RATE = 0.1
_CURVE_POINTS = 250


def all_splits(scenario: SlicingScenario, learner: str) -> Ints:
    """Every way to give out all the shares: [split, slice]."""
    shares = scenario.shares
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
    """Train one of "q-table", "dqn", "double-dqn" and "dueling-dqn" on the scenario's reward."""
    splits, simulator = all_splits(scenario, learner), SlicingSimulator(scenario, _LANES, _EPISODE_STEPS)
    slices, rate = len(scenario.slices), scenario.training.learning_rate
    train = functools.partial(_train, learner, simulator, splits, fitting)
    arrays: dict[str, Array]
    if learner == "q-table":
        state_of = functools.partial(table_state, slices=slices)
        table = QTable(state_of, (len(TABLE_EDGES) + 1) ** slices, len(splits), rate or _TABLE_RATE)
        curve, arrays = train(table), {"table": table.table.astype(np.float32)}
    else:
        from bandwise.learn.dqn import Dqn

        generator = Episode(fitting.training_seed, "train", 0).generator("dqn")
        kind = {"double": learner != "dqn", "dueling": learner == "dueling-dqn"}
        dqn = Dqn(len(simulator.features), len(splits), **kind, rate=rate or _RATE, generator=generator)
        curve, arrays = train(dqn), dqn.network().to_arrays("q")
    require_finite(next(iter(arrays.values())), learner)
    fields = np.array(OBSERVED[scenario.control.observations])
    return Model(
        arrays | {"splits": splits, "scales": observation_scales(scenario), "fields": fields}, stamp(scenario), curve
    )


def _train(
    learner: str, simulator: SlicingSimulator, splits: Ints, fitting: Fitting, agent: Agent
) -> dict[str, Floats]:
    """Run the learning loop, and return the means of what happened in each stretch of it."""
    scenario = simulator.scenario
    rounds = -(-scenario.training.steps // _LANES)
    stretches = iter(np.arange(rounds) * min(_CURVE_POINTS, rounds) // rounds)
    sums = np.zeros((min(_CURVE_POINTS, rounds), 4 + len(scenario.slices)))
    with progress(f"Training {learner}", rounds) as advance:

        def watch() -> None:
            failed = np.mean([lane.running.report[:, FAILED] for lane in simulator.lanes.values()], axis=0)
            sums[next(stretches)] += [1, *simulator.scores[:, 2::-1].mean(axis=0), *(1 - failed)]
            advance(1)

        explore(agent, simulator, splits, _LANES, scenario.training.steps, fitting.training_seed, watch)
    names = ("reward", "utility", "spectral_efficiency", *(f"qoe.{name}" for name in scenario.slices))
    return {"step": _LANES * np.cumsum(sums[:, 0])} | dict(zip(names, sums[:, 1:].T / sums[:, 0], strict=True))
