"""Choosing which busy cells stay silent so that their neighbours finish sooner.

Both rules raise the sum, over the cells that transmit, of rate / (bits left + a tenth of a file), on mean gains.
"""

from typing import NamedTuple

import numpy as np

from bandwise.core.arrays import Floats, Ints
from bandwise.core.jit import part
from bandwise.problems.sharing.channel import efficiency
from bandwise.problems.sharing.engine import want
from bandwise.problems.sharing.protection import allowed_bands
from bandwise.problems.sharing.queues import queue_of
from bandwise.problems.sharing.state import NONE, State

MOST_SEARCHED_IN_FULL = 7


class Contest(NamedTuple):
    """Working space. Rates are tabled when files come or go, so each slot has only to weigh them."""

    busy: Ints  # [contender], its cell
    weights: Floats  # [contender]
    rates: Floats  # [option, contender]
    pair_rates: Floats  # [cell, neighbour, 2]: the cell's rate beside that neighbour, and the rate it costs it


def new_contest(state: State) -> Contest:
    """Space for as many contenders as there are cells."""
    count = len(state.cells)
    return Contest(
        np.zeros(count, np.int64),
        np.zeros(count),
        np.zeros((max(2**MOST_SEARCHED_IN_FULL, count + 1), count), np.float32),
        np.zeros((*state.neighbours.shape, 2), np.float32),
    )


@part
def find_fronts(state: State, busy: Ints, by_age: bool) -> int:
    """Mark in each cell the served file that is oldest or has the fewest bits left. Lists and counts busy cells."""
    count = 0
    for index in range(len(state.cells)):
        cell = state.cells[index]
        cell.front, least = NONE, 2**62
        for operator in range(len(state.operators) if cell.busy else 0):
            served = queue_of(state, index, operator).served
            if served != NONE and (rank := served if by_age else state.files[served].left_bits) < least:
                cell.front, cell.front_file, least = operator, served, rank
        if cell.busy:
            busy[count] = index
            count += 1
    return count


@part
def give_to_front(state: State, cell_index: int) -> None:
    """Give the front operator every band it may use, or leave them silent. Owners keep the rest."""
    cell = state.cells[cell_index]
    taken = 0 if cell.front == NONE else allowed_bands(state, cell_index, cell.front)
    for operator in range(len(state.operators)):
        bands = taken * (not cell.silent) if operator == cell.front else 1 << operator & ~taken
        want(state, cell_index, operator, bands)


@part
def left_bits(state: State, cell: int) -> int:
    """What remains of a busy cell's front file."""
    left: int = state.files[state.cells[cell].front_file].left_bits
    return left


@part
def urgency(state: State, cell: int) -> float:
    """The weight of a busy cell's rate."""
    weight: float = 1 / (left_bits(state, cell) + 0.1 * state.run[0].mean_file_bits)
    return weight


@part
def gain(state: State, cell: int, site: int) -> float:
    """The mean SNR from a site to the user of a busy cell's front file."""
    snr: float = state.gains[state.files[state.cells[cell].front_file].user, site]
    return snr


@part
def mean_rate(state: State, cell: int, interference: float) -> float:
    """The bit/s/Hz of a busy cell's front file, with no fading."""
    return float(efficiency(state.run[0], np.float32(gain(state, cell, cell) / (1 + max(interference, 0)))))


@part
def mute_pairwise(state: State, contest: Contest, count: int, fresh: bool) -> None:
    """Silence a cell if, for it and one neighbour with fewer bits left, the sum is higher with that one alone."""
    for position in range(count):
        cell, silent = contest.busy[position], False
        for rank in range(state.neighbours.shape[1]):
            other, rates = state.neighbours[cell, rank], contest.pair_rates[cell, rank]
            if not state.cells[other].busy:
                continue
            if fresh:
                rates[0] = mean_rate(state, cell, gain(state, cell, other))
                rates[1] = mean_rate(state, other, 0.0) - mean_rate(state, other, gain(state, other, cell))
            if left_bits(state, other) < left_bits(state, cell):
                silent |= rates[1] * urgency(state, other) > rates[0] * urgency(state, cell)
        state.cells[cell].silent = silent


@part
def mute_jointly(state: State, contest: Contest, count: int, fresh: bool) -> None:
    """Let the best subset of busy cells transmit. Among many, switch one cell at a time while that helps."""
    for position in range(count):
        contest.weights[position] = urgency(state, contest.busy[position])
    if count <= MOST_SEARCHED_IN_FULL:
        if fresh:
            _table_subsets(state, contest, count)
        best = _best_option(contest, 1 << count, count)
        for position in range(count):
            state.cells[contest.busy[position]].silent = best >> position & 1
        return
    for _ in range(4 * count):
        if fresh:
            _table_switches(state, contest, count)
        best = _best_option(contest, count + 1, count)
        if not best:
            return
        state.cells[contest.busy[best - 1]].silent ^= True
        fresh = True
    _table_switches(state, contest, count)


@part
def _best_option(contest: Contest, options: int, count: int) -> int:
    best, most = 0, -1.0
    for option in range(options):
        total = 0.0
        for position in range(count):
            total += contest.rates[option, position] * contest.weights[position]
        if total > most:
            best, most = option, total
    return best


@part
def _table_subsets(state: State, contest: Contest, count: int) -> None:
    """Option `n` silences the contenders whose bits are set in `n`."""
    for position in range(count):
        cell = contest.busy[position]
        for silent in range(1 << count):
            interference = 0.0
            for other in range(count):
                if other != position and not silent >> other & 1:
                    interference += gain(state, cell, contest.busy[other])
            contest.rates[silent, position] = 0 if silent >> position & 1 else mean_rate(state, cell, interference)


@part
def _table_switches(state: State, contest: Contest, count: int) -> None:
    """Option 0 changes nothing, and option `n` switches contender `n` - 1 on or off."""
    for position in range(count):
        cell, interference = contest.busy[position], 0.0
        for other in range(count):
            if other != position and not state.cells[contest.busy[other]].silent:
                interference += gain(state, cell, contest.busy[other])
        silent, rate = state.cells[cell].silent, mean_rate(state, cell, interference)
        for other in range(count):
            site = contest.busy[other]
            change = gain(state, cell, site) * (1 if state.cells[site].silent else -1)
            contest.rates[other + 1, position] = 0 if silent else mean_rate(state, cell, interference + change)
        contest.rates[0, position], contest.rates[position + 1, position] = rate * (not silent), rate * silent
