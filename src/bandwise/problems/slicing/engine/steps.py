"""Between steps: carrying the queues over, drawing the next arrivals, and summing up."""

import math

import numpy as np

from bandwise.compiled.jit import kernel, part
from bandwise.core.arrays import Floats, Ints, Record, Records
from bandwise.phy.link import COVERAGE_DB, cqi_at
from bandwise.phy.nr import CQI_EFFICIENCY
from bandwise.problems.slicing.engine.sending import logged_db, sinr_db_at
from bandwise.problems.slicing.engine.state import Cell
from bandwise.problems.slicing.reports import (
    ARRIVED,
    ARRIVED_BITS,
    BACKLOG_BITS,
    CQI,
    DELAY,
    FAILED,
    GRANTED,
    MISSED,
    NEEDED,
    SERVED,
    THROUGHPUT_BITS,
    USED,
)
from bandwise.ran.queues import NEVER
from bandwise.traffic.arrivals import Law, emit

_CQI_SAMPLES = 4


@kernel
def open_slice(
    cell: Cell, number: int, law: Law, speeds: Floats, scale: float, sources: Records, old_packets: Records, end: int
) -> int:
    """Set a slice's opening state, writing its queues and coming arrivals to `cell.packets` from `end` on.

    `speeds`, times `scale`, multiply the rate in equal parts of the step. `sources` is [(before, after), user].
    Returns the new end or, with nothing harmed, -1 if there is no room.
    """
    radio, own = cell.radio[0], cell.slices[number]
    own.opening_turn, own.carried, own.arrived, own.uncovered = own.turn, 0, 0, 0
    own.unreached = own.unreached_exempt = 0
    own.arrived_bits = own.needed_blocks = own.mean_cqi = 0.0
    for slot in range(radio.slots):
        for word in range(own.first_word, own.stop_word):
            cell.calendar[slot, word] = 0
    for index in range(own.first_user, own.stop_user):
        user = cell.users[index]
        if own.log_rows:
            user.sinr_db = _logged_mean_db(cell, user)
        exempt = user.sinr_db < own.promised_db
        user.row = number + exempt * len(cell.slices)
        fresh = _carry_over(cell, index, old_packets, end)
        if fresh < 0:
            return -1
        own.carried += fresh - end
        sources[1, index] = sources[0, index]
        end, first = fresh, 0
        for piece in range(len(speeds)):
            stop = radio.slots if piece + 1 == len(speeds) else radio.slots * (piece + 1) // len(speeds)
            end, first = (
                emit(sources[1, index], law, speeds[piece] * scale, first, stop - first, cell.packets, end),
                stop,
            )
            if not 0 <= end < len(cell.packets):
                return -1
        if radio.shannon_bits or user.sinr_db >= COVERAGE_DB:
            _book(cell, own, index, fresh, end)
        else:
            own.uncovered += 1
            own.unreached += 0 if exempt else end - fresh
            own.unreached_exempt += end - fresh if exempt else 0
            end = fresh
        cell.packets[end].slot = NEVER
        end += 1
    own.mean_cqi /= max(own.stop_user - own.first_user - own.uncovered, 1)
    return end


@part
def _logged_mean_db(cell: Cell, user: Record) -> float:
    """The mean of a channel log's rows in the coming step."""
    radio, total_db = cell.radio[0], 0.0
    rows = min(math.ceil(cell.slices[user.slice].log_speed * radio.slots - 1e-9), radio.slots)
    for row in range(rows):
        total_db += logged_db(cell, user, radio.first_slot + radio.slots * (2 * row + 1) // (2 * rows))
    return float(total_db / rows)


@part
def _carry_over(cell: Cell, index: int, old_packets: Records, end: int) -> int:
    """Copy a user's state and waiting packets into the new step, whose slots and indices start anew."""
    slots, head = cell.radio[0].slots, cell.users[index].head
    cell.opening_users[index] = cell.users[index]
    user, shift = cell.opening_users[index], end - head
    user.head, user.unsent = end, user.unsent + shift
    for place in range(user.processes):
        cell.opening_processes[index, place] = cell.processes[index, place]
        process = cell.opening_processes[index, place]
        process.first, process.last = max(process.first + shift, end), process.last + shift
        process.due_slot -= slots
    while old_packets[head].slot != NEVER:
        if end >= len(cell.packets):
            return -1
        cell.packets[end].slot, cell.packets[end].bits = old_packets[head].slot - slots, old_packets[head].bits
        head += 1
        end += 1
    return end


@part
def _book(cell: Cell, own: Record, index: int, start: int, stop: int) -> None:
    """Enter a user's new packets in the calendar, and add up what they need."""
    radio, user = cell.radio[0], cell.users[index]
    word, bit, bits = user.word, user.bit, 0.0
    for place in range(np.uint64(start), np.uint64(stop)):
        cell.calendar[np.uint32(cell.packets[place].slot), word] |= bit
        bits += cell.packets[place].bits
    own.arrived += stop - start
    own.arrived_bits += bits
    if radio.shannon_bits:
        own.needed_blocks += bits / (radio.slots * radio.shannon_bits * math.log2(1.0 + user.snr))
        return
    for sample in range(_CQI_SAMPLES):
        cqi = cqi_at(sinr_db_at(cell, user, radio.first_slot + radio.slots * sample // _CQI_SAMPLES))
        own.mean_cqi += cqi / _CQI_SAMPLES
        own.needed_blocks += bits / (_CQI_SAMPLES * radio.slots * radio.elements * CQI_EFFICIENCY[cqi - 1])


@kernel
def close_step(cell: Cell, report: Floats, delays: Ints) -> None:
    """Accept the last play of the step: fill in `report` [slice, field], and add its delays to `delays`."""
    radio = cell.radio[0]
    for number in range(len(cell.slices)):
        own, tally = cell.slices[number], cell.tallies[number]
        backlog_bits = 0.0
        for index in range(own.first_user, own.stop_user):
            packet = cell.users[index].unsent
            backlog_bits += cell.users[index].late_bits - cell.users[index].sent_bits
            while cell.packets[packet].slot != NEVER:
                backlog_bits += cell.packets[packet].bits
                packet += 1
        settled = tally.served + tally.dropped
        report[number, ARRIVED], report[number, ARRIVED_BITS] = own.arrived, own.arrived_bits
        report[number, NEEDED], report[number, CQI] = own.needed_blocks, own.mean_cqi
        report[number, SERVED], report[number, THROUGHPUT_BITS] = tally.served, tally.carried_bits
        report[number, USED], report[number, GRANTED] = tally.used_blocks / radio.slots, own.blocks
        report[number, DELAY] = tally.delay_slots / (tally.served * own.deadline_slots) if tally.served else np.nan
        report[number, FAILED] = 1 - tally.timely / settled if settled else 0.0
        report[number, MISSED], report[number, BACKLOG_BITS] = 1 - own.met, backlog_bits
        for place in range(delays.shape[1]):
            delays[number, place] += cell.delays[number, place]
    radio.first_slot += radio.slots
