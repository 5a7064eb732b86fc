"""The slot loop's parts, which rules, learners and the stepwise simulator all drive the same way:

    open_slot, then until finished: `request_bands`, `transmit`, `serve(steady_slots)`, `open_slot`

Rates are whole bits, and change only when a queue, a transmission or the fading does. So all the slots between two
such events are served at once, with exactly the same result as serving them one by one.
"""

from bandwise.compiled.bits import lowest_one
from bandwise.compiled.jit import part
from bandwise.core.arrays import Ints, Record
from bandwise.problems.sharing.engine.accounts import bring_up_to_date
from bandwise.problems.sharing.engine.channel import serving_cell, update_rate
from bandwise.problems.sharing.engine.far_cells import sample_far_cells
from bandwise.problems.sharing.engine.protection import (
    allowed_bands,
    apply_caps,
    exchange_signals,
    next_signal_slot,
    slots_within_caps,
)
from bandwise.problems.sharing.engine.queues import join, leave, pass_turn, queue_of
from bandwise.problems.sharing.engine.state import NONE, ROUND_ROBIN, TIME_BINS, State
from bandwise.ran.queues import NEVER, first_in_time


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
            bring_up_to_date(state, queue_of(state, files[run.oldest_file].cell, files[run.oldest_file].operator))
            files[run.oldest_file].end_slot = run.now
            leave(state, run.oldest_file)
        run.oldest_file += 1
    if run.now >= (run.fading_interval + 1) * run.coherence_slots:
        run.fading_interval, run.rates_stale = run.now // run.coherence_slots, True
        if run.metres_per_slot:
            _hand_over(state)
    if run.sample_slots and run.now >= run.sample_slot:
        run.sample_slot = next_multiple(run.now, run.sample_slots)
        sample_far_cells(state)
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
    run.changed_count, run.round, moved = 0, run.round + 1, False
    for index in range(len(state.cells)):
        if state.cells[index].changed:
            _assign_groups(state, index)
            state.active[1, run.changed_count] = index
            run.changed_count += 1
            moved |= state.cells[index].moved != 0
    everyone, run.rates_stale = run.rates_stale or (run.changed_count > 0 and not run.sample_slots), False
    for position in range(run.sender_count if everyone else _list_listeners(state)):
        update_rate(state, state.active[0 if everyone else 2, position])
    run.first_end_slot = _first_end(state.ends)
    return moved


@part
def _list_listeners(state: State) -> int:
    """Put the senders that a change may have reached in the last row of `active`, and count them."""
    run, count, operators = state.run[0], 0, len(state.operators)
    for position in range(run.changed_count):
        source = state.active[1, position]
        for place in range(state.listeners.shape[1]):
            cell = state.listeners[source, place]
            if cell == NONE:
                break
            bands = -1 if cell == source else state.cells[source].moved & state.cells[cell].on_air
            for index in range(cell * operators, (cell + 1) * operators if bands else 0):
                queue = state.queues[index]
                if queue.sends & bands and queue.heard_round != run.round and _hears(state, queue, source):
                    queue.heard_round, state.active[2, count] = run.round, index
                    count += 1
    return count


@part
def _hears(state: State, queue: Record, cell: int) -> bool:
    return not state.far_gains[state.files[queue.served].ue, cell]


@part
def _assign_groups(state: State, cell_index: int) -> None:
    """Decide who transmits on each of one cell's groups. Operators that collide each radiate in full."""
    run, cell, count = state.run[0], state.cells[cell_index], len(state.operators)
    cell.changed, cell.moved, cell.on_air = False, 0, -1 if run.always_interfering else 0
    for operator in range(count):
        queue = queue_of(state, cell_index, operator)
        bring_up_to_date(state, queue)
        if queue.sends:
            run.sender_count -= 1
            last = state.active[0, queue.sender_place] = state.active[0, run.sender_count]
            state.queues[last].sender_place = queue.sender_place
        queue.sends = queue.collided = 0
        state.ends[cell_index * count + operator] = NEVER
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
        _assign_band(state, cell_index, band, allowed, requesting)
    for operator in range(count):
        queue = queue_of(state, cell_index, operator)
        queue.heard_for = NONE if cell.moved else queue.heard_for
        if queue.sends:
            queue.sender_place, state.active[0, run.sender_count] = run.sender_count, cell_index * count + operator
            run.sender_count += 1


@part
def _assign_band(state: State, cell_index: int, band: int, allowed: int, requesting: int) -> None:
    """Unless the policy splits bands, all of a band's groups have the same senders."""
    run, cell, holders, owner = state.run[0], state.cells[cell_index], state.holders[cell_index], 1 << band
    end, last = state.operators[band].first_group, state.operators[band].end_group
    on_air, levels, changes = state.senders[cell_index], state.power[cell_index, 0], state.power[cell_index, 1]
    while end < last:
        first, end, subchannels = end, last, state.operators[band].subchannels
        if run.splits_bands:
            end, subchannels = first + 1, int(state.widths[first])
        senders = (holders[first] & allowed or owner) & requesting
        if run.owner_preempts and senders & owner:
            senders = owner
        power = max(_occupy(state, cell_index, band, subchannels, senders), run.always_interfering)
        moved = on_air[first] != senders
        cell.moved |= moved << band
        for group in range(first, end if moved or changes[first] or levels[first] != power else first):
            on_air[group], changes[group], levels[group] = senders, power - levels[group], power


@part
def _occupy(state: State, cell_index: int, band: int, subchannels: int, senders: int) -> int:
    """Allocate some sub-channels to each of its senders, and count them."""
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
    span: int = min(until, expiry, redraw, run.bin_end_slot, run.first_end_slot) - run.now
    if run.sample_slots:
        span = min(span, run.sample_slot - run.now)
    if run.signal_delay_slots:
        span = min(span, next_signal_slot(state) - run.now)
    if run.capped:
        span = min(span, slots_within_caps(state))
    for position in range(run.sender_count if run.scheduler == ROUND_ROBIN else 0):
        if state.queues[state.active[0, position]].length > 1:
            return 1
    return span


@part
def _first_end(ends: Ints) -> int:
    first = ends[0]
    for index in range(len(ends)):
        first = min(first, ends[index])
    return int(first)


@part
def serve(state: State, span: int) -> None:
    """Let `span` steady slots pass, and remove the files that are complete."""
    run = state.run[0]
    run.now += span
    everyone = run.now >= run.bin_end_slot or not run.books_late
    for position in range(run.sender_count if everyone or run.now == run.first_end_slot else 0):
        index = state.active[0, position]
        if everyone or state.ends[index] == run.now:
            _deliver(state, state.queues[index])
    if run.now >= run.bin_end_slot:
        run.time_bin = min(run.now // (run.end_slot // TIME_BINS), TIME_BINS)
        run.bin_end_slot = next_multiple(run.now, run.end_slot // TIME_BINS)


@part
def _deliver(state: State, queue: Record) -> None:
    run = state.run[0]
    bring_up_to_date(state, queue)
    if not state.files[queue.served].left_bits:
        state.files[queue.served].end_slot = run.now
        leave(state, queue.served)
    elif run.scheduler == ROUND_ROBIN and queue.length > 1:
        pass_turn(state.files, queue)
        run.rates_stale = True
