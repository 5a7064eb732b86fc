"""The kernel of the stepwise simulator."""

from typing import NamedTuple

import numpy as np

from bandwise.compiled.jit import kernel, part
from bandwise.compiled.references import by_reference
from bandwise.contract.simulator import Step
from bandwise.core.arrays import Bools, Floats, Ints
from bandwise.problems.sharing.engine.channel import SYMBOLS_PER_SLOT
from bandwise.problems.sharing.engine.protection import allowed_bands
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
from bandwise.problems.sharing.engine.views import (
    account,
    exchange_reports,
    report_is_due,
    start_period,
    view_cell,
)


class ObservationBuffers(NamedTuple):
    """What observations are made from, besides the state."""

    rates: Floats  # [env, step, operator]
    reports: Floats  # [env, cell, neighbour feature]
    cell_lists: Ints  # [2, cell]
    heard: Floats  # [cell]
    dropped: Floats  # [env, operator]: files so far


@kernel
def advance(batch: State, envs: Ints, starting: bool, actions: Bools, buffers: ObservationBuffers, step: Step) -> None:
    """Run `envs` to their first decision, or apply `actions` and run them to their next.

    The first axis of each array in `batch` is the environment.
    """
    for env in envs:
        episode = State(
            batch.run[env],
            batch.operators[env],
            batch.cells[env],
            batch.queues[env],
            batch.ues[env],
            batch.arrivals[env],
            batch.files[env],
            batch.signals[env],
            batch.hears[env],
            batch.neighbours[env],
            batch.listeners[env],
            batch.near[env],
            batch.far_gains[env],
            batch.far_power[env],
            batch.ends[env],
            batch.gains[env],
            batch.shadowing[env],
            batch.gain_by_metre[env],
            batch.shifts_m[env],
            batch.rayleigh[env],
            batch.widths[env],
            batch.holders[env],
            batch.senders[env],
            batch.power[env],
            batch.interference[env],
            batch.active[env],
            batch.usage[env],
            batch.overlap[env],
            batch.delivered_bits[env],
        )
        state = by_reference(episode)
        run = state.run[0]
        began, oldest_file = run.now, run.oldest_file
        if starting or not finished(run):
            _act(state, actions[env], starting)
            _run_to_decision(state, starting)
            if report_is_due(run):
                exchange_reports(state, buffers.reports[env], buffers.cell_lists, buffers.heard)
            _observe(state, buffers.rates[env], buffers.reports[env], step.observation[env], step.mask[env])
        _reward(state, oldest_file, step.reward[env])
        for index in range(oldest_file, run.next_file):
            file = state.files[index]
            buffers.dropped[env, file.operator] += (file.end_slot > began) & (file.left_bits > 0)
        step.elapsed_slots[env], step.truncated[env] = run.now - began, finished(run)


@part
def _act(state: State, actions: Bools, starting: bool) -> None:
    for agent in range(0 if starting else len(state.queues)):
        bands = 0
        for band in range(len(state.operators)):
            bands |= actions[agent, band] << band
        request_bands(state, state.queues[agent].cell, state.queues[agent].operator, bands)


@part
def _run_to_decision(state: State, starting: bool) -> None:
    """Simulate one decision period, and then any whole periods in which no one has data."""
    run = state.run[0]
    until = run.now if starting else next_multiple(run.now, run.period_slots)
    start_period(state)
    while True:
        if run.now < until:
            transmit(state)
            span = steady_slots(state, until)
            account(state, span)
            serve(state, span)
        open_slot(state)
        if finished(run) or run.now == until:
            arrival = state.arrivals[run.next_file].slot
            until = arrival - arrival % run.period_slots
            if finished(run) or run.waiting_files or until == run.now:
                return
            start_period(state)


@part
def _reward(state: State, first_file: int, reward: Floats) -> None:
    """Set each agent's reward to minus the rise in its files' least possible delay, in decision periods.

    A file's least possible delay is its age plus the time that its remaining bits need on all bands at the peak rate,
    capped at its deadline. Its last value is the true delay, so the rewards add up to minus the total delay, plus a
    term that depends only on the traffic. Unlike the count of waiting files, it shows an action's effect at once.
    """
    run, count = state.run[0], len(state.operators)
    slots_per_bit = 1 / (run.subchannels * float(SYMBOLS_PER_SLOT) * run.most_efficiency)
    for agent in range(len(state.queues)):
        reward[agent, 0] = 0
    for index in range(first_file, run.next_file):
        file, arrival = state.files[index], state.arrivals[index]
        age = (file.end_slot or run.now) - arrival.slot
        at_arrival = min(arrival.bits * slots_per_bit, run.deadline_slots)
        charged = np.float32(min(age + file.left_bits * slots_per_bit, run.deadline_slots) - at_arrival)
        reward[file.cell * count + file.operator, 0] -= (charged - file.charged_slots) / run.period_slots
        file.charged_slots = charged
    for agent in range(len(state.queues)):
        for band in range(1, count):
            reward[agent, band] = reward[agent, 0]


@part
def _observe(state: State, rates: Floats, reports: Floats, observation: Floats, mask: Bools) -> None:
    first_report = observation.shape[1] - reports.shape[1]
    for agent in range(len(state.queues)):
        queue = state.queues[agent]
        view_cell(state, queue.cell, rates, observation[agent])
        front = state.cells[queue.cell].front == queue.operator
        observation[agent, first_report - 1] = front
        for feature in range(reports.shape[1]):
            observation[agent, first_report + feature] = reports[queue.cell, feature] if front else 0
        bands = allowed_bands(state, queue.cell, queue.operator)
        for band in range(len(state.operators)):
            mask[agent, band] = bands >> band & 1
