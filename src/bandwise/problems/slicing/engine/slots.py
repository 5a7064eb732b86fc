"""The slot loop: admit, drop, move blocks between slices, schedule, send."""

import math

import numpy as np

from bandwise.compiled.bits import lowest_one
from bandwise.compiled.jit import kernel, part
from bandwise.core.arrays import Record
from bandwise.phy.nr import CQI_EFFICIENCY
from bandwise.problems.slicing.engine.sending import (
    blocks_wanted,
    deliver,
    drop_until,
    is_waiting,
    must_resend,
    reported_cqi,
    send,
    send_bits,
    shannon_bits,
)
from bandwise.problems.slicing.engine.state import BORROWING, POOLED, QUOTAS, Cell
from bandwise.ran.harq import first_held
from bandwise.ran.queues import first_in_time
from bandwise.ran.schedulers import EARLIEST_DEADLINE, ROUND_ROBIN, deal_equally, take_most_urgent

_LOG_EFFICIENCY = np.log(np.concatenate([[1.0], CQI_EFFICIENCY]))
_ONE = np.uint64(1)


@kernel
def play_slots(cell: Cell, sharing: int, first: int, stop: int, stop_at_miss: bool) -> bool:
    """Play the step from its opening state, under a `sharing` rule, for the slices from `first` to before `stop`.

    Returns whether they all met their targets. With `stop_at_miss`, it ends as soon as one cannot.
    """
    radio = cell.radio[0]
    radio.sharing = sharing
    for number in range(first, stop):
        _rewind(cell, number)
    phase = radio.first_slot % radio.pattern_slots
    radio.measured_slot = radio.first_slot - radio.first_slot % radio.report_slots
    for now in range(radio.slots):
        radio.measured_slot += radio.report_slots * (radio.first_slot + now == radio.measured_slot + radio.report_slots)
        downlink = (radio.downlink >> phase) & 1
        phase = phase + 1 if phase + 1 < radio.pattern_slots else 0
        count = 0
        for number in range(first, stop):
            count = _list_waiting(cell, cell.slices[number], now, count)
        if count == 0 or not downlink:
            continue
        _share_prbs(cell, first, stop, now, count)
        for number in range(first, stop):
            own, tally = cell.slices[number], cell.tallies[number]
            if own.stop > own.start and own.usable > 0:
                _schedule(cell, own, now)
            if stop_at_miss and tally.dropped > (1 - own.target) * (own.carried + own.arrived + own.unreached) + 1e-6:
                return False
    met = True
    for number in range(first, stop):
        own, tally = cell.slices[number], cell.tallies[number]
        own.met = tally.timely >= own.target * (tally.served + tally.dropped) - 1e-9
        met &= own.met != 0
    return met


@part
def _rewind(cell: Cell, number: int) -> None:
    own = cell.slices[number]
    own.turn = own.opening_turn
    for row in range(number, len(cell.tallies), len(cell.slices)):
        tally = cell.tallies[row]
        tally.served = tally.timely = tally.served_bits = tally.carried_bits = tally.granted_bits = 0
        tally.used_blocks = tally.delay_slots = tally.sent = tally.errors = 0
        tally.dropped = own.unreached if row == number else own.unreached_exempt
    cell.tallies[number].uncovered = own.uncovered
    for place in range(cell.delays.shape[1]):
        cell.delays[number, place] = 0
    for word in range(own.first_word, own.stop_word):
        cell.backlogged[word] = 0
    for index in range(own.first_user, own.stop_user):
        cell.users[index] = cell.opening_users[index]
        for place in range(cell.users[index].processes):
            cell.processes[index, place] = cell.opening_processes[index, place]
        if is_waiting(cell, cell.users[index], -1):
            cell.backlogged[cell.users[index].word] |= cell.users[index].bit


@part
def _list_waiting(cell: Cell, own: Record, now: int, count: int) -> int:
    """Drop what has expired, admit arrivals, and add the slice's backlogged users to the `count` listed."""
    own.start = turn_entry = count
    turn = own.turn
    for word in range(np.uint64(own.first_word), np.uint64(own.stop_word)):
        base = own.first_user + 64 * (np.int64(word) - own.first_word)
        bits = cell.backlogged[word]
        while bits:
            _expire(cell, base + lowest_one(bits), now, own.deadline_slots)
            bits &= bits - _ONE
        bits = cell.backlogged[word] = cell.backlogged[word] | cell.calendar[np.uint64(now), word]
        while bits:
            index = base + lowest_one(bits)
            cell.waiting[np.uint64(count)] = index
            count += 1
            turn_entry += index < turn
            bits &= bits - _ONE
    own.stop, own.turn_entry = count, turn_entry if turn_entry < count else own.start
    return count


@part
def _expire(cell: Cell, index: int, now: int, deadline_slots: int) -> None:
    user = cell.users[index]
    if cell.packets[user.head].slot <= now - deadline_slots:
        head = first_in_time(cell.packets, user.head, now, deadline_slots)
        if user.unsent < head and user.sent_bits and not cell.radio[0].shannon_bits:
            # RLC discards only a packet of which nothing was sent (TS 38.322, 5.4). It finishes this one, late.
            user.late_bits += cell.packets[user.unsent].bits - user.sent_bits
        drop_until(cell, user, head)
        # Packets that had arrived whole, and only waited for the ones just dropped, go now.
        deliver(cell, user, user.slice, first_held(cell.processes, index, user.processes, user.unsent), now, 0.0)


