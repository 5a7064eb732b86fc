"""The paper's learner in compiled code: it acts and learns in one loop."""

from typing import NamedTuple

import numpy as np

from bandwise.compiled.jit import kernel, part
from bandwise.compiled.references import by_reference
from bandwise.core.arrays import Floats, Records, record_type
from bandwise.learn.descent import TrainState, predict
from bandwise.learn.online import Replay, add_sample, train_on_replay
from bandwise.problems.sharing.engine.slots import (
    finished,
    next_multiple,
    open_slot,
    request_bands,
    serve,
    steady_slots,
    transmit,
)
from bandwise.problems.sharing.engine.state import State
from bandwise.problems.sharing.engine.views import account, rewarded_bands, start_period, view_cell

AGENT = record_type(
    network=np.int64,
    # Equal samples in a row are counted, and go into the replay buffer together.
    repeats=np.int64,
    rewarded=np.int64,
    decided=np.bool_,  # on the present inputs and weights
)


class Agents(NamedTuple):
    """The agents, one for each queue, and their scratch buffers."""

    records: Records  # [agent]
    samples: Floats  # [cell, column]: what its agents saw at their last decision, and room for rewards
    present: Floats  # [feature]
    rates: Floats  # [step, operator]


class Schedule(NamedTuple):
    """How the agents learn."""

    safe: bool
    update_slots: int
    batch: int
    learning_rate: float
    key: int


@kernel
def learn_online(episode: State, agents: Agents, learning: TrainState, memory: Replay, schedule: Schedule) -> None:
    """Simulate a new state to its end."""
    state, nets, replay = by_reference(episode), by_reference(learning), by_reference(memory)
    run, update_slot = state.run[0], schedule.update_slots
    while True:
        open_slot(state)
        if finished(run):
            return
        run.news = False
        if run.period_slots == 1 or run.now % run.period_slots == 0:
            updating = run.now >= update_slot
            for cell in range(len(state.cells)):
                _label_and_observe(state, agents, replay, cell, schedule.safe, updating)
            while run.now >= update_slot:
                update_slot += schedule.update_slots
                for network in range(len(nets.weights)):
                    train_on_replay(nets, replay, network, schedule.batch, schedule.learning_rate, schedule.key)
            _decide(state, agents, nets, schedule.safe)
            start_period(state)
        # Agents see the last slot's transmissions. Once those stop changing, so do their decisions.
        steady = not transmit(state) and run.period_slots == 1
        span = steady_slots(state, update_slot if steady else next_multiple(run.now, run.period_slots))
        account(state, span)
        serve(state, span)


@part
def _label_and_observe(state: State, agents: Agents, replay: Replay, cell: int, safe: bool, updating: bool) -> None:
    """Store the labels of a cell's agents for the periods since their last observation, and observe again."""
    run, count, sample = state.run[0], len(state.operators), agents.samples[cell]
    inputs, changed = len(sample) - count, updating
    view_cell(state, cell, agents.rates, agents.present)
    for feature in range(inputs):
        changed |= sample[feature] != agents.present[feature]
    for index in range(cell * count, (cell + 1) * count):
        agent, queue = agents.records[index], state.queues[index]
        if queue.slots_with_data or not safe:
            rewarded = rewarded_bands(queue, count)
            if rewarded != agent.rewarded:
                _store(replay, agent, sample, inputs)
            agent.rewarded = rewarded
            agent.repeats += run.slots_since_decision // run.period_slots
        if changed:
            _store(replay, agent, sample, inputs)
            agent.decided = False
    for feature in range(inputs if changed else 0):
        sample[feature] = agents.present[feature]


@part
def _store(replay: Replay, agent: Records, sample: Floats, inputs: int) -> None:
    if agent.repeats:
        for band in range(len(sample) - inputs):
            sample[inputs + band] = 2 * (agent.rewarded >> band & 1) - 1
        add_sample(replay, agent.network, sample, agent.repeats)
        agent.repeats = 0


@part
def _decide(state: State, agents: Agents, nets: TrainState, safe: bool) -> None:
    """Use each band whose output is positive. Over a long period, data may come to an agent that has none now."""
    long_periods = state.run[0].period_slots > 1
    for index in range(len(state.queues)):
        agent, queue = agents.records[index], state.queues[index]
        if not agent.decided and (queue.length or long_periods):
            predict(nets, agent.network, agents.samples[queue.cell])
            bands = (safe or long_periods) << queue.operator
            for band in range(len(state.operators)):
                bands |= (nets.units[-1, band] > 0) << band
            request_bands(state, queue.cell, queue.operator, bands)
            agent.decided = True
