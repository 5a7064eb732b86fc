"""A slice's UEs as sources of packets, started anew for each episode."""

import numpy as np

from bandwise.core.arrays import Floats, Records
from bandwise.core.episodes import Episode
from bandwise.traffic.arrivals import Law
from bandwise.traffic.models import CONSTANT, Drawn, Poisson, Traffic
from bandwise.traffic.replay import PacketLoop, PacketTrace

_Replay = tuple[Law, Floats]  # and the slot in which each packet of the loop is due


class Sources:
    """A traffic model for some UEs. What does not change between episodes is worked out once."""

    def __init__(self, traffic: Traffic, ues: int, slot_s: float) -> None:
        self._traffic, self._slot_s = traffic, slot_s
        self._held_out = traffic.block_count("test") if isinstance(traffic, PacketTrace) else 0
        self._replays: dict[int | None, _Replay] = {}
        if isinstance(traffic, Drawn):
            (gap_s, size_bits), (gaps, sizes) = traffic.means(ues), traffic.shapes()
            self._gap_slots = gap_s / slot_s
            gaps, sizes = gaps * np.float32(min(self._gap_slots, 1e30)), sizes * np.float32(size_bits)
            self._law = Law(gaps, sizes, traffic.jitters_s(gap_s) / np.float32(slot_s), np.zeros((0, 2)))

    def start(self, sources: Records, episode: Episode, stream: str) -> Law:
        """Set each UE's place at the start of an episode, and return the law that they follow."""
        generator = episode.generator(stream)
        sources["key"], phases = generator.integers(2**63, size=len(sources)), generator.random(len(sources))
        if isinstance(self._traffic, Drawn):
            sources["due_slots"] = self._gap_slots * (
                -np.log1p(-phases) if isinstance(self._traffic, Poisson) else phases
            )
            return self._law
        if self._held_out:
            period = episode.number % self._held_out if episode.split == "test" else None
            if period not in self._replays:
                self._replays[period] = self._replay(self._traffic.loop(episode))
            law, times = self._replays[period]
        else:
            law, times = self._replay(self._traffic.loop(episode))
        if len(times) and times[-1] > 0:
            sources["number"] = np.searchsorted(times, phases * times[-1])
            sources["due_slots"] = times[sources["number"]] - phases * times[-1]
        else:
            sources["due_slots"] = np.inf
        return law

    def _replay(self, loop: PacketLoop) -> _Replay:
        gaps = loop.gaps_s / self._slot_s
        return Law(CONSTANT, CONSTANT, CONSTANT[:0], np.stack([np.roll(gaps, -1), loop.bits], axis=1)), np.cumsum(gaps)
