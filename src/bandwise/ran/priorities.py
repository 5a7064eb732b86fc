"""Asking a scheduler for a UE's priority. Of the costly inputs, it is given only those that it reads."""

import math
import sys

from bandwise.compiled.callbacks import call_at
from bandwise.compiled.draws import uniform
from bandwise.compiled.jit import part
from bandwise.core.arrays import Record
from bandwise.ran.hook import NoPriorityError, reading
from bandwise.ran.link_adaptation import aim_at
from bandwise.ran.queues import all_unsent_bits, has_new_data
from bandwise.ran.state import POOLED, Cell

_LEAST_AVERAGE_BITS = 1e-100
_FULL_BUFFER_BITS = 1e12
_HIGHEST = sys.float_info.max
QUALITY, _AVERAGE, _QUEUE = reading("cqi", "rate_bps"), reading("average_bps"), reading("queue_bits")
_DELAY = reading("head_delay_s", "deadline_s", "slack_s", "urgency")
_PLACE, _MEAN_URGENCY = reading("number", "turn", "draw"), reading("mean_urgency")
_OUTLOOK = reading(
    "mean_cqi", "mean_rate_bps", "head_bits", "harq_s", "bler_target", "allowed_losses", "loss_budget", "load"
)


@part
def prepare_ue(cell: Cell, ue: Record) -> None:
    """Work out what stays the same for a UE through a step."""
    if cell.gnb[0].reads & _OUTLOOK:
        ue.mean_cqi, ue.mean_prb_bits = cell.link.mean_quality(cell, ue)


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
def priority_of(cell: Cell, scheduler: Record, index: int, now: int) -> float:
    """A UE's priority on the whole band."""
    describe(cell, scheduler, index, now)
    return ask(cell, scheduler)


@part
def describe(cell: Cell, scheduler: Record, index: int, now: int) -> None:
    """Put what a scheduler reads of a UE in `cell.seen`."""
    gnb, ue, view = cell.gnb[0], cell.ues[index], cell.seen[0]
    slot, view.slice = gnb.first_slot + now, ue.slice
    if scheduler.reads & _DELAY:
        its_slice, delay_slots = cell.slices[ue.slice], head_delay_slots(cell, ue, now)
        view.head_delay_s, view.deadline_s = delay_slots * gnb.slot_s, its_slice.deadline_slots * gnb.slot_s
        view.slack_s = (its_slice.deadline_slots - delay_slots) * gnb.slot_s
        view.urgency = delay_slots * its_slice.urgency_per_slot
    if scheduler.reads & QUALITY:
        view.cqi, prb_bits = cell.link.quality(cell, ue, now)
        view.rate_bps = prb_bits * (gnb.prbs / gnb.slot_s)
    if scheduler.reads & _AVERAGE:
        view.average_bps = _average_bits(cell, ue, slot) / gnb.slot_s
    if scheduler.reads & _QUEUE:
        view.queue_bits = min(all_unsent_bits(cell, ue, now), _FULL_BUFFER_BITS)
    if scheduler.reads & _PLACE:
        turn = cell.slices[0 if gnb.rule == POOLED else ue.slice].turn
        view.number, view.turn = index, index - turn + len(cell.ues) * (index < turn)
        view.draw = uniform(~ue.key, slot)
    if scheduler.reads & _OUTLOOK:
        _describe_outlook(cell, ue, now)


@part
def _describe_outlook(cell: Cell, ue: Record, now: int) -> None:
    gnb, own, count, view = cell.gnb[0], cell.slices[ue.slice], cell.counters[ue.slice], cell.seen[0]
    view.mean_cqi, view.mean_rate_bps = ue.mean_cqi, ue.mean_prb_bits * (gnb.prbs / gnb.slot_s)
    head_bits = ue.extra_bits or cell.packets[ue.unsent].bits - ue.sent_bits
    view.head_bits = min(head_bits, _FULL_BUFFER_BITS) if has_new_data(cell, ue, now) else 0.0
    view.harq_s, view.bler_target, view.load = own.harq_s, own.bler_target, own.last_load
    # The gNB cannot know how many packets this step will bring, so it expects as many as in the last.
    view.allowed_losses = allowed = (1 - own.target) * max(own.last_arrived, count.delivered + count.dropped) + 1e-9
    view.loss_budget = max(1 - (count.dropped + count.too_slow) / allowed, -1.0)


@part
def choose_bler_target(cell: Cell, scheduler: Record, index: int, now: int) -> None:
    """Ask for a UE's BLER target, if the scheduler sets those."""
    ue = cell.ues[index]
    if scheduler.bler_address and has_new_data(cell, ue, now):
        describe(cell, scheduler, index, now)
        aim_at(ue, cell.slices[ue.slice], _answer(cell, scheduler.bler_address))


@part
def ask(cell: Cell, scheduler: Record) -> float:
    """A finite priority for the UE in `cell.seen`. If the scheduler gives none, that is left as it saw it."""
    return _answer(cell, scheduler.address)


@part
def _answer(cell: Cell, address: int) -> float:
    priority = call_at(address, cell.seen[0])
    if math.isnan(priority):
        raise NoPriorityError
    return min(max(priority, -_HIGHEST), _HIGHEST)


@part
def note_grant(cell: Cell, ue: Record, bits: float, now: int) -> None:
    """Add a grant to a UE's average rate. Between grants it only decays, so an idle UE costs nothing."""
    gnb = cell.gnb[0]
    if gnb.reads & _AVERAGE:
        ue.average_bits = _average_bits(cell, ue, gnb.first_slot + now) + bits * gnb.average_weight
    ue.granted_slot = gnb.first_slot + now


@part
def _average_bits(cell: Cell, ue: Record, slot: int) -> float:
    idle = slot - ue.granted_slot
    if idle < len(cell.average_kept):
        return float(ue.average_bits * cell.average_kept[idle])
    return float(max(ue.average_bits * math.exp(-idle * cell.gnb[0].average_weight), _LEAST_AVERAGE_BITS))


@part
def head_delay_slots(cell: Cell, ue: Record, now: int) -> int:
    """See `hook.Ue.head_delay_s`."""
    if not ue.extra_bits:
        return int(max(now - cell.packets[ue.unsent].slot, 0) + 1)
    own = cell.slices[ue.slice]
    return int(max(cell.gnb[0].first_slot + now - ue.granted_slot, 1) if own.full_buffer else own.deadline_slots + 1)
