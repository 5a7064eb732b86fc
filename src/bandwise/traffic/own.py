"""Traffic from a user's own function, played in a circle as a packet trace is."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from pydantic import Field

from bandwise.core.episodes import Episode
from bandwise.core.errors import InputError
from bandwise.core.memo import shared
from bandwise.core.plugins import blaming, find_registered, registered
from bandwise.core.settings import Name, Settings
from bandwise.traffic.replay import PacketLoop

MOST_PACKETS = 10_000_000


class OwnTraffic(Settings):
    """Each episode draws one user's packets anew. Every user plays them, from a starting point of its own."""

    model: Literal["own"]
    name: Name
    """The name that `register_traffic` gave the function."""
    settings: dict[str, bool | int | float | str] = Field(default_factory=dict)
    """Its keyword arguments."""

    def own_names(self) -> list[tuple[str, str]]:
        """See `catalog.own_code`."""
        return [("traffic model", self.name)]

    def loop(self, episode: Episode) -> PacketLoop:
        """An episode's packets."""
        return _loop(self, episode)

    def mean_rate_bps(self) -> float:
        """One user's mean rate in the first training episode."""
        gaps_s, bits = self.loop(Episode(0, "train", 0))
        return float(bits.sum(dtype=np.float64) / gaps_s.sum())

    def __repr_args__(self) -> Iterator[tuple[str | None, Any]]:
        # Results are shared by the repr of a scenario, so it must change when a notebook defines the function anew.
        yield from super().__repr_args__()
        function = registered.get(("traffic model", self.name))
        _kept.add(function)
        yield "stamp", id(function)


_kept: set[object] = set()  # so that no id is ever used again


@shared(8)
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
