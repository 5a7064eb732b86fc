"""Choosing which busy cells stay silent so that their neighbours finish sooner.

Both rules maximise the sum, over the cells that transmit, of rate / (bits left + a tenth of a file), on mean gains.
"""

from typing import NamedTuple

import numpy as np

from bandwise.compiled.jit import part
from bandwise.core.arrays import Floats, Ints
from bandwise.problems.sharing.engine.fronts import gain, left_bits, mean_rate, urgency
from bandwise.problems.sharing.engine.state import State

MOST_SEARCHED_IN_FULL = 7


class Tables(NamedTuple):
    """Scratch buffers. Rates are computed when a file arrives or ends, and each slot only weights them."""

    busy: Ints  # [contender], its cell
    weights: Floats  # [contender]
    rates: Floats  # [option, contender]
    pair_rates: Floats  # [cell, neighbour, 2]: the cell's rate beside that neighbour, and the rate it costs it


def new_muting_tables(state: State) -> Tables:
    """Tables large enough for all cells to be busy. A contender is a busy cell."""
    count = len(state.cells)
    return Tables(
        np.zeros(count, np.int64),
        np.zeros(count),
        np.zeros((max(2**MOST_SEARCHED_IN_FULL, count + 1), count), np.float32),
        np.zeros((*state.neighbours.shape, 2), np.float32),
    )


@part
def mute_pairwise(state: State, tables: Tables, count: int, fresh: bool) -> None:
    """Silence a cell if, for it and one neighbour with fewer bits left, the sum is higher with that one alone."""
    for position in range(count):
        cell, silent = tables.busy[position], False
        for rank in range(state.neighbours.shape[1]):
            other, rates = state.neighbours[cell, rank], tables.pair_rates[cell, rank]
            if not state.cells[other].busy:
                continue
            if fresh:
                rates[0] = mean_rate(state, cell, gain(state, cell, other))
                rates[1] = mean_rate(state, other, 0.0) - mean_rate(state, other, gain(state, other, cell))
            if left_bits(state, other) < left_bits(state, cell):
                silent |= rates[1] * urgency(state, other) > rates[0] * urgency(state, cell)
        state.cells[cell].silent = silent


@part
def mute_jointly(state: State, tables: Tables, count: int, fresh: bool) -> None:
    """Let the best subset of busy cells transmit. Among many, switch one cell at a time while that helps."""
    for position in range(count):
        tables.weights[position] = urgency(state, tables.busy[position])
    if count <= MOST_SEARCHED_IN_FULL:
        if fresh:
            _table_subsets(state, tables, count)
        best = _best_option(tables, 1 << count, count)
        for position in range(count):
            state.cells[tables.busy[position]].silent = best >> position & 1
        return
    for _ in range(4 * count):
        if fresh:
            _table_switches(state, tables, count)
        best = _best_option(tables, count + 1, count)
        if not best:
            return
        state.cells[tables.busy[best - 1]].silent ^= True
        fresh = True
    _table_switches(state, tables, count)


@part
def _best_option(tables: Tables, options: int, count: int) -> int:
    best, most = 0, -1.0
    for option in range(options):
        total = 0.0
        for position in range(count):
            total += tables.rates[option, position] * tables.weights[position]
        if total > most:
            best, most = option, total
    return best


@part
def _table_subsets(state: State, tables: Tables, count: int) -> None:
    """Option `n` silences the contenders whose bits are set in `n`."""
    for position in range(count):
        cell = tables.busy[position]
        for silent in range(1 << count):
            interference = 0.0
            for other in range(count):
                if other != position and not silent >> other & 1:
                    interference += gain(state, cell, tables.busy[other])
            tables.rates[silent, position] = 0 if silent >> position & 1 else mean_rate(state, cell, interference)


@part
def _table_switches(state: State, tables: Tables, count: int) -> None:
    """Option 0 changes nothing, and option `n` switches contender `n` - 1 on or off."""
    for position in range(count):
        cell, interference = tables.busy[position], 0.0
        for other in range(count):
            if other != position and not state.cells[tables.busy[other]].silent:
                interference += gain(state, cell, tables.busy[other])
        silent, rate = state.cells[cell].silent, mean_rate(state, cell, interference)
        for other in range(count):
            site = tables.busy[other]
            change = gain(state, cell, site) * (1 if state.cells[site].silent else -1)
            tables.rates[other + 1, position] = 0 if silent else mean_rate(state, cell, interference + change)
        tables.rates[0, position], tables.rates[position + 1, position] = rate * (not silent), rate * silent
