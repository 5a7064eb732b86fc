"""Before a step: carrying the queues over, and drawing the step's packets."""

import math

from bandwise.compiled.jit import part
from bandwise.core.arrays import Floats, Record, Records
from bandwise.ran.queues import NEVER
from bandwise.ran.state import Cell
from bandwise.traffic.arrivals import Law, emit


@part
def open_slice(
    cell: Cell, number: int, law: Law, speeds: Floats, scale: float, sources: Records, old_packets: Records, end: int
) -> int:
    """Set a slice's opening state, writing its queues and coming arrivals to `cell.packets` from `end` on.

    `speeds`, times `scale`, multiply the rate in equal parts of the step. `sources` is [(before, after), UE].
    Its part of the calendar must be empty. Returns the new end or, with nothing harmed, -1 if there is no room.
    """
    gnb, own = cell.gnb[0], cell.slices[number]
    own.carried_over = own.arrived = own.uncovered = own.unreached = own.unreached_exempt = 0
    own.arrived_bits = own.needed_prbs = own.mean_cqi = 0.0
    for index in range(own.first_ue, own.stop_ue):
        fresh = _carry_over(cell, index, old_packets, end)
        if fresh < 0:
            return -1
        ue = cell.opening_ues[index]
        ue.sinr_db = cell.link.mean_sinr_db(cell, ue, index)
        exempt = (ue.sinr_db if own.log_rows or not gnb.coupled else ue.location_db) < own.promised_db
        covered = ue.sinr_db >= own.coverage_db
        ue.row = number + exempt * len(cell.slices)
        own.carried_over += fresh - end
        sources[1, index] = sources[0, index]
        # The packets of a UE out of coverage lie behind the end of its queue.
        end, first = fresh + (not covered), 0
        for piece in range(len(speeds)):
            stop = gnb.slots if piece + 1 == len(speeds) else gnb.slots * (piece + 1) // len(speeds)
            end = emit(sources[1, index], law, speeds[piece] * scale, first, stop - first, cell.packets, end)
            first = stop
            if not 0 <= end < len(cell.packets):
                return -1
        cell.packets[end].slot = NEVER
        ue.arrived = end - fresh - (not covered)
        if own.full_buffer:
            ue.extra_bits = math.inf if covered else 0.0
        if covered:
            _admit(cell, own, ue, fresh, end)
        else:
            cell.packets[fresh].slot = NEVER
            ue.failed = lost = ue.arrived
            own.uncovered += 1
            own.unreached += 0 if exempt else lost
            own.unreached_exempt += lost if exempt else 0
            ue.waiting_slots = gnb.slots * (lost > 0 or own.full_buffer)  # so that it counts as a UE with no throughput
        end += 1
    own.mean_cqi /= max(own.stop_ue - own.first_ue - own.uncovered, 1)
    if own.full_buffer:
        own.needed_prbs = gnb.prbs
    cell.opening_slices[number] = own
    return end


@part
def _carry_over(cell: Cell, index: int, old_packets: Records, end: int) -> int:
    """Copy a UE's state and waiting packets into the new step, whose slots and indices start anew."""
    slots, head = cell.gnb[0].slots, cell.ues[index].head
    cell.opening_ues[index] = cell.ues[index]
    ue, shift = cell.opening_ues[index], end - head
    ue.head = ue.summed_from = ue.summed_to = end
    ue.unsent += shift
    ue.waiting_slots = ue.failed = ue.received_bits = ue.summed_bits = 0
    for place in range(ue.processes):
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
def _admit(cell: Cell, own: Record, ue: Record, start: int, stop: int) -> None:
    """Enter a UE's new packets in the calendar, and add up what they need."""
    word, bit, bits = ue.word, ue.bit, 0.0
    for place in range(start, stop):
        cell.calendar[cell.packets[place].slot, word] |= bit
        bits += cell.packets[place].bits
    mean_cqi, prbs_per_bit = cell.link.expected(cell, ue)
    own.arrived += stop - start
    own.arrived_bits += bits
    own.needed_prbs += own.need_scale * bits * prbs_per_bit / cell.gnb[0].slots
    own.mean_cqi += mean_cqi
