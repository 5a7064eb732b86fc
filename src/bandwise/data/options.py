"""The options that say how to read a measured file."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, field_validator, model_validator

from bandwise.core.settings import FileSettings, Quantity
from bandwise.core.units import Kind as UnitKind
from bandwise.core.units import unit_factor

Kind = Literal["load", "packets", "channel"]
ChannelQuantity = Literal["cqi", "snr"]
type Column = str | int

LINEAR = "linear"
_CHANNEL_UNITS = ("cqi", LINEAR)
_VALUE_UNITS: dict[Kind, tuple[tuple[UnitKind, ...], str]] = {
    "load": (("rate", "size"), '"Mbit/s" for a rate or "MB" for a volume'),
    "packets": (("size",), '"B" or "bit"'),
    "channel": (("gain", "power"), '"dB", "linear" or "cqi"'),
}


def quantity_named(name: str) -> ChannelQuantity | None:
    """What a column or unit of this name measures, if the name says."""
    name = name.lower()
    return "cqi" if "cqi" in name else "snr" if "snr" in name or "sinr" in name or name in ("db", "linear") else None


class ReadOptions(FileSettings):
    """How to read one file. A column is a name, or a number counted from 1."""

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
    """How to merge rows that share a time, such as those of several cells. For packets, "sum" keeps all directions."""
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
    def _options_agree(self) -> ReadOptions:
        if sum(clock is not None for clock in (self.time, self.gap, self.step_s)) > 1:
            raise ValueError("Give only one of time, gap and step.")
        if self.cumulative and self.kind != "load":
            raise ValueError("Only a load can be cumulative.")
        if self.combine == "mean" and self.kind == "packets":
            raise ValueError('Packets have no mean. To replay those of all directions, give combine as "sum".')
        return self

    @property
    def packet_bits(self) -> float | None:
        """The size of every packet, if the table gives one in place of a column."""
        return getattr(self, "size_bits", None)
