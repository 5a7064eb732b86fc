"""What agents see, and the labels that the paper's learner predicts."""

import numpy as np

from bandwise.compiled.bits import count_ones
from bandwise.compiled.jit import part
from bandwise.core.arrays import Floats, Ints, Record
from bandwise.problems.sharing.engine.fronts import find_fronts, gain, left_bits, mean_rate, urgency
from bandwise.problems.sharing.engine.protection import allowed_bands
from bandwise.problems.sharing.engine.queues import queue_of
from bandwise.problems.sharing.engine.slots import next_multiple
from bandwise.problems.sharing.engine.state import NONE, SLOTS_PER_STEP, State

REPORT_SLOTS = 20
_MOST_FILES_SEEN = 8
_TYPICAL_EFFICIENCY = 4.0

# A neighbour is "ahead" if its front file has fewer bits left. The "rival" is the one ahead that this cell
# costs the most. A cost is the rate that a neighbour loses, weighed by its urgency against this cell's.
NEIGHBOUR_FEATURES = (
    "cells_ahead",
    "cells_behind",
    "bits_left",
    "age",
    "files_in_cell",
    "borrowable_bands",
    "rate_among_all",
    "rate_among_those_ahead",
    "cost_to_those_ahead",
    "cost_to_those_behind",
    "cost_to_rival",
    "rate_beside_rival",
    "rival_bits_left",
    "rival_files_in_cell",
    "rival_rate_among_those_ahead",
    "rival_cost_to_its_rival",
)
(
    AHEAD,
    _BEHIND,
    _LEFT,
    _AGE,
    _FILES,
    BORROWABLE,
    _RATE_ALL,
    _RATE_AHEAD,
    _COST_AHEAD,
    _COST_BEHIND,
    _COST_RIVAL,
    _RATE_RIVAL,
    _OF_RIVAL,
) = range(13)
_SEEN_OF_RIVAL = (_LEFT, _FILES, _RATE_AHEAD, _COST_RIVAL)


def queue_features(names: list[str]) -> tuple[str, ...]:
    """The paper's state: each operator's queue, and the share of the last period that it spent on each band."""
    return tuple(feature for name in names for feature in (f"files.{name}", *(f"sent.{name}.{band}" for band in names)))


def load_features(names: list[str]) -> tuple[str, ...]:
    """What the paper's text has operators exchange, though its network does not see it."""
    return tuple(f"{feature}.{name}" for name in names for feature in ("users", "arrival_rate"))


