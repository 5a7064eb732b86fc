"""The baselines, which simulate whole episodes in compiled code."""

from bandwise.compiled.choosing import argmax
from bandwise.compiled.jit import kernel, part
from bandwise.compiled.references import by_reference
from bandwise.core.arrays import Floats
from bandwise.problems.sharing.baselines.muting import Tables, mute_jointly, mute_pairwise
from bandwise.problems.sharing.engine.fronts import find_fronts, give_to_front
from bandwise.problems.sharing.engine.queues import queue_of
from bandwise.problems.sharing.engine.slots import (
    finished,
    next_multiple,
    open_slot,
    request_bands,
    serve,
    steady_slots,
    transmit,
)
from bandwise.problems.sharing.engine.state import FOREVER, NONE, State

FIXED, PROPORTIONAL, GRAB, LEND, POOLED, PAIRWISE, COORDINATED = range(7)


@kernel
def simulate_rule(episode: State, rule: int, period_slots: int, floor: float, tables: Tables, due: Floats) -> None:
    """Simulate a rule that decides every `period_slots`. Only `proportional` uses `floor` and the buffer `due`."""
    state = by_reference(episode)
    run, busy_count, undecided, fresh = state.run[0], 0, True, True
    while True:
        open_slot(state)
        if finished(run):
            return
        news, run.news = run.news, False
        # Pooling a cell's queues is not a decision, so it applies in every slot, whatever the decision period.
        if rule >= POOLED and news:
            busy_count = find_fronts(state, tables.busy, rule == POOLED)
        undecided |= news
        fresh |= news or run.metres_per_slot > 0
        deciding = undecided and (period_slots == 1 or run.now % period_slots == 0)
        if deciding:
            if rule == PAIRWISE:
                mute_pairwise(state, tables, busy_count, fresh)
            elif rule == COORDINATED:
                mute_jointly(state, tables, busy_count, fresh)
            elif rule != POOLED:
                _decide_in_each_cell(state, rule, floor, due)
            # These rules weigh bits, which change from slot to slot.
            undecided, fresh = (
                run.waiting_files > (0 if rule == PROPORTIONAL else 1 if rule > POOLED else FOREVER),
                False,
            )
        for index in range(len(state.cells) if rule >= POOLED and (news or deciding) else 0):
            state.cells[index].silent &= state.cells[index].busy != 0
            if news or state.cells[index].busy:
                give_to_front(state, index)
        transmit(state)
        serve(state, steady_slots(state, next_multiple(run.now, period_slots) if undecided else FOREVER))


@part
def _decide_in_each_cell(state: State, rule: int, floor: float, due: Floats) -> None:
    for index in range(0 if rule == FIXED else len(state.cells)):
        if rule == PROPORTIONAL:
            _split_by_backlog(state, index, floor, due)
            continue
        if not state.cells[index].undecided:
            continue
        state.cells[index].undecided, idle = False, ~state.cells[index].busy
        borrower = _longest_queue(state, index)
        for operator in range(len(state.operators)):
            request_bands(state, index, operator, 1 << operator | (idle if rule == GRAB or operator == borrower else 0))


@part
def _longest_queue(state: State, cell: int) -> int:
    """The operator with the most files, or among equals the oldest, of those that may still borrow."""
    best, length, first = NONE, 0, NONE
    for operator in range(len(state.operators)):
        queue = queue_of(state, cell, operator)
        longer = queue.length > length or (queue.length == length and queue.first < first)
        if longer and not state.run[0].borrowers_at_cap >> operator & 1:
            best, length, first = operator, queue.length, queue.first
    return best


@part
def _split_by_backlog(state: State, cell: int, floor: float, due: Floats) -> None:
    """Owners first take their share from their own groups. Each other group goes to the largest unmet demand."""
    count, total_bits = len(state.operators), 0.0
    for operator in range(count):
        request_bands(state, cell, operator, -1)
        due[operator], index = 0, queue_of(state, cell, operator).first
        while index != NONE:
            due[operator] += state.files[index].left_bits
            index = state.files[index].after
        total_bits += due[operator]
    for operator in range(count):
        own = state.operators[operator].subchannels
        by_backlog = state.run[0].subchannels * due[operator] / total_bits if total_bits else own
        due[operator] = floor * own + (1 - floor) * by_backlog
    for own_groups in (True, False):
        for band in range(count):
            for group in range(state.operators[band].first_group, state.operators[band].end_group):
                if own_groups or not state.holders[cell, group]:
                    holder = band if own_groups else argmax(due, len(due))
                    kept = not own_groups or due[band] >= state.widths[group] / 2
                    state.holders[cell, group] = kept << holder
                    due[holder] -= kept * state.widths[group]
    state.cells[cell].changed |= state.cells[cell].busy != 0
