"""Packet captures in pcap or pcapng, read by dpkt."""

import io
import ipaddress
import struct
from pathlib import Path
from typing import Any

import dpkt
import polars as pl

from bandwise.core.errors import InputError
from bandwise.traffic.importer.table import LINE, Table

_COLUMNS = {
    "time": pl.Float64,
    "length": pl.Int64,
    "source": pl.String,
    "destination": pl.String,
    "protocol": pl.String,
    "source_port": pl.Int64,
    "destination_port": pl.Int64,
}
# By the link types of tcpdump.org/linktypes.html. Any other is tried as bare IP.
_LINKS = {0: dpkt.loopback.Loopback, 1: dpkt.ethernet.Ethernet, 113: dpkt.sll.SLL, 276: dpkt.sll2.SLL2}
_DAMAGE = (dpkt.Error, ValueError, IndexError, struct.error)


def read_capture(path: Path, content: bytes) -> Table:
    """One row a packet. Its length is that on the wire, even if the capture kept only the headers."""
    file, rows, notes = io.BytesIO(content), [], []
    try:
        reader = dpkt.pcap.UniversalReader(file)
        link = _LINKS.get(reader.datalink())
        for time_s, frame in reader:
            rows.append((float(time_s), _wire_bytes(content, file.tell(), len(frame)), *_endpoints(link, frame)))
    except _DAMAGE:
        notes.append(f"The capture is cut short or damaged after packet {len(rows):,}, and the rest is left out.")
    if not rows:
        raise InputError(f"{path}: the capture is empty or damaged. Open it in Wireshark and save it again.")
    schema = {str(index): dtype for index, dtype in enumerate(_COLUMNS.values())}
    body = pl.LazyFrame(rows, schema, orient="row").with_row_index(LINE, 1)
    return Table(path, "a packet capture", list(_COLUMNS), body, {0: "s", 1: "B"}, notes=tuple(notes))


def _wire_bytes(content: bytes, end: int, captured: int) -> int:
    """The original length in the record that ends at `end`, which dpkt's readers do not pass on."""
    if content.startswith(b"\n\r\r\n"):
        order = "<I" if content[8] == 0x4D else ">I"
        field = end - struct.unpack_from(order, content, end - 4)[0] + 24
    else:
        order, field = ">I" if content[0] == 0xA1 else "<I", end - captured - 4
    length: int = struct.unpack_from(order, content, field)[0]
    if length < captured or length > 1 << 24:
        raise ValueError("the record is damaged")
    return length


def _endpoints(link: Any, frame: bytes) -> tuple[object, ...]:
    try:
        packet = link(frame).data if link else (dpkt.ip6.IP6 if frame[0] >> 4 == 6 else dpkt.ip.IP)(frame)
        source, destination = str(ipaddress.ip_address(packet.src)), str(ipaddress.ip_address(packet.dst))
        protocol = dpkt.ip.get_ip_proto_name(packet.p)
    except (*_DAMAGE, AttributeError):
        return (None,) * 5
    return source, destination, protocol, getattr(packet.data, "sport", None), getattr(packet.data, "dport", None)
