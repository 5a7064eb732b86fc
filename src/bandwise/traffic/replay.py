"""Replaying a measured packet trace in a loop."""

from itertools import pairwise
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from bandwise.core.arrays import Floats
from bandwise.core.episodes import Episode, Split
from bandwise.core.errors import InputError
from bandwise.core.settings import derived
from bandwise.data.series import Packets
from bandwise.traffic.files import PacketFile
from bandwise.traffic.holdout import Holdout, edges_s, hold_out


class PacketLoop(NamedTuple):
    """Packets to replay in a loop. The gaps add up to the time they were captured in, silences included."""

    gaps_s: Floats  # [packet], float64, the gap before each
    bits: Floats  # [packet], float32

    def mean_rate_bps(self) -> float:
        """Over the whole loop."""
        return float(self.bits.sum(dtype=np.float64) / max(float(self.gaps_s.sum()), 1e-9))


class _Loops(NamedTuple):
    training: PacketLoop
    training_periods: int
    held_out: list[PacketLoop]


class PacketTrace(PacketFile):
    """Traffic that replays a packet trace."""

    model: Literal["trace"]
    holdout: Holdout = "interleaved"

    def read(self) -> Packets:
        """The packets in order of time, checked to include some for training and some for testing."""
        _loops(self)
        return super().read()

    def loop(self, episode: Episode) -> PacketLoop:
        """All the training periods joined, or for a test episode one held-out period, which may be empty."""
        loops = _loops(self)
        return loops.held_out[episode.number % len(loops.held_out)] if episode.split == "test" else loops.training

    def block_count(self, split: Split) -> int:
        """How many independent periods a split has."""
        loops = _loops(self)
        return len(loops.held_out) if split == "test" else loops.training_periods

    def mean_rate_bps(self) -> float:
        """The mean rate over the training periods."""
        return _mean_rate_bps(self)


def packet_periods_s(packets: Packets, holdout: Holdout) -> tuple[list[tuple[float, float]], list[tuple[float, float]]]:
    """The start and end of each training period, and of each held-out one."""
    # The last packet is followed by one mean gap, so that a periodic trace stays periodic when it loops.
    span_s = float(packets.times_s[-1]) * len(packets.bits) / (len(packets.bits) - 1)
    return hold_out(list(pairwise(edges_s(span_s))), holdout)


@derived
def _loops(trace: PacketTrace) -> _Loops:
    packets = PacketFile.read(trace)
    require_test_packets(trace.file, packets, trace.holdout)
    training, held_out = packet_periods_s(packets, trace.holdout)
    return _Loops(_join(packets, training), len(training), [_join(packets, [period]) for period in held_out])


def require_test_packets(file: Path, packets: Packets, holdout: Holdout) -> None:
    """Raise `InputError` if there is nothing to test on."""
    _, held_out = packet_periods_s(packets, holdout)
    if not np.diff(np.searchsorted(packets.times_s, held_out)).any():
        raise InputError(
            f"{file}: no packet lies in the third of the trace that is held out for testing. "
            "Give a longer trace, or change holdout."
        )


@derived
def _mean_rate_bps(trace: PacketTrace) -> float:
    return _loops(trace).training.mean_rate_bps()


def _join(packets: Packets, periods: list[tuple[float, float]]) -> PacketLoop:
    times, bits, elapsed_s = [], [], 0.0
    for start_s, end_s in periods:
        first, last = np.searchsorted(packets.times_s, (start_s, end_s))
        times.append(np.minimum(packets.times_s[first:last] - start_s, end_s - start_s) + elapsed_s)
        bits.append(packets.bits[first:last])
        elapsed_s += end_s - start_s
    times_s = np.concatenate(times)
    return PacketLoop(np.diff(times_s, prepend=times_s[-1:] - elapsed_s), np.concatenate(bits, dtype=np.float32))
