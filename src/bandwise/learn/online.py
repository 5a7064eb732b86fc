"""Experience replay for networks that learn inside a simulation.

Consecutive slots mostly look alike, so a replay buffer holds few distinct samples. Each is stored once. Its gradient is
computed once and weighted by how often the batch drew it, which gives the same update as the plain batch.
"""

from typing import NamedTuple

import numpy as np

from bandwise.compiled.bits import float_bits
from bandwise.compiled.draws import below, fork
from bandwise.compiled.jit import part
from bandwise.core.arrays import Floats, Ints
from bandwise.learn.descent import TrainState, adam_step, add_gradient


class Replay(NamedTuple):
    """The latest samples of each of several networks."""

    ring: Ints  # [network, place], the row that holds each sample
    remembered: Ints  # [network], since the start
    rows: Floats  # [network, row, column]: inputs, then targets
    rows_used: Ints  # [network]
    hashes: Ints  # [network, row]
    copies: Ints  # [network, row], places in the ring
    drawn: Ints  # [row], zero between updates

    @staticmethod
    def empty(nets: TrainState, capacity: int) -> Replay:
        """Buffers of `capacity` samples. A spare row holds a new sample until the oldest is removed."""
        count, columns = len(nets.weights), int(nets.sizes[0] + nets.sizes[-1])
        return Replay(
            np.zeros((count, capacity), np.int32),
            np.zeros(count, np.int64),
            np.zeros((count, capacity + 1, columns), np.float32),
            np.zeros(count, np.int64),
            np.zeros((count, capacity + 1), np.int64),
            np.zeros((count, capacity + 1), np.int32),
            np.zeros(capacity + 1, np.int32),
        )


@part
def add_sample(replay: Replay, network: int, sample: Floats, times: int) -> None:
    """Add `times` copies of a sample. In a full buffer they replace the oldest samples."""
    ring, copies = replay.ring[network], replay.copies[network]
    row, place = _row_for(replay, network, sample), replay.remembered[network] % len(ring)
    times = min(times, len(ring))
    empty_places = len(ring) - replay.remembered[network]
    for count in range(times):
        if count >= empty_places:
            copies[ring[place]] -= 1
        ring[place] = row
        place = place + 1 if place + 1 < len(ring) else 0
    copies[row] += times
    replay.remembered[network] += times


@part
def _row_for(replay: Replay, network: int, sample: Floats) -> int:
    """The row that holds this sample, found by a 64-bit hash. A new sample is copied to a free row."""
    digest, free = 0, replay.rows_used[network]
    for column in range(len(sample)):
        digest ^= fork(column, float_bits(sample[column]))
    for row in range(replay.rows_used[network]):
        if replay.hashes[network, row] == digest:
            return row
        if not replay.copies[network, row]:
            free = min(free, row)
    replay.rows_used[network] = max(replay.rows_used[network], free + 1)
    replay.hashes[network, free] = digest
    for column in range(len(sample)):
        replay.rows[network, free, column] = sample[column]
    return int(free)


@part
def train_on_replay(nets: TrainState, replay: Replay, network: int, batch: int, learning_rate: float, key: int) -> None:
    """Update a network on a batch drawn with replacement from its replay buffer, unless that is empty."""
    held = min(replay.remembered[network], replay.ring.shape[1])
    if not held:
        return
    key = fork(fork(key, network), nets.updates[network])
    for draw in range(batch):
        replay.drawn[replay.ring[network, below(key, draw, held)]] += 1
    for row in range(replay.rows_used[network]):
        if replay.drawn[row]:
            add_gradient(nets, network, replay.rows[network, row], replay.drawn[row] / batch)
            replay.drawn[row] = 0
    adam_step(nets, network, learning_rate)
