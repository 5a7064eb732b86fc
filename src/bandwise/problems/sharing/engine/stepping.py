"""The kernel of the stepwise simulator."""

from typing import NamedTuple

import numpy as np

from bandwise.contract.simulator import Step
from bandwise.core.arrays import Bools, Floats, Ints
from bandwise.core.jit import kernel, part
from bandwise.core.references import by_reference
from bandwise.problems.sharing.engine.channel import SYMBOLS_PER_SLOT
from bandwise.problems.sharing.engine.protection import allowed_bands
from bandwise.problems.sharing.engine.slots import (
    finished,
    next_multiple,
    open_slot,
    serve,
    steady_slots,
    transmit,
    want,
)
from bandwise.problems.sharing.engine.state import State
from bandwise.problems.sharing.engine.views import (
    account,
    exchange_reports,
    report_is_due,
    start_period,
    view_cell,
)


class Sight(NamedTuple):
    """What observations are made from, besides the state."""

    rates: Floats  # [lane, step, operator]
    reports: Floats  # [lane, cell, neighbour feature]
    scratch: Ints  # [2, cell]
    heard: Floats  # [cell]


@kernel
def advance(all_lanes: State, lanes: Ints, starting: bool, actions: Bools, sight: Sight, step: Step) -> None:
    """Run `lanes` to their first decision, or apply `actions` and run them to their next.

    Each array of `all_lanes` has a first axis of lanes.
    """
    for lane in lanes:
        episode = State(
            all_lanes.run[lane],
            all_lanes.operators[lane],
            all_lanes.cells[lane],
            all_lanes.queues[lane],
            all_lanes.users[lane],
            all_lanes.arrivals[lane],
            all_lanes.files[lane],
            all_lanes.signals[lane],
            all_lanes.hears[lane],
            all_lanes.neighbours[lane],
            all_lanes.gains[lane],
            all_lanes.shadowing[lane],
            all_lanes.gain_by_metre[lane],
            all_lanes.shifts_m[lane],
            all_lanes.rayleigh[lane],
            all_lanes.widths[lane],
            all_lanes.holders[lane],
            all_lanes.senders[lane],
            all_lanes.power[lane],
            all_lanes.interference[lane],
            all_lanes.active[lane],
            all_lanes.usage[lane],
            all_lanes.overlap[lane],
            all_lanes.delivered_bits[lane],
        )
        state = by_reference(episode)
        run = state.run[0]
        began, oldest_file = run.now, run.oldest_file
        if starting or not finished(run):
            _act(state, actions[lane], starting)
            _run_to_decision(state, starting)
            if report_is_due(run):
                exchange_reports(state, sight.reports[lane], sight.scratch, sight.heard)
            _observe(state, sight.rates[lane], sight.reports[lane], step.observation[lane], step.mask[lane])
        _reward(state, oldest_file, step.reward[lane])
        step.elapsed_slots[lane], step.truncated[lane] = run.now - began, finished(run)


@part
def _act(state: State, actions: Bools, starting: bool) -> None:
    for agent in range(0 if starting else len(state.queues)):
        bands = 0
        for band in range(len(state.operators)):
            bands |= actions[agent, band] << band
        want(state, state.queues[agent].cell, state.queues[agent].operator, bands)


@part
def _run_to_decision(state: State, starting: bool) -> None:
    """Play one decision period, and then any whole periods in which no one has data."""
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
    """Charge each agent for the delay that its files have become sure to suffer, in decision periods.

    A file's least delay is its age plus the time that its remaining bits need on all bands at the peak rate, or
    its deadline if that is sooner. This ends as its true delay, so the charges add up to the total delay, less a
    part that the traffic alone sets. Unlike the count of waiting files, it shows at once what an action did.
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
