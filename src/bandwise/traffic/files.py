"""The scenario tables that name a measured file. The readers are imported only when a file is read."""

import os
from typing import Annotated, Any, ClassVar, Literal, TypeAlias

from pydantic import Field, field_validator, model_validator

from bandwise.core.errors import InputError
from bandwise.core.memo import shared
from bandwise.core.settings import FileSettings, Quantity
from bandwise.core.units import Kind as UnitKind
from bandwise.core.units import unit_factor
from bandwise.traffic.series import Curve, Packets

Kind = Literal["load", "packets", "channel"]
Column: TypeAlias = str | int

LINEAR = "linear"
_CHANNEL_UNITS = ("cqi", LINEAR)
_VALUE_UNITS: dict[Kind, tuple[tuple[UnitKind, ...], str]] = {
    "load": (("rate", "size"), '"Mbit/s" for a rate or "MB" for a volume'),
    "packets": (("size",), '"B" or "bit"'),
    "channel": (("gain", "power"), '"dB", "linear" or "cqi"'),
}


class TraceFile(FileSettings):
    """How to read a measured file. A column is a name, or a number counted from 1."""

    kind: ClassVar[Kind]

    time: Column | None = None
    """The column of times."""
    value: Column | None = None
    """The column of load, packet sizes or channel quality."""
    where: dict[str, str | int | float] = Field(default_factory=dict)
    """Keep only the rows with these values, such as one cell or one direction."""
    gap: Column | None = None
    """A column of intervals since the row before, in place of `time`."""
    step_s: Annotated[float, Quantity("time", "1 ns", "366 d")] | None = None
    """The time between rows, for a file with no time column."""
    time_format: str | None = None
    """How dates are written, such as "%d/%m/%Y %H:%M"."""
    time_unit: str | None = None
    """The unit of numeric times or intervals, such as "ms"."""
    unit: str | None = None
    """The unit of the values: a rate, a size, "dB", "linear" or "cqi"."""
    separator: str | None = None
    """The character between columns, or "tab" or "space"."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where the numbers leave it in doubt."""
    sheet: str | None = None
    """The sheet of a workbook that has several."""
    missing: tuple[str | int | float, ...] = ()
    """More marks for a missing value, such as -999."""
    combine: Literal["sum", "mean"] | None = None
    """How to merge rows that share a time, such as those of several cells. For packets, "sum" plays all directions."""
    cumulative: bool = False
    """Whether the load is a running total, such as an interface's byte counter."""

    @field_validator("time_unit")
    @classmethod
    def _a_time_unit(cls, unit: str | None) -> str | None:
        if unit is not None and unit_factor(unit, "time") is None:
            raise ValueError('is not a unit of time. Give "ns", "us", "ms", "s", "min", "h" or "d".')
        return unit

    @field_validator("unit")
    @classmethod
    def _a_unit_of_this_kind(cls, unit: str | None) -> str | None:
        kinds, examples = _VALUE_UNITS[cls.kind]
        if unit is None or any(unit_factor(unit, kind) for kind in kinds):
            return unit
        if cls.kind == "channel" and unit.lower() in _CHANNEL_UNITS:
            return unit.lower()
        raise ValueError(f"is not a unit of this kind of file. Give one such as {examples}.")

    @model_validator(mode="after")
    def _options_agree(self) -> "TraceFile":
        if sum(clock is not None for clock in (self.time, self.gap, self.step_s)) > 1:
            raise ValueError("Give only one of time, gap and step.")
        if self.cumulative and self.kind != "load":
            raise ValueError("Only a load can be cumulative.")
        if self.combine == "mean" and self.kind == "packets":
            raise ValueError('Packets have no mean. To play those of all directions, give combine as "sum".')
        return self

    @property
    def packet_bits(self) -> float | None:
        """The size of every packet, if the table gives one in place of a column."""
        return getattr(self, "size_bits", None)

    def notes(self) -> list[str]:
        """What was merged, filled or left out, for a reader of the results."""
        return [f"{self.file.name}: {note}" for note in _read(self).notes]


class LoadFile(TraceFile):
    """A file of load over time."""

    kind: ClassVar[Kind] = "load"

    def read(self) -> Curve:
        """The load in rows of equal length."""
        curve: Curve = _read(self)
        return curve


class PacketFile(TraceFile):
    """A file with one row a packet."""

    kind: ClassVar[Kind] = "packets"

    size_bits: Annotated[float, Quantity("size", "1 bit", "1 GB")] | None = None
    """The size of every packet, for a file of times alone. A bare number is bytes."""

    @field_validator("size_bits", mode="before")
    @classmethod
    def _bytes_unless_stated(cls, size: object) -> object:
        return f"{size} B" if str(size).strip().isdecimal() else size

    @model_validator(mode="after")
    def _one_source_of_sizes(self) -> "PacketFile":
        if self.size_bits and (self.value is not None or self.unit or self.step_s):
            raise ValueError("size is for a file of times alone, so it cannot go with value, unit or step.")
        return self

    def read(self) -> Packets:
        """The packets in order of time."""
        packets: Packets = _read(self)
        return packets


class ChannelFile(TraceFile):
    """A file of CQI or SNR over time."""

    kind: ClassVar[Kind] = "channel"

    def read(self) -> Curve:
        """The channel quality in rows of equal length. An SNR is in dB."""
        curve: Curve = _read(self)
        return curve


_readers: set[int] = set()


def _read(source: TraceFile) -> Any:
    """A file is read once, however it is then played."""
    playing = {"holdout", "mean", "steps_per_row"} & set(type(source).model_fields)
    return _read_once(source.model_copy(update=dict.fromkeys(playing)))


@shared(64)
def _read_once(source: TraceFile) -> Any:
    from bandwise.traffic.importer.meaning import interpret
    from bandwise.traffic.importer.samples import read_samples

    if _readers - {os.getpid()}:
        # Polars' threads do not survive a fork, so it would wait for them for ever.
        raise InputError(
            f"{source.file} cannot be read in a process that was forked after another file was read. Call "
            'bandwise.load_scenario on it before the fork, or start the processes with context="spawn".'
        )
    _readers.add(os.getpid())
    return interpret(source, read_samples(source))
