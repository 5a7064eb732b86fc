"""The scenario tables that name a measured file. The readers are imported only when a file is read."""

from typing import Annotated, Any, ClassVar, Literal, TypeAlias

from pydantic import Field, model_validator

from bandwise.core.settings import FileSettings, Quantity
from bandwise.core.workers import shared
from bandwise.traffic.series import Curve, Packets

Kind = Literal["load", "packets", "channel"]
Column: TypeAlias = str | int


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
    """The unit of the values: a rate, a size or "dB"."""
    separator: str | None = None
    """The character between columns, or "tab" or "space"."""

    @model_validator(mode="after")
    def _one_clock(self) -> "TraceFile":
        if sum(clock is not None for clock in (self.time, self.gap, self.step_s)) > 1:
            raise ValueError("Give only one of time, gap and step.")
        return self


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

    def read(self) -> Packets:
        """The packets in order of time."""
        packets: Packets = _read(self)
        return packets


class ChannelFile(TraceFile):
    """A file of CQI or SNR over time."""

    kind: ClassVar[Kind] = "channel"

    def read(self) -> Curve:
        """The channel quality in rows of equal length."""
        curve: Curve = _read(self)
        return curve


@shared(64)
def _read(source: TraceFile) -> Any:
    from bandwise.traffic.importer.meaning import interpret
    from bandwise.traffic.importer.samples import read_samples

    return interpret(source, read_samples(source))
