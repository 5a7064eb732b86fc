"""From a budget of PRBs and a scheduler's priorities to grants."""

import math

from bandwise.compiled.draws import uniform
from bandwise.compiled.jit import inline, part
from bandwise.core.arrays import Floats, Ints, Record
from bandwise.ran.harq import retransmission_due
from bandwise.ran.priorities import prepare_view, priority_of
from bandwise.ran.queues import has_new_data
from bandwise.ran.state import OCCASIONS, Cell

FIRST, LAST = math.inf, -math.inf
"""The priorities of a retransmission, and of a UE that has nothing to send."""


@part
def begin_allocation(cell: Cell, own: Record, scheduler: Record, now: int) -> None:
    """Rank a slice's waiting UEs, so that `next_grant` can be asked once for each. Retransmissions go first."""
    count = own.stop - own.start
    if own.granted:
        return
    if scheduler.shares_equally:
        share_equally(cell, own, scheduler, count, now)
    elif count == 1:
        cell.priorities[0] = 0.0
    else:
        rank_waiting(cell, own, scheduler, own.stop, now)


@part
def rank_waiting(cell: Cell, own: Record, scheduler: Record, stop: int, now: int) -> None:
    """Fill `cell.priorities` from place 0, for the entries from a slice's first to before `stop`."""
    prepare_view(cell, own.start, stop, scheduler, now)
    for place in range(stop - own.start):
        index = cell.waiting[own.start + place]
        if goes_first(cell, index, now):
            cell.priorities[place] = FIRST
        elif has_new_data(cell, cell.ues[index], now):
            cell.priorities[place] = priority_of(cell, scheduler, index, now)
        else:
            cell.priorities[place] = LAST


@part
def goes_first(cell: Cell, index: int, now: int) -> bool:
    """Whether no scheduler is asked: for a retransmission, and for a grant that is there with data or without."""
    blind = cell.link.direction() and cell.slices[cell.ues[index].slice].access == OCCASIONS
    return bool(blind or retransmission_due(cell, index, now))


@part
def next_grant(cell: Cell, own: Record, scheduler: Record, number: int, now: int) -> bool:
    """Make `cell.grants[number]`, and take its PRBs from the budget. Returns whether it has any."""
    grant = cell.grants[number]
    if not (own.granted or scheduler.shares_equally):
        place = take_highest(cell.priorities, own.stop - own.start)
        demand_of(cell, grant, own.start + max(place, 0), now, own.budget if place >= 0 else 0)
    own.budget -= grant.prbs
    return bool(grant.prbs > 0)


@part
def demand_of(cell: Cell, grant: Record, entry: int, now: int, most: int) -> int:
    """Make `grant` what a waiting UE would need of `most` PRBs, and return its PRBs."""
    grant.ue, grant.prbs, grant.symbols = cell.waiting[entry], 0, cell.frame[cell.gnb[0].phase].symbols
    grant.direction = cell.link.direction()
    if most:
        cell.link.request(cell, grant, now, most)
    return int(grant.prbs)


@part
def share_equally(cell: Cell, own: Record, scheduler: Record, count: int, now: int) -> None:
    """Equal shares, none above its UE's demand. The PRBs that do not divide go one each, in order of priority."""
    total = 0
    for place in range(count):
        cell.demands[place] = demand_of(cell, cell.grants[own.start + place], own.start + place, now, own.budget)
        total += cell.demands[place]
    if total <= own.budget:
        return
    level, spare = equal_share(cell.demands, count, own.budget)
    prepare_view(cell, own.start, own.stop, scheduler, now)
    for place in range(count):
        grant, competes = cell.grants[own.start + place], spare > 0 and cell.demands[place] > level
        grant.prbs = min(grant.prbs, level)
        if competes and own.shortlisted:
            # The scheduler's order already chose the shortlist, and would favour the same UEs again.
            cell.priorities[place] = uniform(~cell.ues[grant.ue].key, cell.gnb[0].first_slot + now)
        else:
            cell.priorities[place] = priority_of(cell, scheduler, grant.ue, now) if competes else LAST
    for _ in range(spare):
        grant = cell.grants[own.start + take_highest(cell.priorities, count)]
        grant.prbs += 1
        own.turn = own.turn if own.shortlisted else grant.ue + 1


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
def take_highest(priorities: Floats, count: int) -> int:
    """The place of the first highest priority, which is then struck out; -1 if none is left."""
    best, highest = -1, LAST
    for place in range(count):
        if priorities[place] > highest:
            best, highest = place, priorities[place]
    if best >= 0:
        priorities[best] = LAST
    return best