@part
def _share_prbs(cell: Cell, first: int, stop: int, now: int, count: int) -> None:
    """Set the blocks that each slice may use in this slot."""
    radio = cell.radio[0]
    for number in range(first, stop):
        cell.slices[number].usable = cell.slices[number].blocks
    if radio.sharing == BORROWING:
        borrower, lender = cell.slices[radio.borrower], cell.slices[radio.lender]
        spare = lender.blocks - radio.lender_floor * (lender.stop - lender.start)
        moved = max(min(borrower.stop - borrower.start, spare), 0)
        borrower.usable += moved
        lender.usable -= moved
    elif radio.sharing == QUOTAS:
        _contend(cell, now)
    elif radio.sharing == POOLED:
        # The first slice stands for the pool.
        for number in range(first, stop):
            cell.slices[number].usable = 0
        cell.slices[0].stop, cell.slices[0].usable = count, radio.blocks


@part
def _contend(cell: Cell, now: int) -> None:
    """Each slice gets what it wants up to its minimum, and then an equal part of the rest up to its maximum."""
    free, start, slices = cell.radio[0].blocks, len(cell.users), len(cell.slices)
    for number in range(slices):
        own, wanted = cell.slices[number], 0
        for entry in range(own.start, own.stop):
            wanted += blocks_wanted(cell, cell.waiting[entry], now, own.most - wanted)
        own.usable = min(wanted, own.blocks)
        cell.wants[start + number] = wanted - own.usable
        free -= max(own.usable, own.dedicated)
    deal_equally(cell.wants, cell.grants, start, start + slices, free, start + now % slices)
    for number in range(slices):
        cell.slices[number].usable += cell.grants[start + number]


@part
def _schedule(cell: Cell, own: Record, now: int) -> None:
    """Deal a slice's usable blocks to its waiting users, and let them send."""
    radio = cell.radio[0]
    scheduler = EARLIEST_DEADLINE if radio.sharing == POOLED else own.scheduler
    if scheduler == ROUND_ROBIN and radio.shannon_bits:
        _grant_everything(cell, own, now)
        return
    if scheduler == ROUND_ROBIN:
        for entry in range(own.start, own.stop):
            cell.wants[entry] = blocks_wanted(cell, cell.waiting[entry], now, own.usable)
        last = deal_equally(cell.wants, cell.grants, own.start, own.stop, own.usable, own.turn_entry)
        own.turn = cell.waiting[last] + 1 if last >= 0 else own.turn
    elif own.stop - own.start == 1:
        cell.keys[own.start] = 0.0
    else:
        for entry in range(own.start, own.stop):
            cell.keys[entry] = _urgency(cell, cell.waiting[entry], scheduler, now)
    left = own.usable
    for place in range(own.start, own.stop):
        entry = place if scheduler == ROUND_ROBIN else take_most_urgent(cell.keys, own.start, own.stop)
        if entry < 0 or left == 0:
            break
        index = cell.waiting[entry]
        blocks = cell.grants[entry] if scheduler == ROUND_ROBIN else blocks_wanted(cell, index, now, left)
        if blocks:
            send(cell, index, now, blocks)
            left -= blocks


@part
def _urgency(cell: Cell, index: int, scheduler: int, now: int) -> float:
    """The least is served first: repeats, then by deadline or by average over achievable rate."""
    user = cell.users[index]
    if must_resend(cell, index, now):
        return -math.inf
    arrival = cell.packets[user.unsent].slot
    if arrival > now and not user.late_bits:
        return math.inf
    if scheduler == EARLIEST_DEADLINE:
        return float(now if user.late_bits else arrival + cell.slices[user.slice].deadline_slots)
    radio = cell.radio[0]
    if radio.shannon_bits:
        return float(
            user.log_average - math.log(shannon_bits(radio.shannon_bits, user, radio.first_slot + now, 1) + 1e-9)
        )
    return float(user.log_average - _LOG_EFFICIENCY[reported_cqi(cell, user)])


@part
def _grant_everything(cell: Cell, own: Record, now: int) -> None:
    """The paper's round robin: equal whole blocks whatever the need, and the remainder in rotation."""
    count, turn, number = own.stop - own.start, own.turn_entry, cell.users[cell.waiting[own.start]].slice
    each = np.int64(np.uint32(own.usable) // np.uint32(count))
    spare, granted_bits, carried_bits = own.usable - each * count, 0.0, 0.0
    unit_bits, slot = cell.radio[0].shannon_bits, cell.radio[0].first_slot + now
    # All rates first, then all queues: the draws' long chains of arithmetic then overlap instead of stalling.
    for entry in range(np.uint64(own.start), np.uint64(own.stop)):
        place = np.int64(entry) - turn
        blocks = each + (place + count * (place < 0) < spare)
        cell.keys[entry] = shannon_bits(unit_bits, cell.users[cell.waiting[entry]], slot, blocks) if blocks else 0.0
    for entry in range(np.uint64(own.start), np.uint64(own.stop)):
        bits = cell.keys[entry]
        granted_bits += bits
        carried_bits += send_bits(cell, cell.users[cell.waiting[entry]], number, now, bits)
    if spare:
        last = turn + spare - 1
        own.turn = cell.waiting[last if last < own.stop else last - count] + 1
    cell.tallies[number].granted_bits += granted_bits
    cell.tallies[number].carried_bits += carried_bits
    cell.tallies[number].used_blocks += own.usable
