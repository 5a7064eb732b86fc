"""One pool in a scheduler's order, in which each slice is sure of its floor.

In every slot a slice gets its demand up to its floor, as it would behind a wall. Only the other PRBs follow the order.
"""

import math

from bandwise.compiled.jit import part
from bandwise.ran.allocator import demand_of, goes_first
from bandwise.ran.priorities import head_delay_slots, prepare_view, priority_of
from bandwise.ran.queues import has_new_data
from bandwise.ran.state import Cell

_OVERLOAD_SLOTS = 200


@part
def pool_with_floors(cell: Cell, now: int, waiting: int) -> None:
    """Set each slice's budget to what its UEs would get, in the order of the pool's scheduler."""
    free, short = cell.gnb[0].free_prbs, 0
    for number in range(len(cell.slices)):
        own = cell.slices[number]
        own.budget, own.claimed = min(own.demand, own.min_prbs), 0
        free, short = free - own.budget, short + (own.budget < own.demand)
    if short == 1:
        for number in range(len(cell.slices)):
            cell.slices[number].budget = min(cell.slices[number].demand, cell.slices[number].budget + free)
        return
    _rank(cell, now, waiting)
    while free > 0:
        entry = _take_first(cell, waiting)
        if entry < 0:
            return
        own = cell.slices[cell.ues[cell.waiting[entry]].slice]
        most = min(own.budget + free, own.demand) - own.claimed
        own.claimed += demand_of(cell, cell.grants[waiting], entry, now, most)
        free -= max(own.claimed - own.budget, 0)
        own.budget = max(own.claimed, own.budget)


@part
def _rank(cell: Cell, now: int, waiting: int) -> None:
    """Give each UE whose slice wants more a class in `cell.demands`, the lowest first, and a priority in that class."""
    scheduler = cell.schedulers[len(cell.slices)]
    prepare_view(cell, 0, waiting, scheduler, now)
    for number in range(len(cell.slices)):
        own, oldest = cell.slices[number], 0
        for entry in range(own.start, own.stop):
            index, cell.priorities[entry] = cell.waiting[entry], -math.inf
            if own.budget == own.demand:
                continue
            if goes_first(cell, index, now):
                cell.priorities[entry] = math.inf
            elif has_new_data(cell, cell.ues[index], now):
                cell.priorities[entry] = priority_of(cell, scheduler, index, now)
                oldest = max(oldest, head_delay_slots(cell, cell.ues[index], now))
        # A slice in lasting overload always has the most urgent packet, and would take every free PRB.
        overloaded = own.short_slots > _OVERLOAD_SLOTS and oldest >= own.deadline_slots - 1
        for entry in range(own.start, own.stop):
            cell.demands[entry] = 2 * own.priority_class + overloaded


@part
def _take_first(cell: Cell, waiting: int) -> int:
    """The entry with the highest priority in the lowest class, which is then struck out; -1 if none is left."""
    best = -1
    for entry in range(waiting):
        if cell.priorities[entry] > -math.inf and (
            best < 0
            or cell.demands[entry] < cell.demands[best]
            or (cell.demands[entry] == cell.demands[best] and cell.priorities[entry] > cell.priorities[best])
        ):
            best = entry
    if best >= 0:
        cell.priorities[best] = -math.inf
    return best
