"""Each UE's RLC queue, which cannot overflow.

Arrivals are drawn ahead into one array, each queue's in time order and ended by a packet that never comes.
A queue is then just an index: it holds the packets from its head that have arrived by now.
"""

import numpy as np

from bandwise.compiled.jit import inline, part
from bandwise.core.arrays import Record, Records, record_type
from bandwise.ran.counters import DELIVERED, LATE, TOO_SLOW, log_fates
from bandwise.ran.delays import delay_bin
from bandwise.ran.harq import first_held
from bandwise.ran.state import Cell

PACKET = record_type(slot=np.int32, bits=np.float32)
NEVER = 2**31 - 1


@inline
def first_in_time(packets: Records, head: int, now: int, deadline_slots: int) -> int:
    """The first packet from `head` on that can still meet its deadline. Its first slot counts as delay."""
    while packets[head].slot <= now - deadline_slots:
        head += 1
    return head


@part
def is_waiting(cell: Cell, ue: Record, now: int) -> bool:
    """Whether a UE has anything to send, or to send again."""
    return bool((cell.packets[ue.head].slot <= now) | (ue.extra_bits > 0) | (ue.processes > 0))


@part
def has_new_data(cell: Cell, ue: Record, now: int) -> bool:
    """Whether a UE has bits that were never sent."""
    return bool((cell.packets[ue.unsent].slot <= now) | (ue.extra_bits > 0))


@part
def unsent_bits(cell: Cell, ue: Record, now: int, enough: float) -> float:
    """A UE's bits that were never sent, counted only until there are `enough`."""
    bits, place = ue.extra_bits - ue.sent_bits, ue.unsent
    while bits < enough and cell.packets[place].slot <= now:
        bits += cell.packets[place].bits
        place += 1
    return float(bits)


@part
def all_unsent_bits(cell: Cell, ue: Record, now: int) -> float:
    """The same to the end of the queue. A running sum keeps the cost from growing with its length."""
    while cell.packets[ue.summed_to].slot <= now:
        ue.summed_bits += cell.packets[ue.summed_to].bits
        ue.summed_to += 1
    while ue.summed_from < ue.unsent:
        ue.summed_bits -= cell.packets[ue.summed_from].bits
        ue.summed_from += 1
    return float(ue.summed_bits - ue.sent_bits + ue.extra_bits)


@part
def take(cell: Cell, ue: Record, now: int, bits: float) -> float:
    """Move up to `bits` from the queue into a transport block. Returns how many there were."""
    place, room = ue.unsent, bits + ue.sent_bits
    if ue.extra_bits:
        room -= min(ue.extra_bits, bits)
        ue.extra_bits = max(ue.extra_bits - bits, 0.0)
    while cell.packets[place].slot <= now and cell.packets[place].bits <= room:
        room -= cell.packets[place].bits
        place += 1
    ue.unsent, ue.sent_bits = place, room if cell.packets[place].slot <= now else 0.0
    return float(bits - room + ue.sent_bits)


@part
def drop(cell: Cell, ue: Record, until: int, now: int, fate: int) -> None:
    """Count a UE's packets before `until` as late or lost, and take them out of its queue."""
    until = max(until, ue.head)
    cell.counters[ue.row].dropped += until - ue.head
    ue.failed += until - ue.head
    log_fates(cell, ue.head, until, now, fate)
    ue.head = until
    if ue.unsent < until:
        ue.unsent, ue.sent_bits = until, 0.0


@part
def deliver(cell: Cell, ue: Record, until: int, now: int, granted_bits: float) -> None:
    """Count a UE's packets before `until` as delivered, and note whether its queue is now empty."""
    count, delays, least_bits = cell.counters[ue.row], cell.delays[ue.slice], cell.slices[ue.slice].min_bits_per_slot
    place = ue.head
    while place < until:
        bits, delay = float(cell.packets[place].bits), now - cell.packets[place].slot + 1
        # A packet that leaves in its first slot saw the granted rate; any other, its size over its delay.
        timely = (granted_bits if delay == 1 else bits) >= least_bits * delay
        count.delivered += 1
        count.delivered_bits += bits
        count.delay_slots += delay
        delays[delay_bin(delay)] += 1
        if not timely:
            count.too_slow += 1
            ue.failed += 1
        log_fates(cell, place, place + 1, now, DELIVERED if timely else TOO_SLOW)
        place += 1
    ue.head = place
    cell.backlogged[ue.word] &= ~(ue.bit * np.uint64(not is_waiting(cell, ue, now)))


@part
def expire(cell: Cell, index: int, now: int, deadline_slots: int) -> None:
    """Drop a UE's packets that are past their deadline."""
    ue = cell.ues[index]
    if cell.packets[ue.head].slot <= now - deadline_slots:
        head = first_in_time(cell.packets, ue.head, now, deadline_slots)
        if ue.unsent < head and ue.sent_bits and cell.gnb[0].finishes_late:
            # RLC discards only a packet of which nothing was sent (TS 38.322, 5.4). It finishes this one, late.
            ue.extra_bits += cell.packets[ue.unsent].bits - ue.sent_bits
        drop(cell, ue, head, now, LATE)
        # Packets that had arrived whole, and only waited for the ones just dropped, go now.
        deliver(cell, ue, first_held(cell, index), now, 0.0)
