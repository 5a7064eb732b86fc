"""The slot loop's parts, which rules, learners and the stepwise simulator all drive the same way:

    open_slot, then until finished: `request_bands`, `transmit`, `serve(steady_slots)`, `open_slot`

Rates are whole bits, and change only when a queue, a transmission or the fading does. So all the slots between two
such events are served at once, with exactly the same result as serving them one by one.
"""

import numpy as np

from bandwise.compiled.bits import count_ones, lowest_one
from bandwise.compiled.jit import part
from bandwise.core.arrays import Record
from bandwise.problems.sharing.engine.channel import serving_cell, update_rate
from bandwise.problems.sharing.engine.protection import (
    allowed_bands,
    apply_caps,
    exchange_signals,
    next_signal_slot,
    slots_within_caps,
)
from bandwise.problems.sharing.engine.queues import join, leave, pass_turn, queue_of
from bandwise.problems.sharing.engine.state import NONE, PARTS, ROUND_ROBIN, TIME_BINS, State
from bandwise.ran.queues import first_in_time


@part
def finished(run: Record) -> bool:
    """Whether arrivals have stopped, and every file has been completed or dropped."""
    done: bool = run.now >= run.end_slot and run.waiting_files == 0
    return done


@part
def next_multiple(now: int, period_slots: int) -> int:
    """The first multiple of a period after `now`."""
    return now + 1 if period_slots == 1 else now - now % period_slots + period_slots


@part
def request_bands(state: State, cell: int, operator: int, bands: int) -> None:
    """Have an operator transmit on these bands whenever it has data and is allowed to."""
    queue = queue_of(state, cell, operator)
    if queue.requested != bands:
        queue.requested = bands
        state.cells[cell].changed = True


@part
def open_slot(state: State) -> None:
    """Drop, hand over and admit files, and bring the masks up to date."""
    run, files = state.run[0], state.files
    in_time = first_in_time(state.arrivals, run.oldest_file, run.now, run.deadline_slots)
    while run.oldest_file < in_time or files[run.oldest_file].end_slot:
        if not files[run.oldest_file].end_slot:
            files[run.oldest_file].end_slot = run.now
            leave(state, run.oldest_file)
        run.oldest_file += 1
    if run.now >= (run.fading_interval + 1) * run.coherence_slots:
        run.fading_interval, run.rates_stale = run.now // run.coherence_slots, True
        if run.metres_per_slot:
            _hand_over(state)
    while state.arrivals[run.next_file].slot <= run.now:
        join(state, run.next_file, serving_cell(state, files[run.next_file].ue))
        run.next_file += 1
    if run.protecting:
        exchange_signals(state)
    if run.capped:
        apply_caps(state)


@part
def _hand_over(state: State) -> None:
    for index in range(state.run[0].oldest_file, state.run[0].next_file):
        file = state.files[index]
        if not file.end_slot and serving_cell(state, file.ue) != file.cell:
            leave(state, index)
            join(state, index, state.ues[file.ue].cell)


@part
def transmit(state: State) -> bool:
    """Work out who transmits where, and at what rate. Returns whether that differs from the last slot."""
    run = state.run[0]
    run.moved_count = 0
    for index in range(len(state.cells)):
        if state.cells[index].changed:
            _assign_groups(state, index)
            state.active[1, run.moved_count] = index
            run.moved_count += state.cells[index].moved != 0
    moved: bool = run.moved_count > 0
    if moved:
        run.sender_count = 0
        for index in range(len(state.queues)):
            state.active[0, run.sender_count] = index
            run.sender_count += state.queues[index].sends != 0
    if moved or run.rates_stale:
        for position in range(run.sender_count):
            update_rate(state, state.active[0, position])
        run.rates_stale = False
    return moved


