"""The traffic models of a scenario file. A `rate` is the mean of all a slice's UEs together."""

import functools
import math
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy import special

from bandwise.compiled.tabulated import EXPONENTIAL, quantile_table
from bandwise.core.arrays import Floats
from bandwise.core.episodes import Episode
from bandwise.core.settings import Quantity, Settings
from bandwise.traffic.own import OwnTraffic
from bandwise.traffic.replay import PacketTrace

Rate = Annotated[float, Quantity("rate", "1 bit/s", "1000 Gbit/s")]
Size = Annotated[float, Quantity("size", "1 B", "1000 MB")]
Gap = Annotated[float, Quantity("time", "1 us", "1 day")]

ONE_PACE = 'give either rate, such as "10 Mbit/s" for the slice, or gap, such as "20 ms" for a UE'
CONSTANT = quantile_table(np.ones_like)


class Drawn(Settings):
    """Traffic whose gaps and sizes are independent draws."""

    def means(self, ues: int) -> tuple[float, float]:
        """One UE's mean gap in seconds, and mean packet in bits."""
        raise NotImplementedError

    def shapes(self) -> tuple[Floats, Floats]:
        """Quantile tables of the gap and the size, each with a mean of 1."""
        raise NotImplementedError

    def jitters_s(self, gap_s: float) -> Floats:
        """The quantile table of how far a packet strays from its beat, or an empty one."""
        return CONSTANT[:0]


class _Sized(Drawn):
    rate_bps: Rate | None = None
    """It may be left out where the slice's profile is in a unit of rate or volume."""
    gap_s: Gap | None = None
    """The mean time between one UE's packets, in place of `rate`."""
    size_bits: Size

    @model_validator(mode="after")
    def _has_one_pace(self) -> Self:
        if self.rate_bps and self.gap_s:
            raise ValueError(ONE_PACE)
        return self

    def means(self, ues: int) -> tuple[float, float]:
        return self.gap_s or self.size_bits * ues / (self.rate_bps or 1), self.size_bits


class Poisson(_Sized):
    """Packets of one size at exponential gaps."""

    model: Literal["poisson"]
    size_bits: Size = 12_000.0

    def shapes(self) -> tuple[Floats, Floats]:
        return EXPONENTIAL, CONSTANT


class Ftp(Poisson):
    """FTP model 3 of TR 36.889: each user's files arrive as a Poisson process."""

    model: Literal["ftp"]  # type: ignore[assignment]
    size_bits: Size = 4e6


class Periodic(_Sized):
    """Packets at a fixed gap, each UE with a phase of its own. With a `spread`, they are video or XR frames."""

    model: Literal["periodic"]
    spread: float = Field(0.0, ge=0, le=0.5)
    """The standard deviation of sizes as a share of `size`. They are normal, cut off at half and 1.5 times it."""
    jitter_s: Annotated[float, Quantity("time", "0 s", "1 h")] = 0.0
    """The standard deviation of a packet's time about its beat. It is cut off at twice that, and at half the gap."""

    def jitters_s(self, gap_s: float) -> Floats:
        if not self.jitter_s:
            return CONSTANT[:0]
        most_s = min(2 * self.jitter_s, 0.499 * gap_s)
        return (_cut_normal(self.jitter_s / (2 * most_s)) - CONSTANT) * np.float32(2 * most_s)

    def shapes(self) -> tuple[Floats, Floats]:
        return CONSTANT, _cut_normal(self.spread) if self.spread else CONSTANT


class Pareto(Drawn):
    """Gaps and sizes that are each min(Pareto, cap), scaled to the given means."""

    model: Literal["pareto"]
    gap_s: Gap
    max_gap_s: Gap
    size_bits: Size
    max_size_bits: Size
    shape: float = Field(1.2, gt=1, le=100)

    @model_validator(mode="after")
    def _caps_hold_the_means(self) -> Self:
        if self.max_gap_s < self.gap_s or self.max_size_bits < self.size_bits:
            raise ValueError("a mean is above its cap. Raise max_gap or max_size")
        return self

    def means(self, ues: int) -> tuple[float, float]:
        return self.gap_s, self.size_bits

    def shapes(self) -> tuple[Floats, Floats]:
        caps = self.max_gap_s / self.gap_s, self.max_size_bits / self.size_bits
        return _capped_pareto(self.shape, caps[0]), _capped_pareto(self.shape, caps[1])


class FullBuffer(Drawn):
    """Every UE always has data. It is not in packets, so none can be late."""

    model: Literal["full-buffer"]

    def means(self, ues: int) -> tuple[float, float]:
        return math.inf, 0.0

    def shapes(self) -> tuple[Floats, Floats]:
        return CONSTANT, CONSTANT


Traffic = Annotated[
    Poisson | Periodic | Pareto | Ftp | FullBuffer | PacketTrace | OwnTraffic, Field(discriminator="model")
]


@functools.lru_cache(32)
def _capped_pareto(shape: float, cap: float) -> Floats:
    low, high = 0.0, 1.0
    for _ in range(60):
        scale = (low + high) / 2
        mean = scale * (shape - (scale / cap) ** (shape - 1)) / (shape - 1)
        low, high = (scale, high) if mean < 1 else (low, scale)
    return quantile_table(lambda chance: np.minimum(scale * chance ** (-1 / shape), cap))


@functools.lru_cache(32)
def _cut_normal(spread: float) -> Floats:
    cut = special.ndtr(-0.5 / spread)
    return quantile_table(lambda chance: np.clip(1 - spread * special.ndtri(cut + chance * (1 - 2 * cut)), 0.5, 1.5))


def lacks_rate(traffic: Traffic) -> bool:
    """Whether a model gives only the packets' shape, and leaves their rate to a profile."""
    return isinstance(traffic, _Sized) and not (traffic.rate_bps or traffic.gap_s)


def mean_load(traffic: Traffic, ues: int) -> tuple[float, float]:
    """Packets and bits a second, from all the UEs together. For a trace, on its training periods."""
    if isinstance(traffic, Drawn):
        gap_s, size_bits = traffic.means(ues)
        return ues / gap_s, ues * size_bits / gap_s
    loop = traffic.loop(Episode(0, "train", 0))
    return ues * len(loop.bits) / max(float(loop.gaps_s.sum()), 1e-9), ues * traffic.mean_rate_bps()
