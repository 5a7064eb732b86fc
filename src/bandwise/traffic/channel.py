"""Playing a measured channel log in a circle."""

from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import model_validator

from bandwise.core.arrays import Floats
from bandwise.core.episodes import Episode, Split
from bandwise.core.errors import InputError
from bandwise.core.memo import shared
from bandwise.traffic.files import ChannelFile
from bandwise.traffic.holdout import Holdout, cut
from bandwise.traffic.series import Curve

ChannelQuantity = Literal["cqi", "snr"]
_RANGES: dict[ChannelQuantity, tuple[int, int]] = {"cqi": (0, 15), "snr": (-60, 80)}


class ChannelLoop(NamedTuple):
    """Evenly spaced channel quality, to play in a circle."""

    values: Floats  # [row], float32: CQI, which may be fractional, or SNR in dB
    row_s: float


class _Loops(NamedTuple):
    training: ChannelLoop
    training_blocks: int
    held_out: list[ChannelLoop]


def quantity_named(name: str) -> ChannelQuantity | None:
    """What a column or unit of this name measures, if the name says."""
    name = name.lower()
    return "cqi" if "cqi" in name else "snr" if "snr" in name or "sinr" in name or name == "db" else None


def check_range(file: Path, curve: Curve, quantity: ChannelQuantity) -> None:
    """Refuse values that the quantity cannot take."""
    least, most = _RANGES[quantity]
    if curve.values.min() < least or curve.values.max() > most:
        raise InputError(
            f"{file}: the values run from {curve.values.min():g} to {curve.values.max():g}, but "
            f"{quantity.upper()} lies between {least} and {most}. Check value and quantity."
        )


class ChannelLog(ChannelFile):
    """Links that follow a measured log of CQI or SNR."""

    quantity: ChannelQuantity
    """What the values are: "cqi" (0 to 15) or "snr" (dB). It may be left out if the column's name says."""
    holdout: Holdout = "interleaved"

    @model_validator(mode="before")
    @classmethod
    def _quantity_from_names(cls, table: Any) -> Any:
        if not isinstance(table, dict) or "quantity" in table:
            return table
        quantity = quantity_named(str(table.get("value"))) or quantity_named(str(table.get("unit")))
        return {**table, "quantity": quantity} if quantity else table

    def read(self) -> Curve:
        """The log in rows of equal length, checked to lie in the range of its quantity."""
        _loops(self)
        return super().read()

    def loop(self, episode: Episode) -> ChannelLoop:
        """All the training blocks joined, or for a test episode one held-out block."""
        loops = _loops(self)
        return loops.held_out[episode.number % len(loops.held_out)] if episode.split == "test" else loops.training

    def block_count(self, split: Split) -> int:
        """How many independent blocks a split has."""
        loops = _loops(self)
        return len(loops.held_out) if split == "test" else loops.training_blocks


@shared(64)
def _loops(log: ChannelLog) -> _Loops:
    curve = ChannelFile.read(log)
    check_range(log.file, curve, log.quantity)
    training, held_out = cut(curve, log.holdout)
    joined = ChannelLoop(np.concatenate(training, dtype=np.float32), curve.row_s)
    return _Loops(joined, len(training), [ChannelLoop(block.astype(np.float32), curve.row_s) for block in held_out])
