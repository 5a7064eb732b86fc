"""Load curves that scale a mean rate through the day: measured ones, and generated days."""

import functools
import math
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Discriminator, Field, Tag

from bandwise.core.arrays import Floats, Ints
from bandwise.core.episodes import Episode, Split
from bandwise.core.errors import InputError
from bandwise.core.settings import Settings, derived
from bandwise.core.units import DAY_S
from bandwise.data.series import Curve
from bandwise.traffic.clock import GENERATED_ROW_S, clock_of
from bandwise.traffic.files import LoadFile
from bandwise.traffic.holdout import Holdout

Shape = Literal["office", "evening", "afternoon", "flat"]
ROWS_A_DAY = round(DAY_S / GENERATED_ROW_S)

# Each shape is a night-time floor plus bumps of (hour, width in hours, height).
_FLOOR = 0.12
_BUMPS: dict[Shape, tuple[tuple[float, float, float], ...]] = {
    "office": ((10.8, 1.8, 1.0), (14.8, 2.2, 0.72), (20.0, 2.5, 0.1)),
    "afternoon": ((16.3, 2.3, 1.0), (12.3, 1.9, 0.42), (21.0, 1.8, 0.14)),
    "evening": ((21.7, 1.9, 1.0), (18.0, 2.2, 0.3), (12.5, 3.0, 0.24)),
    "flat": (),
}
# Row noise is a sum over recent shocks. Half of its variance is new in each row, and half fades over about an hour.
_MEMORY = np.concatenate([[1.0], 0.53 * 0.85 ** np.arange(23)])
_MEMORY /= np.linalg.norm(_MEMORY)


StepsPerRow = Annotated[
    int | None, Field(ge=1, le=10**9, description="Speeds the clock up, so that a row lasts only this many steps.")
]


class MeasuredProfile(LoadFile):
    """A measured load curve. In a unit of rate or volume, it also gives the mean rate."""

    steps_per_row: StepsPerRow = None
    holdout: Holdout = "interleaved"
    mean: float | None = Field(None, gt=0)
    """The value in a row that stands for the mean rate. By default it is the mean of the training rows."""

    def read(self) -> Curve:
        """The load in rows of equal length, checked not to be zero in all training rows."""
        self.training_mean()
        return super().read()

    @property
    def row_s(self) -> float:
        return self.read().row_s

    def training_mean(self) -> float:
        """The value that stands for the mean rate."""
        return self.mean or _summary(self)[0]

    def mean_rate_bps(self) -> float | None:
        """The mean rate, if the file has a unit."""
        unit_bps = self.read().unit_bps
        return unit_bps and unit_bps * self.training_mean()

    def block_count(self, split: Split) -> int:
        """How many independent periods a split has."""
        _, training, held_out = _summary(self)
        return held_out if split == "test" else training


@derived
def _summary(profile: MeasuredProfile) -> tuple[float, int, int]:
    return summary_of(profile.file, LoadFile.read(profile), profile.holdout, bool(profile.mean))


def summary_of(file: Path, curve: Curve, holdout: Holdout, has_mean: bool = False) -> tuple[float, int, int]:
    """The mean of the training rows, and the number of training periods and of held-out ones."""
    clock = clock_of([curve], holdout)
    mean = float(clock.segment_means(clock.curves[0])[~clock.segments.held_out].mean())
    if mean <= 0 and not has_mean:
        raise InputError(f"{file}: the load is zero in every training row. Choose another value column.")
    training, held_out = clock.segments.spans_s()
    return mean, len(training), len(held_out)


class FlashCrowd(Settings):
    """Sudden crowds, at random times, on top of the usual day."""

    scale: float = Field(3.0, ge=1, le=1000)
    """The load during one, as a multiple of the usual load."""
    rows: int = Field(12, ge=1, le=ROWS_A_DAY)
    """How long one lasts. A day has 144 rows."""
    per_day: float = Field(0.5, gt=0, le=24)
    """How many there are in a day, on average."""


class GeneratedProfile(Settings):
    """Days of 144 ten-minute rows with a night trough and a peak, never twice the same."""

    shape: Shape
    """When the peak comes: "office" before noon, "afternoon" at 16:00, "evening" near 22:00, "flat" never."""
    noise: float = Field(0.1, ge=0, le=1)
    """The relative spread from row to row. Whole days vary by as much again."""
    steps_per_row: StepsPerRow = None
    flash_crowd: FlashCrowd | None = None
    test_scale: float = Field(1.0, gt=0, le=1000)
    """Multiplies the load in test episodes only, for traffic that grows after training."""

    @property
    def row_s(self) -> float:
        return GENERATED_ROW_S

    def usual_scales(self, times_s: Floats) -> Floats:
        """The multiplier at these times after a midnight, before noise and crowds."""
        return _day(self.shape)[(times_s // GENERATED_ROW_S).astype(np.int64) % ROWS_A_DAY]

    def scales(self, episode: Episode, times_s: Floats, rows: Ints, stream: str) -> Floats:
        """The multiplier at each of an episode's times of day. `rows` are their row numbers, counted from day 0."""
        spanned = np.arange(rows[0], rows[-1] + 1)
        factors = np.full(len(spanned), self.test_scale if episode.split == "test" else 1.0)
        if self.noise:
            factors *= _variation(episode.generator(f"{stream}/noise"), spanned, self.noise)
        if crowd := self.flash_crowd:
            draws = episode.generator(f"{stream}/crowd").random(len(spanned) + crowd.rows - 1)
            factors[np.convolve(draws < crowd.per_day / ROWS_A_DAY, np.ones(crowd.rows), "valid") > 0] *= crowd.scale
        scales: Floats = self.usual_scales(times_s) * factors[rows - rows[0]]
        return scales

    def notes(self) -> list[str]:
        """What a reader of the results must know about this curve."""
        return [] if self.test_scale == 1 else [f"Test traffic is {self.test_scale:g} times the training traffic."]


@functools.cache
def _day(shape: Shape) -> Floats:
    hours = np.arange(ROWS_A_DAY) * 24 / ROWS_A_DAY
    load = np.full(ROWS_A_DAY, _FLOOR)
    for peak, width, height in _BUMPS[shape]:
        load += height * np.exp(-0.5 * (((hours - peak + 12) % 24 - 12) / width) ** 2)
    normalised: Floats = load / load.mean()
    return normalised


def _variation(generator: np.random.Generator, rows: Ints, spread: float) -> Floats:
    """Log-normal factors with mean 1: one for each row, times one for each day."""
    # Days change at 04:00, in the trough. They have a column of their own so that a longer episode extends a shorter.
    days = (rows + ROWS_A_DAY * 5 // 6) // ROWS_A_DAY
    shocks = generator.standard_normal((len(rows) + len(_MEMORY) - 1, 2))
    sigma = math.sqrt(math.log1p(spread**2))
    factors: Floats = np.exp(sigma * (np.convolve(shocks[:, 0], _MEMORY, "valid") + shocks[days, 1]) - sigma**2)
    return factors


def _origin(table: Any) -> str:
    measured = "shape" not in table and "file" in table if isinstance(table, dict) else hasattr(table, "file")
    return "measured" if measured else "generated"


type Profile = Annotated[
    Annotated[MeasuredProfile, Tag("measured")] | Annotated[GeneratedProfile, Tag("generated")], Discriminator(_origin)
]


def profile_text(profile: MeasuredProfile | GeneratedProfile | None) -> str:
    """What a load follows, as the end of a clause."""
    if isinstance(profile, MeasuredProfile):
        return f" that follows {profile.file.name}"
    return f" over a generated {profile.shape} day" if profile else ""
