"""The limit on grants in a slot. Where more UEs wait than can be told of a grant, each scheduler shortlists its first.

Each slice is sure of some of the grants, so that a flood of UEs cannot silence another. Those that it leaves are lent
where PRBs are. Under the guarantee a slice that is short of PRBs borrows none: more grants would be smaller, and carry
less than its wall's.
"""

from bandwise.compiled.jit import part
from bandwise.core.arrays import Record
from bandwise.ran.allocator import LAST, demand_of, rank_waiting, take_highest
from bandwise.ran.inter_slice import scheduler_of
from bandwise.ran.state import DYNAMIC, ISOLATED, POOLED, Cell


@part
def shortlist(cell: Cell, first: int, stop: int, now: int, waiting: int) -> int:
    """Strike UEs off `cell.waiting` until the grants suffice. Returns how many are left."""
    gnb, pooled = cell.gnb[0], cell.gnb[0].rule == POOLED
    spare, binds = gnb.grants, waiting > gnb.grants
    for number in range(first, stop):
        own = cell.slices[number]
        spare -= min(own.stop - own.start, own.grants)
        binds |= (own.stop - own.start > own.grants) & (not pooled) & (own.short_slots > 0 or not gnb.lends_grants)
    if not binds:
        return waiting
    for turn in range(first, first + 1 if pooled else stop):
        number = turn if gnb.rule == ISOLATED or pooled else cell.slices[turn].nth_in_priority
        own = cell.slices[number]
        end, grants = own.stop, min(own.grants, own.stop - own.start)
        spare += grants
        if pooled or (gnb.lends_grants and gnb.rule == ISOLATED):
            # A slice that lends is alone only while it warms up or is labelled, and then has the whole cell.
            end, grants = waiting if pooled else end, gnb.grants
        elif gnb.lends_grants and not own.short_slots:
            grants = max(grants, spare)
        own.shortlisted = end - own.start > grants
        for entry in range(own.start, end):
            cell.demands[entry] = not own.shortlisted
        taken = _choose(cell, own, scheduler_of(cell, number), end, grants, now) if own.shortlisted else end - own.start
        spare -= taken * (own.access == DYNAMIC)
    count = 0
    for number in range(first, stop):
        own, start = cell.slices[number], count
        for entry in range(own.start, own.stop):
            cell.waiting[count] = cell.waiting[entry]
            count += cell.demands[entry]
        own.start, own.stop = start, count
    return count


@part
def _choose(cell: Cell, own: Record, scheduler: Record, end: int, grants: int, now: int) -> int:
    """Mark a scheduler's first UEs in `cell.demands`, and count them. It stops early if they already fill the cell."""
    gnb, room = cell.gnb[0], cell.gnb[0].free_prbs
    rank_waiting(cell, own, scheduler, end, now)
    for place in range(end - own.start if cell.link.direction() else 0):
        if cell.slices[cell.ues[cell.waiting[own.start + place]].slice].access != DYNAMIC:
            cell.demands[own.start + place], cell.priorities[place] = 1, LAST  # a configured grant needs no message
    for taken in range(grants):
        place = take_highest(cell.priorities, end - own.start) if room else -1
        if place < 0:
            return taken
        cell.demands[own.start + place] = 1
        if scheduler.shares_equally:
            own.turn = cell.waiting[own.start + place] + 1
        elif gnb.exact_demands:
            room -= demand_of(cell, cell.grants[len(cell.ues)], own.start + place, now, room)
    return grants
