"""The slot loop."""

from collections.abc import Callable

import numpy as np

from bandwise.compiled.bits import lowest_one
from bandwise.compiled.jit import part
from bandwise.core.arrays import Record
from bandwise.ran.allocator import begin_allocation, next_grant
from bandwise.ran.counters import clear_counters, log_grant, meets_target
from bandwise.ran.inter_slice import POOLED, set_budgets
from bandwise.ran.priorities import note_grant
from bandwise.ran.queues import expire, is_waiting
from bandwise.ran.state import Cell

Serve = Callable[[Cell, Record, Record, int], None]
_ONE = np.uint64(1)


@part
def simulate_step(cell: Cell, serve: Serve, rule: int, first: int, stop: int, stop_early: bool) -> bool:
    """Simulate the step from its opening state, under an inter-slice rule, for the slices `first` to before `stop`.

    Returns whether they all met their targets. With `stop_early`, it ends as soon as one cannot.
    """
    gnb = cell.gnb[0]
    gnb.rule, gnb.logged_grants = rule, 0
    for number in range(first, stop):
        _rewind(cell, number)
    phase = gnb.first_slot % len(cell.frame)
    gnb.cqi_slot = gnb.first_slot - gnb.first_slot % gnb.cqi_period_slots
    for now in range(gnb.slots):
        gnb.cqi_slot += gnb.cqi_period_slots * (gnb.first_slot + now == gnb.cqi_slot + gnb.cqi_period_slots)
        gnb.symbols = cell.frame[phase]
        phase = phase + 1 if phase + 1 < len(cell.frame) else 0
        count = 0
        for number in range(first, stop):
            count = _list_waiting(cell, cell.slices[number], now, count)
        if count == 0 or gnb.symbols == 0:
            continue
        set_budgets(cell, first, stop, now, count)
        for number in range(first, stop):
            own = cell.slices[number]
            if own.stop > own.start and own.budget > 0:
                serve(cell, own, cell.schedulers[len(cell.slices) if rule == POOLED else number], now)
            if stop_early and _is_lost(own, cell.counters[number]):
                return False
    met = True
    for number in range(first, stop):
        cell.slices[number].met = meets_target(cell, number)
        met &= cell.slices[number].met != 0
    return met


@part
def serve_by_grants(cell: Cell, own: Record, scheduler: Record, now: int) -> None:
    """Allocate a slice's budget among its waiting UEs, and transmit to them."""
    begin_allocation(cell, own, scheduler, now)
    for entry in range(own.start, own.stop):
        if own.budget == 0:
            break
        if next_grant(cell, own, scheduler, entry, now):
            grant = cell.grants[entry]
            cell.link.transmit(cell, grant, now)
            ue = cell.ues[grant.ue]
            counter = cell.counters[ue.slice]
            counter.granted_bits += grant.bits
            counter.used_prbs += grant.prbs
            note_grant(cell, ue, grant.bits, now)
            log_grant(cell, grant, now)


@part
def _rewind(cell: Cell, number: int) -> None:
    own, opening = cell.slices[number], cell.opening_slices[number]
    own.turn, own.mean_prbs, own.short_slots = opening.turn, opening.mean_prbs, opening.short_slots
    own.granted = False
    clear_counters(cell, number)
    for word in range(own.first_word, own.stop_word):
        cell.backlogged[word] = 0
    for index in range(own.first_ue, own.stop_ue):
        cell.ues[index] = cell.opening_ues[index]
        ue = cell.ues[index]
        for place in range(ue.processes):
            cell.processes[index, place] = cell.opening_processes[index, place]
        if is_waiting(cell, ue, -1):
            cell.backlogged[ue.word] |= ue.bit


@part
def _list_waiting(cell: Cell, own: Record, now: int, count: int) -> int:
    """Drop what has expired, admit arrivals, and add the slice's backlogged UEs to the `count` listed."""
    own.start = count
    for word in range(own.first_word, own.stop_word):
        base = own.first_ue + 64 * (word - own.first_word)
        bits = cell.backlogged[word]
        while bits:
            expire(cell, base + lowest_one(bits), now, own.deadline_slots)
            bits &= bits - _ONE
        bits = cell.backlogged[word] = cell.backlogged[word] | cell.calendar[now, word]
        while bits:
            index = base + lowest_one(bits)
            cell.waiting[count] = index
            cell.ues[index].waiting_slots += 1
            count += 1
            bits &= bits - _ONE
    own.stop = count
    return count


@part
def _is_lost(own: Record, counter: Record) -> bool:
    """Whether a slice has already dropped more than its target allows in this step."""
    return bool(counter.dropped > (1 - own.target) * (own.carried_over + own.arrived + own.unreached) + 1e-6)
