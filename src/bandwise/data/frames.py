"""The frames in a pcap or pcapng file, each with the clock and link type of its own interface."""

import io
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from dpkt import pcap, pcapng

_PCAPNG = b"\n\r\r\n"
_BLOCKS = {
    "<": (pcapng.InterfaceDescriptionBlockLE, pcapng.EnhancedPacketBlockLE),
    ">": (pcapng.InterfaceDescriptionBlock, pcapng.EnhancedPacketBlock),
}


class Frame(NamedTuple):
    """What a capture holds of one packet."""

    time_s: float
    wire_bytes: int
    """The whole frame's length, even if the capture kept only its headers."""
    data: bytes
    link_type: int
    interface: int


class _Interface(NamedTuple):
    link_type: int
    ticks_per_s: int
    offset_s: int


def frames(content: bytes) -> Iterator[Frame]:
    """Every frame, up to the first damage, which raises one of dpkt's or Python's errors."""
    for frame in _pcapng_frames(content) if content.startswith(_PCAPNG) else _pcap_frames(content):
        if not len(frame.data) <= frame.wire_bytes <= 1 << 24:
            raise ValueError("the record is damaged")
        yield frame


def _pcap_frames(content: bytes) -> Iterator[Frame]:
    file = io.BytesIO(content)
    reader, length = pcap.Reader(file), struct.Struct(">I" if content[0] == 0xA1 else "<I")
    link_type = reader.datalink()
    for time_s, data in reader:
        # The length on the wire comes just before the frame, and dpkt's reader does not pass it on.
        yield Frame(float(time_s), length.unpack_from(content, file.tell() - len(data) - 4)[0], data, link_type, 0)


def _pcapng_frames(content: bytes) -> Iterator[Frame]:
    """dpkt parses each block. Its own reader is not used, since it takes the first interface for all of them."""
    start, order = 0, "<"
    interfaces: list[_Interface] = []
    while start < len(content):
        if content.startswith(_PCAPNG, start):  # each section has its own byte order and interfaces
            order, interfaces = "<" if content[start + 8] == 0x4D else ">", []
        kind, length = struct.unpack_from(f"{order}II", content, start)
        if not 12 <= length <= len(content) - start:
            raise ValueError("the block is cut short")
        description, packet = _BLOCKS[order]
        if kind == pcapng.PCAPNG_BT_IDB:
            interfaces.append(_interface(description(content[start : start + length]), order))
        elif kind == pcapng.PCAPNG_BT_EPB:
            block = packet(content[start : start + length])
            link_type, ticks_per_s, offset_s = interfaces[block.iface_id]
            time_s = offset_s + (block.ts_high << 32 | block.ts_low) / ticks_per_s
            yield Frame(time_s, block.pkt_len, block.pkt_data, link_type, block.iface_id)
        start += length


def _interface(block: Any, order: str) -> _Interface:
    options = {option.code: option.data for option in block.opts}
    resolution = options.get(pcapng.PCAPNG_OPT_IF_TSRESOL, b"\x06")[0]
    (offset_s,) = struct.unpack(f"{order}q", options.get(pcapng.PCAPNG_OPT_IF_TSOFFSET, bytes(8)))
    return _Interface(block.linktype, (2 if resolution & 0x80 else 10) ** (resolution & 0x7F), offset_s)