@part
def _assign_groups(state: State, cell_index: int) -> None:
    """Decide who transmits on each of one cell's groups. Operators that collide each radiate in full."""
    run, cell, count = state.run[0], state.cells[cell_index], len(state.operators)
    cell.changed, cell.moved, cell.on_air = False, 0, -1 if run.always_interfering else 0
    for operator in range(count):
        queue = queue_of(state, cell_index, operator)
        queue.sends = queue.collided = 0
    for band in range(count):
        allowed = requesting = 0
        for operator in range(count):
            queue = queue_of(state, cell_index, operator)
            queue.held[band] = 0
            allowed |= (allowed_bands(state, cell_index, operator) >> band & 1) << operator
            requesting |= (queue.requested >> band & 1) << operator
        owner = 1 << band
        # Protection holds only if no owner ever gives up its own band.
        requesting = (requesting | owner * run.protecting) & cell.busy
        for group in range(state.operators[band].first_group, state.operators[band].end_group):
            senders = (state.holders[cell_index, group] & allowed or owner) & requesting
            if run.owner_preempts and senders & owner:
                senders = owner
            power = max(_occupy(state, cell_index, band, int(state.widths[group]), senders), run.always_interfering)
            cell.moved |= (state.senders[cell_index, group] != senders) << band
            state.senders[cell_index, group] = senders
            state.power[cell_index, 1, group] = power - state.power[cell_index, 0, group]
            state.power[cell_index, 0, group] = power
    for operator in range(count if cell.moved else 0):
        queue_of(state, cell_index, operator).heard_for = NONE


@part
def _occupy(state: State, cell_index: int, band: int, subchannels: int, senders: int) -> int:
    """Allocate a group to each of its senders, and count them."""
    collision, count = senders & (senders - 1) != 0, 0
    while senders:
        queue = queue_of(state, cell_index, lowest_one(senders))
        queue.held[band] += subchannels
        queue.collided += subchannels * collision
        queue.sends |= 1 << band
        state.cells[cell_index].on_air |= 1 << band
        senders &= senders - 1
        count += 1
    return count


@part
def steady_slots(state: State, until: int) -> int:
    """How many slots, from 1 to those before `until`, can pass before the next event."""
    run = state.run[0]
    until = min(until, state.arrivals[run.next_file].slot)
    if not run.waiting_files:
        idle: int = min(until, run.end_slot) - run.now
        return idle
    expiry = state.arrivals[run.oldest_file].slot + run.deadline_slots
    redraw = (run.fading_interval + 1) * run.coherence_slots
    span: int = min(until, expiry, redraw, next_multiple(run.now, run.end_slot // TIME_BINS)) - run.now
    if run.signal_delay_slots:
        span = min(span, next_signal_slot(state) - run.now)
    if run.capped:
        span = min(span, slots_within_caps(state))
    for position in range(run.sender_count):
        queue = state.queues[state.active[0, position]]
        left_bits = state.files[queue.served].left_bits
        if run.scheduler == ROUND_ROBIN and queue.length > 1:
            return 1
        if left_bits <= queue.bits_per_slot * (span - 1):
            span = (left_bits - 1) // queue.bits_per_slot + 1
    return span


@part
def serve(state: State, span: int) -> None:
    """Deliver bits for `span` steady slots, keep the ledger, and remove the files that are complete."""
    run, count = state.run[0], len(state.operators)
    time_bin = min(run.now // (run.end_slot // TIME_BINS), TIME_BINS)
    scored = run.first_scored_bin <= time_bin < TIME_BINS
    run.now += span
    for position in range(run.sender_count):
        queue = state.queues[state.active[0, position]]
        if queue.collided:
            _book_collisions(state, queue, time_bin, span)
        for band in range(count):
            used = span * queue.held[band]
            queue.used[band] += used
            state.usage[time_bin, queue.operator, band] += used
            if run.capped and band != queue.operator:
                state.operators[band].lent_this_second += used
                state.operators[queue.operator].borrowed_this_second += used
        file = state.files[queue.served]
        bits = min(file.left_bits, span * queue.bits_per_slot)
        file.left_bits -= bits
        file.scored_bits += bits * scored
        state.delivered_bits[time_bin, queue.operator] += bits
        if not file.left_bits:
            file.end_slot = run.now
            leave(state, queue.served)
        elif run.scheduler == ROUND_ROBIN and queue.length > 1:
            pass_turn(state.files, queue)
            run.rates_stale = True


@part
def _book_collisions(state: State, queue: Record, time_bin: int, span: int) -> None:
    """Of a group on which n operators collide, each has used 1 / n. The rest of what it radiated is overlap."""
    state.usage[time_bin, queue.operator, len(state.operators)] += span * queue.collided
    for band in range(len(state.operators)):
        for group in range(state.operators[band].first_group, state.operators[band].end_group):
            senders = state.senders[queue.cell, group]
            if senders >> queue.operator & 1 and senders & (senders - 1):
                parts = PARTS - PARTS // count_ones(np.uint64(senders))
                state.overlap[time_bin, queue.operator, band] += span * int(state.widths[group]) * parts
