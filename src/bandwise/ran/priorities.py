"""Asking a scheduler for a UE's priority. Of the costly inputs, it is given only those that it reads."""

import math
import sys

import numpy as np

from bandwise.compiled.callbacks import call_at
from bandwise.compiled.draws import uniform
from bandwise.compiled.jit import part
from bandwise.core.arrays import Record
from bandwise.ran.hook import NoPriorityError, reading
from bandwise.ran.queues import all_unsent_bits, has_new_data
from bandwise.ran.state import Cell

_AVERAGED_SLOTS = 100
_KEPT = np.exp(-np.arange(1024) / _AVERAGED_SLOTS)  # of the average, after each number of slots
_LEAST_AVERAGE_BITS = 1e-100
_FULL_BUFFER_BITS = 1e12
_HIGHEST = sys.float_info.max
_QUALITY, _AVERAGE, _QUEUE = reading("cqi", "rate_bps"), reading("average_bps"), reading("queue_bits")
_PLACE, _MEAN_URGENCY = reading("number", "turn", "draw"), reading("mean_urgency")


@part
def prepare_view(cell: Cell, start: int, stop: int, scheduler: Record, now: int) -> None:
    """Fill in what is the same for all the UEs that compete, which are the entries `start` to before `stop`."""
    if scheduler.reads & _MEAN_URGENCY:
        total, count = 0.0, 0
        for entry in range(start, stop):
            ue = cell.ues[cell.waiting[entry]]
            if has_new_data(cell, ue, now):
                total += head_delay_slots(cell, ue, now) * cell.slices[ue.slice].urgency_per_slot
                count += 1
        cell.seen[0].mean_urgency = total / max(count, 1)


@part
def priority_of(cell: Cell, own: Record, scheduler: Record, index: int, now: int) -> float:
    """A finite priority. If the scheduler gives none, `cell.seen` is left as it saw it."""
    gnb, ue, view = cell.gnb[0], cell.ues[index], cell.seen[0]
    its_slice, delay_slots, slot = cell.slices[ue.slice], head_delay_slots(cell, ue, now), gnb.first_slot + now
    view.head_delay_s, view.deadline_s = delay_slots * gnb.slot_s, its_slice.deadline_slots * gnb.slot_s
    view.slack_s = (its_slice.deadline_slots - delay_slots) * gnb.slot_s
    view.urgency, view.slice = delay_slots * its_slice.urgency_per_slot, ue.slice
    if scheduler.reads & _QUALITY:
        view.cqi, prb_bits = cell.link.quality(cell, ue, now)
        view.rate_bps = prb_bits * (gnb.prbs / gnb.slot_s)
    if scheduler.reads & _AVERAGE:
        view.average_bps = _average_bits(ue, slot) / gnb.slot_s
    if scheduler.reads & _QUEUE:
        view.queue_bits = min(all_unsent_bits(cell, ue, now), _FULL_BUFFER_BITS)
    if scheduler.reads & _PLACE:
        view.number, view.turn = index, index - own.turn + len(cell.ues) * (index < own.turn)
        view.draw = uniform(~ue.key, slot)
    priority = call_at(scheduler.address, view)
    if math.isnan(priority):
        raise NoPriorityError
    return min(max(priority, -_HIGHEST), _HIGHEST)


@part
def note_grant(cell: Cell, ue: Record, bits: float, now: int) -> None:
    """Add a grant to a UE's average rate. Between grants it only decays, so an idle UE costs nothing."""
    gnb = cell.gnb[0]
    if gnb.reads & _AVERAGE:
        ue.average_bits = _average_bits(ue, gnb.first_slot + now) + bits * (1 / _AVERAGED_SLOTS)
    ue.granted_slot = gnb.first_slot + now


@part
def _average_bits(ue: Record, slot: int) -> float:
    idle = slot - ue.granted_slot
    if idle < len(_KEPT):
        return float(ue.average_bits * _KEPT[idle])
    return float(max(ue.average_bits * math.exp(-idle / _AVERAGED_SLOTS), _LEAST_AVERAGE_BITS))


@part
def head_delay_slots(cell: Cell, ue: Record, now: int) -> int:
    """See `hook.Ue.head_delay_s`."""
    if not ue.extra_bits:
        return int(max(now - cell.packets[ue.unsent].slot, 0) + 1)
    own = cell.slices[ue.slice]
    return int(max(cell.gnb[0].first_slot + now - ue.granted_slot, 1) if own.full_buffer else own.deadline_slots + 1)
