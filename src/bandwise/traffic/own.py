"""Traffic from a user's own function, replayed in a loop like a packet trace."""

from typing import Literal

import numpy as np
from pydantic import Field

from bandwise.core.episodes import Episode
from bandwise.core.errors import InputError
from bandwise.core.plugins import blaming, find_registered
from bandwise.core.settings import Name, Settings, derived
from bandwise.traffic.replay import PacketLoop

MOST_PACKETS = 10_000_000
_FIRST = Episode(0, "train", 0)


class OwnTraffic(Settings):
    """Each episode draws a new list of packets. Every UE replays that list, from its own starting point."""

    model: Literal["own"]
    name: Name
    """The name that `register_traffic` gave the function."""
    settings: dict[str, bool | int | float | str] = Field(default_factory=dict)
    """Its keyword arguments."""

    def own_names(self) -> list[tuple[str, str]]:
        """See `plugins.own_names`."""
        return [("traffic model", self.name)]

    def loop(self, episode: Episode) -> PacketLoop:
        """An episode's packets."""
        return _first_loop(self) if episode == _FIRST else _loop(self, episode)

    def mean_rate_bps(self) -> float:
        """One UE's mean rate in the first training episode."""
        return self.loop(_FIRST).mean_rate_bps()


@derived
def _first_loop(traffic: OwnTraffic) -> PacketLoop:
    return _loop(traffic, _FIRST)


def _loop(traffic: OwnTraffic, episode: Episode) -> PacketLoop:
    draw, label = find_registered("traffic model", traffic.name), f'The traffic model "{traffic.name}"'
    with blaming(label):
        gaps_s, bits = np.broadcast_arrays(*draw(episode.generator(f"own/{traffic.name}"), **traffic.settings))
        if gaps_s.ndim != 1 or not 1 <= len(gaps_s) <= MOST_PACKETS:
            raise InputError(f"{label} gave the shape {gaps_s.shape}. Return 1 to {MOST_PACKETS:,} gaps and sizes.")
        gaps_s, bits = gaps_s.astype(np.float64), bits.astype(np.float32)
    if not (gaps_s.min() >= 0 and 0 < gaps_s.sum() < np.inf and 1 <= bits.min() <= bits.max() <= 8e9):
        raise InputError(f"{label} must return gaps of 0 s or more, not all 0, and sizes of 1 to 8e9 bits.")
    return PacketLoop(gaps_s, bits)