@part
def view_cell(state: State, cell: int, rates: Floats, view: Floats) -> None:
    """Write the queue features and then the load features. `rates` are [step, operator]."""
    run, count = state.run[0], len(state.operators)
    step = min(run.now // SLOTS_PER_STEP, len(rates) - 1)
    for operator in range(count):
        queue, first, load = queue_of(state, cell, operator), operator * (count + 1), count * (count + 1) + 2 * operator
        view[first] = min(queue.length, _MOST_FILES_SEEN) / 2
        for band in range(count):
            view[first + 1 + band] = queue.slots_sent[band] / run.slots_since_decision if queue.slots_sent[band] else 0
        view[load], view[load + 1] = state.operators[operator].ues / 10, rates[step, operator]


@part
def account(state: State, span: int) -> None:
    """Add `span` slots of the present transmissions to the record of the decision period."""
    count = len(state.operators)
    state.run[0].slots_since_decision += span
    for cell in range(len(state.cells)):
        busy = state.cells[cell].busy
        for operator in range(count if busy else 0):
            queue, taken = queue_of(state, cell, operator), busy
            if queue.length:
                for other in range(count):
                    taken |= queue_of(state, cell, other).sends * (other != operator)
                queue.slots_with_data += span
                for band in range(count):
                    queue.slots_sent[band] += span * (queue.sends >> band & 1)
                    queue.slots_free[band] += span * (band == operator or not taken >> band & 1)


@part
def rewarded_bands(queue: Record, count: int) -> int:
    """The bands whose reward is +1 and not -1, whether chosen or not.

    They are an operator's own band, and each whose owner had no data and which no third party used, in most of the
    period's slots with data. The paper's Algorithm 1 was not available; this encodes the aims that its text states.
    """
    bands = 0
    for band in range(count if queue.slots_with_data else 0):
        bands |= (2 * queue.slots_free[band] > queue.slots_with_data) << band
    return bands


@part
def start_period(state: State) -> None:
    """Clear the record of the decision period."""
    state.run[0].slots_since_decision = 0
    for index in range(len(state.queues)):
        queue = state.queues[index]
        for band in range(len(state.operators) if queue.slots_with_data else 0):
            queue.slots_sent[band] = queue.slots_free[band] = 0
        queue.slots_with_data = 0


@part
def report_is_due(run: Record) -> bool:
    """Cells tell their neighbours their backlog and gains when a queue or mask changes, and also every 20 ms."""
    due: bool = run.news or run.now >= run.report_slot
    return due


@part
def exchange_reports(state: State, views: Floats, cell_lists: Ints, heard: Floats) -> int:
    """Write the neighbour features [cell, feature] of each busy cell, which it lists in `cell_lists[0]` and counts.

    `cell_lists` is [2, cell] and `heard` is [cell].
    """
    run, busy, rivals = state.run[0], cell_lists[0], cell_lists[1]
    run.news, run.report_slot = False, next_multiple(run.now, REPORT_SLOTS)
    count = find_fronts(state, busy, False)
    for position in range(count):
        heard[busy[position]] = 0
        for other in range(count):
            heard[busy[position]] += gain(state, busy[position], busy[other]) * (other != position)
    for position in range(count):
        _view_self(state, busy[position], heard, views[busy[position]])
        rivals[position] = _view_neighbours(state, busy[position], heard, views[busy[position]])
    for position in range(count):
        for offset in range(len(_SEEN_OF_RIVAL) if rivals[position] != NONE else 0):
            views[busy[position], _OF_RIVAL + offset] = views[rivals[position], _SEEN_OF_RIVAL[offset]]
    return count


@part
def _view_self(state: State, index: int, heard: Floats, view: Floats) -> None:
    run, cell, files = state.run[0], state.cells[index], 0
    for feature in range(len(view)):
        view[feature] = 0
    for operator in range(len(state.operators)):
        files += queue_of(state, index, operator).length
    view[_LEFT] = min(left_bits(state, index) / run.mean_file_bits, 4)
    view[_AGE] = (run.now - state.arrivals[cell.front_file].slot) / run.deadline_slots
    view[_FILES] = min(files - 1, _MOST_FILES_SEEN) / 2
    view[BORROWABLE] = (count_ones(np.uint64(allowed_bands(state, index, cell.front))) - 1) / len(state.operators)
    view[_RATE_ALL] = mean_rate(state, index, heard[index]) / _TYPICAL_EFFICIENCY


@part
def _view_neighbours(state: State, cell: int, heard: Floats, view: Floats) -> int:
    """Fill in what the busy neighbours add, and return the rival."""
    rival, heard_ahead = NONE, 0.0
    for rank in range(state.neighbours.shape[1]):
        other = state.neighbours[cell, rank]
        if not state.cells[other].busy:
            continue
        mine, weight = gain(state, other, cell), urgency(state, other) / urgency(state, cell)
        cost = mean_rate(state, other, heard[other] - mine) - mean_rate(state, other, heard[other])
        ahead = (left_bits(state, other), other) < (left_bits(state, cell), cell)
        view[AHEAD if ahead else _BEHIND] += 0.5
        view[_COST_AHEAD if ahead else _COST_BEHIND] += _squashed(weight * cost)
        if ahead:
            heard_ahead += gain(state, cell, other)
            cost_alone = _squashed(weight * (mean_rate(state, other, 0.0) - mean_rate(state, other, mine)))
            if rival == NONE or cost_alone > view[_COST_RIVAL]:
                rival, view[_COST_RIVAL] = other, cost_alone
    view[_RATE_AHEAD] = mean_rate(state, cell, heard_ahead) / _TYPICAL_EFFICIENCY
    if rival != NONE:
        view[_RATE_RIVAL] = mean_rate(state, cell, gain(state, cell, rival)) / _TYPICAL_EFFICIENCY
    return rival


@part
def _squashed(cost: float) -> float:
    """Near `cost` over a typical rate while it is small, and never above 3."""
    return 3 * cost / (cost + 3 * _TYPICAL_EFFICIENCY)
