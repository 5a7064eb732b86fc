"""Which bands an operator may borrow: the protection mask, and the caps on the ledger.

The proof that the mask harms no one is by induction over slots. A band is lent only while its owner has no data in any
cell, so whenever the owner has data, only the owner transmits on it. Suppose that so far no file has more bits left
than it would have with no sharing. Then the owner transmits in no more cells than it would alone, and no SINR on its
band is lower. Oldest-first service reaches each file no later, and fading is the same. So the same is true in the next
slot. A signalling radius, a signalling delay or another scheduler each break one of those steps.
"""

from bandwise.compiled.jit import part
from bandwise.problems.sharing.engine.state import FOREVER, SLOTS_PER_STEP, State


@part
def allowed_bands(state: State, cell_index: int, operator: int) -> int:
    """The bands that an operator may transmit on in a cell. Its own is always among them."""
    run, cell = state.run[0], state.cells[cell_index]
    closed = run.lenders_at_cap | (cell.busy | cell.heard_busy if run.protecting else 0)
    borrowable = 0 if run.borrowers_at_cap >> operator & 1 else ~closed & ((1 << len(state.operators)) - 1)
    return borrowable | 1 << operator


@part
def exchange_signals(state: State) -> None:
    """Send a signal from each cell whose set of busy operators changed, and deliver the signals that are due."""
    run, ring = state.run[0], state.signals
    _deliver(state)  # first, so that the ring has room
    for index in range(len(state.cells) if run.news else 0):
        cell = state.cells[index]
        if cell.busy != cell.signalled:
            signal = ring[run.signals_sent % len(ring)]
            signal.due_slot = run.now + run.signal_delay_slots
            signal.cell, signal.busy, signal.was_busy = index, cell.busy, cell.signalled
            cell.signalled = cell.busy
            run.signals_sent += 1
    _deliver(state)


@part
def next_signal_slot(state: State) -> int:
    """When the next signal on its way arrives, or `FOREVER` if there is none."""
    run = state.run[0]
    due: int = state.signals[run.signals_heard % len(state.signals)].due_slot
    return due if run.signals_heard < run.signals_sent else FOREVER


@part
def _deliver(state: State) -> None:
    run = state.run[0]
    while next_signal_slot(state) <= run.now:
        signal = state.signals[run.signals_heard % len(state.signals)]
        run.signals_heard += 1
        for operator in range(len(state.operators)):
            change = (signal.busy >> operator & 1) - (signal.was_busy >> operator & 1)
            for index in range(len(state.cells) if change else 0):
                cell = state.cells[index]
                cell.heard_count[operator] += change * state.hears[signal.cell, index]
                if (cell.heard_count[operator] > 0) != cell.heard_busy >> operator & 1:
                    cell.heard_busy ^= 1 << operator
                    cell.changed |= cell.busy != 0
                    run.news = True


@part
def apply_caps(state: State) -> None:
    """Stop an operator's lending or borrowing for the rest of the second, if one more slot could pass its cap."""
    run = state.run[0]
    fresh = run.cap_second != run.now // SLOTS_PER_STEP
    run.cap_second = run.now // SLOTS_PER_STEP
    lenders = borrowers = 0
    for index in range(len(state.operators)):
        operator = state.operators[index]
        if fresh:
            operator.lent_this_second = operator.borrowed_this_second = 0
        lenders |= (operator.lent_this_second + operator.most_lent_in_a_slot > operator.lend_cap) << index
        borrowers |= (operator.borrowed_this_second + operator.most_borrowed_in_a_slot > operator.borrow_cap) << index
    if lenders != run.lenders_at_cap or borrowers != run.borrowers_at_cap:
        run.lenders_at_cap, run.borrowers_at_cap, run.news = lenders, borrowers, True
        for index in range(len(state.cells)):
            state.cells[index].changed = state.cells[index].undecided = True


@part
def slots_within_caps(state: State) -> int:
    """How many slots can pass before `apply_caps` might change anything."""
    run = state.run[0]
    span: int = SLOTS_PER_STEP - run.now % SLOTS_PER_STEP
    for index in range(len(state.operators)):
        operator = state.operators[index]
        if not run.lenders_at_cap >> index & 1:
            span = min(span, (operator.lend_cap - operator.lent_this_second) // operator.most_lent_in_a_slot)
        if not run.borrowers_at_cap >> index & 1:
            span = min(span, (operator.borrow_cap - operator.borrowed_this_second) // operator.most_borrowed_in_a_slot)
    return span
