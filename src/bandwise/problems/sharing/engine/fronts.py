"""A cell's front file, which may use all the cell's bands, and the gains and rate of its UE."""

import numpy as np

from bandwise.compiled.jit import part
from bandwise.core.arrays import Ints
from bandwise.problems.sharing.engine.channel import efficiency
from bandwise.problems.sharing.engine.protection import allowed_bands
from bandwise.problems.sharing.engine.queues import queue_of
from bandwise.problems.sharing.engine.slots import request_bands
from bandwise.problems.sharing.engine.state import NONE, State


@part
def find_fronts(state: State, busy: Ints, by_age: bool) -> int:
    """Choose each cell's front file: the oldest, or that with the fewest bits left. List and count the busy cells."""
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
        request_bands(state, cell_index, operator, bands)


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
    """The mean SNR from a site to the UE of a busy cell's front file."""
    snr: float = state.gains[state.files[state.cells[cell].front_file].ue, site]
    return snr


@part
def mean_rate(state: State, cell: int, interference: float) -> float:
    """The bit/s/Hz of a busy cell's front file, with no fading."""
    return float(efficiency(state.run[0], np.float32(gain(state, cell, cell) / (1 + max(interference, 0)))))
