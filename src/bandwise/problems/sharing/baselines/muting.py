"""Choosing which busy cells stay silent so that their neighbours finish sooner.

Both rules raise the sum, over the cells that transmit, of rate / (bits left + a tenth of a file), on mean gains.
"""

from typing import NamedTuple

import numpy as np

from bandwise.compiled.jit import part
from bandwise.core.arrays import Floats, Ints
from bandwise.problems.sharing.engine.fronts import gain, left_bits, mean_rate, urgency
from bandwise.problems.sharing.engine.state import State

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
