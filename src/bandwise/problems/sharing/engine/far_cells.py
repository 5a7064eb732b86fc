"""In a large network, all but a UE's strongest neighbours are heard without fading, and only at fixed instants.

So an event costs the same however many cells there are. The guarantee holds all the same: under protection an owner
hears only what its own far cells sent at that instant, which is no more than they would have sent with no sharing.
"""

import numpy as np

from bandwise.compiled.jit import part, vectorised
from bandwise.core.arrays import Floats, Ints, Record
from bandwise.problems.sharing.engine.queues import queue_of
from bandwise.problems.sharing.engine.state import NONE, State

MOST_HEARD_EXACTLY = 19
LONGEST_SAMPLE_SLOTS = 40
_NEAR = 3


def near_and_far(
    neighbours: Ints, homes: Ints, gains: Floats, sampled: bool, candidates: int
) -> tuple[Ints, Ints, Floats]:
    """`listeners`, `near` and `far_gains` for `State`.

    A UE's near cells are its strongest few among its own cell's first `candidates` neighbours.
    """
    if not sampled:
        return np.zeros((len(neighbours), 0), np.int64), np.zeros((0, 0), np.int64), np.zeros((0, 0), np.float32)
    near = neighbours[homes, :candidates]
    near = np.take_along_axis(near, np.argsort(-np.take_along_axis(gains, near, axis=1), axis=1)[:, :_NEAR], axis=1)
    far_gains, hears = gains.copy(), np.eye(len(neighbours), dtype=bool)
    np.put_along_axis(far_gains, np.column_stack([homes, near]), 0, axis=1)
    hears[near, homes[:, None]] = True
    listed = np.argsort(~hears, axis=1, kind="stable")
    return np.where(np.take_along_axis(hears, listed, axis=1), listed, NONE), near, far_gains


@part
def sample_far_cells(state: State) -> None:
    """Note each band's power in every cell in the last slot, and have all rates found again."""
    run, count = state.run[0], len(state.operators)
    run.rates_stale = True
    for band in range(count):
        share = np.float32(1 / state.operators[band].subchannels)
        for cell in range(len(state.cells)):
            held = 0
            for operator in range(count if state.cells[cell].on_air else 0):
                held += queue_of(state, cell, operator).held[band]
            owner = queue_of(state, cell, band)
            state.far_power[0, band, cell] = max(held * share, run.always_interfering)
            state.far_power[1, band, cell] = max(owner.held[band] * share, run.always_interfering)
            owner.heard_for = NONE


@part
def far_interference(state: State, queue: Record, ue: int, band: int) -> np.float32:
    """What a queue's UE hears of the far cells on a band, over the noise."""
    power = state.far_power[int(state.run[0].protecting and band == queue.operator), band]
    return _steady_sum(state.far_gains[ue], power)


@vectorised
def _steady_sum(gains: Floats, power: Floats) -> np.float32:
    """The steady interference that costs as much rate as this sum would under fading.

    To second order, fading lowers the mean log of a sum by half its squares over its square. The near cells' part is
    unknown here, and is taken as half the far ones'. The result still rises with every term.
    """
    total = squares = np.float32(0)
    for cell in range(len(gains)):
        total += gains[cell] * power[cell]
        squares += (gains[cell] * power[cell]) ** 2
    return np.float32(total - squares / (np.float32(3) * total + np.float32(1e-30)))
