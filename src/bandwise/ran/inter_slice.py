"""The inter-slice rules. Each turns the slices' quotas into their budgets of PRBs for one slot."""

from bandwise.compiled.jit import part
from bandwise.core.arrays import Record
from bandwise.ran.allocator import demand_of, equal_share
from bandwise.ran.guarantee import pool_with_floors
from bandwise.ran.state import BORROWING, GUARANTEED, LENDING, NVS, POOLED, Cell

_NVS_WEIGHT = 0.01  # of the latest slot, in a slice's mean PRBs


@part
def set_budgets(cell: Cell, first: int, stop: int, now: int, waiting: int) -> None:
    """Set the budgets of the slices from `first` to before `stop`. Only an isolated slice can go without the others."""
    gnb = cell.gnb[0]
    if gnb.rule >= LENDING:
        _by_demand(cell, now, waiting)
        return
    for number in range(first, stop):
        cell.slices[number].budget = 0 if gnb.rule == POOLED else cell.slices[number].min_prbs
    if gnb.rule == BORROWING:
        _borrow(cell)
    elif gnb.rule == POOLED:
        # The first slice stands for the pool.
        cell.slices[0].stop, cell.slices[0].budget = waiting, gnb.free_prbs


@part
def scheduler_of(cell: Cell, number: int) -> Record:
    """The scheduler that spends a slice's budget."""
    return cell.schedulers[len(cell.slices) if cell.gnb[0].rule == POOLED else number]


@part
def kept_prbs(cell: Cell, own: Record) -> int:
    """A slice's dedicated PRBs, if it is in the current lane."""
    return int(own.dedicated_prbs * (own.lane == cell.gnb[0].lane))


@part
def _borrow(cell: Cell) -> None:
    """Each waiting UE of one slice takes a PRB from another slice, whose waiting UEs keep a floor."""
    gnb = cell.gnb[0]
    borrower, lender = cell.slices[gnb.borrower], cell.slices[gnb.lender]
    spare = lender.min_prbs - gnb.lender_floor * (lender.stop - lender.start)
    moved = max(min(borrower.stop - borrower.start, spare), 0)
    borrower.budget += moved
    lender.budget -= moved


@part
def _by_demand(cell: Cell, now: int, waiting: int) -> None:
    """These rules differ only when the demands do not all fit. A slice that gets its demand needs no scheduler."""
    gnb, taken = cell.gnb[0], 0
    for number in range(len(cell.slices)):
        own, demand, entry = cell.slices[number], 0, cell.slices[number].start
        while entry < own.stop and demand < own.max_prbs:
            demand += demand_of(cell, cell.grants[entry], entry, now, own.max_prbs - demand)
            entry += 1
        own.budget = own.demand = demand
        taken += max(demand, kept_prbs(cell, own))
    if taken > gnb.free_prbs:
        if gnb.rule == LENDING:
            _lend(cell, now)
        elif gnb.rule == GUARANTEED:
            pool_with_floors(cell, now, waiting)
        else:
            _nvs(cell)
    for number in range(len(cell.slices)):
        own = cell.slices[number]
        satisfied = (own.budget == own.demand) & (own.demand < own.max_prbs)
        own.granted = satisfied & gnb.exact_demands
        if own.lane != gnb.lane:
            continue
        if gnb.rule == GUARANTEED:
            # In a full cell, UEs left off a shortlist that fills the floor are short of PRBs too.
            crowded = own.shortlisted & (own.demand >= own.min_prbs) & (taken > gnb.free_prbs)
            own.short_slots = 0 if satisfied and not crowded else own.short_slots + 1
        elif gnb.rule == NVS:
            own.mean_prbs += _NVS_WEIGHT * (own.budget - own.mean_prbs)


@part
def _lend(cell: Cell, now: int) -> None:
    """Each slice gets its demand up to its minimum. The rest goes by priority, and in equal parts among equals."""
    free = cell.gnb[0].free_prbs
    for number in range(len(cell.slices)):
        own = cell.slices[number]
        own.budget = min(own.demand, own.min_prbs)
        free -= max(own.budget, kept_prbs(cell, own))
    first = 0
    while first < len(cell.slices) and free > 0:
        count = cell.slices[cell.slices[first].nth_in_priority].equals
        for place in range(count):
            own = cell.slices[cell.slices[first + place].nth_in_priority]
            cell.demands[place] = own.demand - own.budget
        level, spare = equal_share(cell.demands, count, free)
        place = now % count
        for _ in range(count):
            one_more = spare > 0 and cell.demands[place] > level
            lent = min(cell.demands[place], level + one_more)
            cell.slices[cell.slices[first + place].nth_in_priority].budget += lent
            free, spare, place = free - lent, spare - one_more, place + 1 if place + 1 < count else 0
        first += count


@part
def _nvs(cell: Cell) -> None:
    """NVS (Kokku and others, 2012): the slice with the highest minimum over its mean PRBs takes all that it needs.

    What it leaves goes to the next.
    """
    free = cell.gnb[0].free_prbs
    for number in range(len(cell.slices)):
        cell.slices[number].budget = 0
    while free > 0:
        best, highest = 0, -1.0
        for number in range(len(cell.slices)):
            own = cell.slices[number]
            weight = (own.min_prbs + 1e-3) / (own.mean_prbs + 1e-9)
            if own.demand > 0 and own.budget == 0 and weight > highest:
                best, highest = number, weight
        cell.slices[best].budget = min(cell.slices[best].demand, free)
        free -= cell.slices[best].budget
