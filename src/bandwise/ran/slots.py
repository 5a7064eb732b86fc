"""The slot loop."""

from collections.abc import Callable

import numpy as np

from bandwise.compiled.bits import lowest_one
from bandwise.compiled.jit import part
from bandwise.core.arrays import Record
from bandwise.ran.allocator import begin_allocation, next_grant
from bandwise.ran.control_channel import shortlist
from bandwise.ran.counters import clear_counters, count_for_ue, log_grant, meets_target
from bandwise.ran.hook import SETS_BLER
from bandwise.ran.inter_slice import scheduler_of, set_budgets
from bandwise.ran.priorities import choose_bler_target, note_grant, prepare_ue, prepare_view
from bandwise.ran.queues import expire, is_waiting
from bandwise.ran.state import GUARANTEED, TURNS, Cell

Serve = Callable[[Cell, int, int, int], None]
_ONE = np.uint64(1)


@part
def simulate_step(cell: Cell, serve: Serve, rule: int, first: int, stop: int, stop_early: bool) -> bool:
    """Simulate the step from its opening state, under an inter-slice rule, for the slices `first` to before `stop`.

    Returns whether they all met their targets. With `stop_early`, it ends as soon as the first cannot.
    """
    gnb, phase = cell.gnb[0], begin_step(cell, rule, first, stop)
    for now in range(gnb.slots):
        phase = begin_slot(cell, now, phase)
        gnb.phase = phase + 2 * cell.link.direction() * gnb.pattern_slots
        schedule(cell, serve, first, stop, now, 1)
        if stop_early and is_lost(cell.slices[first], cell.counters[first]):
            return False
    return end_step(cell, first, stop)


@part
def begin_step(cell: Cell, rule: int, first: int, stop: int) -> int:
    """Put the slices of the link's direction in their opening state. Returns the last slot's place in the pattern."""
    gnb = cell.gnb[0]
    gnb.rule, gnb.lane, gnb.free_prbs = rule, 2 * cell.link.direction(), gnb.prbs
    gnb.auctions = gnb.one_auction and rule == GUARANTEED and not cell.link.direction()
    for number in range(first, stop):
        cell.slices[number].granted = False
        if cell.slices[number].lane >> 1 == cell.link.direction():
            _rewind(cell, number)
    gnb.cqi_slot = gnb.first_slot - gnb.first_slot % gnb.cqi_period_slots
    return int(gnb.first_slot % gnb.pattern_slots - 1)


@part
def begin_slot(cell: Cell, now: int, phase: int) -> int:
    """Move on from the slot at this place in the pattern, and return the new one."""
    gnb = cell.gnb[0]
    gnb.cqi_slot += gnb.cqi_period_slots * (gnb.first_slot + now == gnb.cqi_slot + gnb.cqi_period_slots)
    return phase + 1 if phase + 1 < gnb.pattern_slots else 0


@part
def schedule(cell: Cell, serve: Serve, first: int, stop: int, now: int, span: int) -> None:
    """Serve the slices of the current lane, whose last turn was `span` slots ago."""
    gnb, count = cell.gnb[0], 0
    for number in range(first, stop):
        count = _list_waiting(cell, cell.slices[number], now, span, count)
    if count and cell.frame[gnb.phase].symbols:
        if not gnb.auctions and gnb.rule != TURNS:
            _prepare(cell, first, stop, now, count)
        serve(cell, first, stop, now)


@part
def _prepare(cell: Cell, first: int, stop: int, now: int, count: int) -> None:
    """Settle which of the `count` waiting UEs may have a grant, their BLER targets, and each slice's budget."""
    gnb = cell.gnb[0]
    if count > (gnb.grants if gnb.lends_grants and gnb.rule != GUARANTEED else gnb.sure_grants):
        count = shortlist(cell, first, stop, now, count)
    for number in range(first, stop if gnb.reads & SETS_BLER else 0):
        own, scheduler = cell.slices[number], scheduler_of(cell, number)
        prepare_view(cell, own.start, own.stop, scheduler, now)
        for entry in range(own.start, own.stop):
            choose_bler_target(cell, scheduler, cell.waiting[entry], now)
    set_budgets(cell, first, stop, now, count)


