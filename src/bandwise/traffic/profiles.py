"""Load curves that scale a mean rate step by step: measured ones, and generated days."""

import functools
import math
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
from pydantic import Discriminator, Field, Tag

from bandwise.core.arrays import Floats, Ints
from bandwise.core.episodes import Episode, Split
from bandwise.core.errors import InputError
from bandwise.core.memo import shared
from bandwise.core.settings import Settings
from bandwise.core.units import format_quantity
from bandwise.traffic.files import LoadFile
from bandwise.traffic.holdout import Blocks, Holdout, cut
from bandwise.traffic.series import Curve

Shape = Literal["office", "evening", "afternoon", "flat"]
ROWS_A_DAY = 144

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


class MeasuredProfile(LoadFile):
    """A measured load curve, scaled to a mean of 1 on its training rows."""

    steps_per_row: int = Field(1, ge=1, le=10**9)
    """How many steps each row of the file lasts."""
    holdout: Holdout = "interleaved"

    def read(self) -> Curve:
        """The load in rows of equal length, checked to have some in its training rows."""
        _normalised(self)
        return super().read()

    def scales(self, episode: Episode, steps: int, stream: str) -> Floats:
        """The multiplier at each step. Consecutive episodes take turns among the blocks, and tile each one."""
        blocks = _normalised(self).of(episode.split)
        turn, index = divmod(episode.number, len(blocks))
        block = blocks[index]
        first = turn * steps % (len(block) * self.steps_per_row)
        return block[np.arange(first, first + steps) // self.steps_per_row % len(block)]

    def block_count(self, split: Split) -> int | None:
        """How many independent blocks a split has."""
        return len(_normalised(self).of(split))

    def notes(self) -> list[str]:
        """What a reader of the results must know about this curve."""
        curve = self.read()
        lasts = "one step" if self.steps_per_row == 1 else f"{self.steps_per_row} steps"
        pace = f"A load curve's row of {format_quantity(curve.row_s, 'time')} is played for {lasts}."
        warning = "If that is shorter, demand moves faster than in life; steps_per_row slows it."
        return [f"{pace} {warning}", *super().notes()]


@shared(256)
def _normalised(profile: MeasuredProfile) -> Blocks:
    blocks = cut(LoadFile.read(profile), profile.holdout)
    mean = float(np.concatenate(blocks.training).mean())
    if mean <= 0:
        raise InputError(f"{profile.file}: the load is zero in every training row. Choose another value column.")
    return Blocks(*([block / mean for block in side] for side in blocks))


class FlashCrowd(Settings):
    """Sudden crowds, at random times, on top of the usual day."""

    scale: float = Field(3.0, ge=1, le=1000)
    """The load during one, as a multiple of the usual load."""
    rows: int = Field(12, ge=1, le=ROWS_A_DAY)
    """How long one lasts. A day has 144 rows."""
    per_day: float = Field(0.5, gt=0, le=24)
    """How many there are in a day, on average."""


class GeneratedProfile(Settings):
    """Days of 144 rows with a night trough and a peak, never twice the same."""

    shape: Shape
    """When the peak comes: "office" before noon, "afternoon" at 16:00, "evening" near 22:00, "flat" never."""
    noise: float = Field(0.1, ge=0, le=1)
    """The relative spread from row to row. Whole days vary by as much again."""
    steps_per_row: int = Field(1, ge=1, le=10**9)
    """How many steps each row lasts."""
    flash_crowd: FlashCrowd | None = None
    test_scale: float = Field(1.0, gt=0, le=1000)
    """Multiplies the load in test episodes only, for traffic that grows after training."""

    def scales(self, episode: Episode, steps: int, stream: str) -> Floats:
        """The multiplier at each step. All the profiles of an episode start at the same time of day."""
        count = -(-steps // self.steps_per_row)
        rows = episode.key("time of day") % ROWS_A_DAY + np.arange(count)
        scales = _day(self.shape)[rows % ROWS_A_DAY]
        if self.noise:
            scales *= _variation(episode.generator(f"{stream}/noise"), rows, self.noise)
        if crowd := self.flash_crowd:
            draws = episode.generator(f"{stream}/crowd").random(count + crowd.rows - 1)
            scales[np.convolve(draws < crowd.per_day / ROWS_A_DAY, np.ones(crowd.rows), "valid") > 0] *= crowd.scale
        if episode.split == "test":
            scales *= self.test_scale
        return scales if self.steps_per_row == 1 else scales[np.arange(steps) // self.steps_per_row]

    def block_count(self, split: Split) -> int | None:
        """`None`, since every episode is independent."""
        return None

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


Profile: TypeAlias = Annotated[
    Annotated[MeasuredProfile, Tag("measured")] | Annotated[GeneratedProfile, Tag("generated")], Discriminator(_origin)
]
