"""The inter-slice rules. Each turns the slices' quotas into their budgets of PRBs for one slot."""

from bandwise.compiled.jit import part
from bandwise.ran.allocator import demand_of, equal_share
from bandwise.ran.state import Cell

ISOLATED, BORROWING, QUOTAS, POOLED = range(4)


@part
def set_budgets(cell: Cell, first: int, stop: int, now: int, waiting: int) -> None:
    """Set the budgets of the slices from `first` to before `stop`. Only an isolated slice can go without the others."""
    gnb = cell.gnb[0]
    for number in range(first, stop):
        cell.slices[number].budget = 0 if gnb.rule == POOLED else cell.slices[number].min_prbs
    if gnb.rule == BORROWING:
        _borrow(cell)
    elif gnb.rule == QUOTAS:
        _lend(cell, now)
    elif gnb.rule == POOLED:
        # The first slice stands for the pool.
        cell.slices[0].stop, cell.slices[0].budget = waiting, gnb.prbs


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
def _lend(cell: Cell, now: int) -> None:
    """Each slice gets its demand up to its minimum, and then an equal part of the rest up to its maximum."""
    free, slices = cell.gnb[0].prbs, len(cell.slices)
    for number in range(slices):
        own, demand = cell.slices[number], 0
        for entry in range(own.start, own.stop):
            demand += demand_of(cell, cell.grants[0], entry, now, own.max_prbs - demand)
        own.budget = min(demand, own.min_prbs)
        cell.demands[number] = demand - own.budget
        free -= max(own.budget, own.dedicated_prbs)
    level, spare = equal_share(cell.demands, slices, free)
    number = now % slices
    for _ in range(slices):
        one_more = spare > 0 and cell.demands[number] > level
        cell.slices[number].budget += min(cell.demands[number], level + one_more)
        spare -= one_more
        number = number + 1 if number + 1 < slices else 0