@part
def end_step(cell: Cell, first: int, stop: int) -> bool:
    """Whether the slices of the link's direction met their targets."""
    met = True
    for number in range(first, stop):
        if cell.slices[number].lane >> 1 == cell.link.direction():
            cell.slices[number].met = meets_target(cell, number)
            met &= cell.slices[number].met != 0
    return met


@part
def serve_in_turn(cell: Cell, first: int, stop: int, now: int) -> None:
    """Let each slice spend its budget."""
    for number in range(first, stop):
        if has_work(cell.slices[number]):
            serve_by_grants(cell, cell.slices[number], scheduler_of(cell, number), now)


@part
def has_work(own: Record) -> bool:
    """Whether a slice has both waiting UEs and PRBs."""
    return bool(own.stop > own.start and own.budget > 0)


@part
def serve_by_grants(cell: Cell, own: Record, scheduler: Record, now: int) -> None:
    """Allocate a slice's budget among its waiting UEs, and transmit to them."""
    begin_allocation(cell, own, scheduler, now)
    for entry in range(own.start, own.stop):
        if own.budget == 0:
            break
        if next_grant(cell, own, scheduler, entry, now):
            cell.link.transmit(cell, cell.grants[entry], now, 0.0)
            count_grant(cell, cell.grants[entry], now)


@part
def count_grant(cell: Cell, grant: Record, now: int) -> None:
    """Enter a grant that was transmitted."""
    ue = cell.ues[grant.ue]
    counter = cell.counters[ue.slice]
    counter.granted_bits += grant.bits
    counter.used_prbs += grant.prbs
    if len(cell.ue_counters):
        count_for_ue(cell, grant, now)
    note_grant(cell, ue, grant.bits, now)
    log_grant(cell, grant, now)


@part
def _rewind(cell: Cell, number: int) -> None:
    own, opening = cell.slices[number], cell.opening_slices[number]
    own.turn, own.mean_prbs, own.short_slots = opening.turn, opening.mean_prbs, opening.short_slots
    own.granted_slot = opening.granted_slot
    clear_counters(cell, number)
    for word in range(own.first_word, own.stop_word):
        cell.backlogged[word] = 0
    for index in range(own.first_ue, own.stop_ue):
        cell.ues[index] = cell.opening_ues[index]
        ue = cell.ues[index]
        prepare_ue(cell, ue)
        for place in range(ue.processes):
            cell.processes[index, place] = cell.opening_processes[index, place]
        if is_waiting(cell, ue, -1):
            cell.backlogged[ue.word] |= ue.bit


@part
def _list_waiting(cell: Cell, own: Record, now: int, span: int, count: int) -> int:
    """Drop what has expired, admit arrivals, and add the slice's backlogged UEs to the `count` listed."""
    own.start, own.shortlisted = count, False
    for word in range(own.first_word, own.stop_word if own.lane == cell.gnb[0].lane else 0):
        for earlier in range(max(now - span + 1, 0), now):
            cell.backlogged[word] |= cell.calendar[earlier, word]
        base = own.first_ue + 64 * (word - own.first_word)
        bits = cell.backlogged[word]
        while bits:
            expire(cell, base + lowest_one(bits), now, own.deadline_slots)
            bits &= bits - _ONE
        bits = cell.backlogged[word] = cell.backlogged[word] | cell.calendar[now, word]
        while bits:
            index = base + lowest_one(bits)
            cell.waiting[count] = index
            cell.ues[index].waiting_slots += span
            count += cell.link.may_send(cell, index, now)
            bits &= bits - _ONE
    own.stop = count
    return count


@part
def is_lost(own: Record, counter: Record) -> bool:
    """Whether a slice has already dropped more than its target allows in this step."""
    return bool(counter.dropped > (1 - own.target) * (own.carried_over + own.arrived + own.unreached) + 1e-6)
