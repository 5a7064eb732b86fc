"""From a budget of PRBs and a scheduler's priorities to grants."""

import math

import numpy as np

from bandwise.compiled.jit import inline, part
from bandwise.core.arrays import Floats, Ints, Record
from bandwise.ran.harq import retransmission_due
from bandwise.ran.priorities import prepare_view, priority_of
from bandwise.ran.queues import has_new_data
from bandwise.ran.state import Cell

_FIRST, _NEVER = math.inf, -math.inf


@part
def allocate(cell: Cell, own: Record, scheduler: Record, now: int) -> int:
    """Write a slice's grants at the start of `cell.grants`, and return how many there are. Some may be empty."""
    count: int = own.stop - own.start
    if count == 1:
        demand_of(cell, cell.grants[0], own.start, now, own.budget)
        return 1
    _set_priorities(cell, own, scheduler, now)
    return _equally(cell, own, count, now) if scheduler.shares_equally else _in_order(cell, own, count, now)


@part
def demand_of(cell: Cell, grant: Record, entry: int, now: int, most: int) -> int:
    """Make `grant` what a waiting UE would need of `most` PRBs, and return its PRBs."""
    grant.ue, grant.prbs, grant.symbols = cell.waiting[np.uint64(entry)], 0, cell.gnb[0].symbols
    if most:
        cell.link.request(cell, grant, now, most)
    return int(grant.prbs)


@part
def _set_priorities(cell: Cell, own: Record, scheduler: Record, now: int) -> None:
    """Where UEs are served in order, retransmissions go before all else."""
    prepare_view(cell, own, scheduler, now)
    for place in range(np.uint64(own.stop - own.start)):
        index = cell.waiting[np.uint64(own.start) + place]
        due = retransmission_due(cell, index, now)
        if due and not scheduler.shares_equally:
            cell.priorities[place] = _FIRST
        elif due or has_new_data(cell, cell.ues[index], now):
            cell.priorities[place] = priority_of(cell, own, scheduler, index, now)
        else:
            cell.priorities[place] = _NEVER


@part
def _in_order(cell: Cell, own: Record, count: int, now: int) -> int:
    """Each UE in order of priority gets all that it needs, until the budget is spent."""
    left, grants = own.budget, 0
    while left > 0:
        place = _take_highest(cell.priorities, count)
        if place < 0:
            break
        left -= demand_of(cell, cell.grants[np.uint64(grants)], own.start + place, now, left)
        grants += 1
    return grants


@part
def _equally(cell: Cell, own: Record, count: int, now: int) -> int:
    """Equal shares, none above its UE's demand. The PRBs that do not divide go one each, in order of priority."""
    for place in range(count):
        cell.demands[place] = demand_of(cell, cell.grants[place], own.start + place, now, own.budget)
    level, spare = equal_share(cell.demands, count, own.budget)
    for place in range(count):
        cell.grants[place].prbs = min(cell.demands[place], level)
        cell.priorities[place] = cell.priorities[place] if cell.demands[place] > level else _NEVER
    for _ in range(spare):
        place = _take_highest(cell.priorities, count)
        if place < 0:
            break
        cell.grants[place].prbs += 1
        own.turn = cell.grants[place].ue + 1
    return count


@inline
def equal_share(demands: Ints, count: int, prbs: int) -> tuple[int, int]:
    """The max-min fair level for the first `count` demands, and the PRBs left over."""
    level, before = 0, 0
    while True:
        left, unsatisfied = prbs, 0
        for place in range(count):
            satisfied = demands[place] <= level
            left -= demands[place] if satisfied else 0
            unsatisfied += 0 if satisfied else 1
        if unsatisfied == 0 or unsatisfied == before:
            return level, left - level * unsatisfied
        level, before = left // unsatisfied, unsatisfied


@inline
def _take_highest(priorities: Floats, count: int) -> int:
    """The place of the first highest priority, which is then struck out; -1 if none is left."""
    best, highest = -1, _NEVER
    for place in range(count):
        if priorities[np.uint64(place)] > highest:
            best, highest = place, priorities[np.uint64(place)]
    if best >= 0:
        priorities[np.uint64(best)] = _NEVER
    return best
