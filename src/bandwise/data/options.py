"""The options that say how to read a measured file."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from pydantic import Field, ValidationError, field_validator, model_validator

from bandwise.core.errors import InputError
from bandwise.core.settings import FileSettings, Quantity
from bandwise.core.units import Kind as UnitKind
from bandwise.core.units import unit_factor
from bandwise.data.words import option, quoted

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


class TableFile(FileSettings):
    """Which table of a file to read, and which of its rows."""

    where: dict[str, str | int | float] = Field(default_factory=dict)
    """Keep only the rows with these values, such as one cell, band or direction."""
    separator: str | None = None
    """The character between columns, or "tab" or "space"."""
    sheet: str | None = None
    """The sheet of a workbook that has several."""


class ReadOptions(TableFile):
    """How to read one file. A column is a name, or a number counted from 1."""

    kind: ClassVar[Kind]

    time: Column | None = None
    """The column of times."""
    value: Column | None = None
    """The column of load, packet sizes or channel quality."""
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
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where the numbers leave it in doubt."""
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


def conditions_of(where: Mapping[str, str | int | float] | Iterable[str]) -> dict[str, str | int | float]:
    """`ReadOptions.where`, from a mapping or from texts COLUMN=VALUE."""
    if isinstance(where, Mapping):
        return dict(where)
    conditions: dict[str, str | int | float] = {}
    for text in [where] if isinstance(where, str) else where:
        column, equals, value = (part.strip() for part in text.partition("="))
        if not (column and equals):
            raise InputError(f"--where {quoted(text)} is not COLUMN=VALUE. Write, for example, --where cell=12.")
        if conditions.setdefault(column, value) != value:
            raise InputError(f"--where gives {quoted(column)} two values, and no row can have both. Give one.")
    return conditions


def validated_options[T: ReadOptions](kind: type[T], file: str | Path, options: Mapping[str, object]) -> T:
    """From a command's options, of which those that are None were not given."""
    given = {key: value for key, value in options.items() if value is not None}
    try:
        return kind.model_validate({"file": file, **given})
    except ValidationError as error:
        lines = [
            (f"{option(str(mistake['loc'][0]))} = {quoted(mistake['input'])} " if mistake["loc"] else "")
            + mistake["msg"].removeprefix("Value error, ").removeprefix("Input ").replace("Extra inputs are", "is")
            for mistake in error.errors()
        ]
        raise InputError("\n".join(lines)) from None
