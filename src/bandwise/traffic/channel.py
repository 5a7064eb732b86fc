"""A measured channel log, and its loops for training and testing."""

from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import model_validator

from bandwise.core.arrays import Floats
from bandwise.core.episodes import Split
from bandwise.core.errors import InputError
from bandwise.core.settings import derived
from bandwise.data.options import ChannelQuantity, quantity_named
from bandwise.data.series import Curve
from bandwise.traffic.files import ChannelFile
from bandwise.traffic.holdout import Holdout, cut, rows_at

_RANGES: dict[ChannelQuantity, tuple[int, int]] = {"cqi": (0, 15), "snr": (-60, 80)}


class ChannelLoops(NamedTuple):
    """Evenly spaced channel quality, to replay in a loop: CQI, which may be fractional, or SNR in dB."""

    training: Floats  # [row]: all the training periods joined
    training_periods: int
    held_out: list[Floats]
    row_s: float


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
    cqi_table: Literal["64QAM", "256QAM"] = "64QAM"
    """The table that the UEs reported by. LTE and NR both use the first, unless the gNB configures the second."""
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

    def notes(self) -> list[str]:
        assumed = (
            f"{self.file.name} is read by the 64QAM table, in which CQI 15 is 5.55 bits a symbol. "
            'If its UEs reported up to 256QAM, set cqi_table = "256QAM".'
        )
        return super().notes() + [assumed] * (self.quantity == "cqi" and self.cqi_table == "64QAM")

    def loops(self) -> ChannelLoops:
        """The log's periods, for when it is not on the scenario's clock."""
        return _loops(self)

    def block_count(self, split: Split) -> int:
        """How many independent periods a split has."""
        loops = _loops(self)
        return len(loops.held_out) if split == "test" else loops.training_periods


@derived
def _loops(log: ChannelLog) -> ChannelLoops:
    curve = ChannelFile.read(log)
    check_range(log.file, curve, log.quantity)
    training, held_out = (
        [
            curve.values[first : max(last, first) + 1]
            for first, last in rows_at(curve, np.array(side) - [0, curve.row_s / 4])
        ]
        for side in cut(curve, log.holdout).spans_s()
    )
    return ChannelLoops(np.concatenate(training), len(training), held_out, curve.row_s)
