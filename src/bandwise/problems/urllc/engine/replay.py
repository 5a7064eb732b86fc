"""A user's packet trace as URLLC arrivals: its times and sizes, with widths and powers drawn as usual."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bandwise.core.arrays import Floats, Records
from bandwise.core.episodes import Episode
from bandwise.core.errors import InputError
from bandwise.problems.urllc.engine.state import NEVER, TRACED
from bandwise.problems.urllc.scenario import LONGEST_PACKET, MOST_ARRIVALS_PER_STEP, UrllcScenario, UrllcTrace

_WIDTHS_SAMPLED = 64


@dataclass(frozen=True)
class Replay:
    """A trace in steps. Loop 0 is all the training data joined, and each later loop is one held-out period."""

    packets: Records  # TRACED [packet], loop after loop
    firsts: list[int]  # [loop + 1]
    times: list[Floats]  # [loop][packet], from the loop's start, which its last packet also marks
    speed: float
    """How many times faster than it was captured the trace is replayed."""
    load: float
    rate: float
    """Packets a step. Like the load and the mean length, it is measured on the training data."""
    mean_length: float
    longest_in_training: int
    longest: int

    def place(self, starts: Records, episodes: Sequence[Episode]) -> None:
        """Start each episode at a random moment of its loop."""
        for start, episode in zip(starts, episodes, strict=True):
            loop = 1 + episode.number % (len(self.times) - 1) if episode.split == "test" else 0
            times, first = self.times[loop], self.firsts[loop]
            start["trace_first"], start["trace_end"], start["first_gap"] = first, first + len(times), NEVER
            if len(times):
                moment = times[-1] * (episode.key("moment") % 2**53 / 2**53)
                index = int(np.searchsorted(times, moment))
                start["trace_at"], start["first_gap"] = first + index, times[index] - moment


def _mean_demand(scenario: UrllcScenario, prb_steps: Floats) -> Floats:
    """A packet's mean length, length x width and length x power, over the widths and powers that it may draw."""
    sizes, counts = np.unique(np.maximum(np.ceil(prb_steps), 1), return_counts=True)
    means = np.zeros(3)
    for share, (narrowest, widest), power in scenario.packets.demands():
        widths = np.linspace(narrowest, widest, min(widest - narrowest + 1, _WIDTHS_SAMPLED)).round()
        lengths = np.array([np.ceil(sizes / width) @ counts for width in widths]) / counts.sum()
        means += share * np.array([lengths.mean(), (lengths * widths).mean(), lengths.mean() * sum(power) / 2])
    return means


def replay_of(scenario: UrllcScenario, trace: UrllcTrace) -> Replay:
    """The trace at the scenario's pace."""
    held_out = [Episode(0, "test", number) for number in range(trace.block_count("test"))]
    loops = [trace.loop(episode) for episode in (Episode(0, "train", 0), *held_out)]
    packets = np.zeros(sum(len(loop.bits) for loop in loops), TRACED)
    packets["prb_steps"] = np.concatenate([loop.bits for loop in loops], dtype=np.float64) / trace.block_size_bits
    training = packets["prb_steps"][: len(loops[0].bits)]
    longest_in_training, longest = (
        int(max(1, np.ceil(sizes.max() / scenario.packets.least_width))) for sizes in (training, packets["prb_steps"])
    )
    if longest > LONGEST_PACKET:
        raise InputError(
            f"{trace.file}: its largest packet would last {longest:,} steps, and the limit is {LONGEST_PACKET:,}. "
            "Check trace.unit, or raise trace.block_size or packets.width."
        )
    mean_length, prbs, power = _mean_demand(scenario, training)
    captured_rate = scenario.step_s / loops[0].gaps_s.mean()
    captured_load = captured_rate * scenario.load_of(prbs, power)
    speed = scenario.load / captured_load if trace.pace == "load" else 1.0
    gaps = [loop.gaps_s / (speed * scenario.step_s) for loop in loops]
    if any(len(gap) > MOST_ARRIVALS_PER_STEP * gap.sum() for gap in gaps):
        raise InputError(
            f"{trace.file}: over {MOST_ARRIVALS_PER_STEP:,} packets would arrive in the mean step. "
            "Check trace.time_unit, or lower load."
        )
    packets["gap"] = np.concatenate(gaps)
    firsts = np.cumsum([0, *map(len, gaps)]).tolist()
    times = [gap.cumsum() for gap in gaps]
    load, rate = speed * captured_load, speed * captured_rate
    return Replay(
        packets, firsts, times, float(speed), float(load), float(rate), mean_length, longest_in_training, longest
    )
