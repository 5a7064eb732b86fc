"""The scenario tables that name a measured file. The readers are imported only when a file is read."""

from typing import Annotated, Any, ClassVar

from pydantic import field_validator, model_validator

from bandwise.core.settings import Quantity, derived
from bandwise.data.options import Kind, ReadOptions
from bandwise.data.reading import read_once
from bandwise.data.series import Curve, Packets


class TraceFile(ReadOptions):
    """A measured file that a scenario replays."""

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
    def _one_source_of_sizes(self) -> PacketFile:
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


@derived
def _read(source: TraceFile) -> Any:
    """The file's content. Settings that only affect its replay are cleared, so that it is read once."""
    replay_keys = {"holdout", "mean", "steps_per_row", "cqi_table"} & set(type(source).model_fields)
    return read_once(_interpreted, source.model_copy(update=dict.fromkeys(replay_keys)))


def _interpreted(options: ReadOptions) -> Curve | Packets:
    from bandwise.data.meaning import interpret
    from bandwise.data.samples import read_samples

    return interpret(options, read_samples(options))
