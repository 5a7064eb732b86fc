"""Packet captures as tables. dpkt reads the headers."""

import functools
import ipaddress
import struct
from pathlib import Path
from typing import Any

import dpkt
import polars as pl

from bandwise.core.errors import InputError
from bandwise.core.words import counted
from bandwise.data.frames import Frame, frames
from bandwise.data.table import LINE, Table
from bandwise.data.tunnel import Payload, fragment_of, payload_of
from bandwise.data.words import option

_COLUMNS = {
    "time": pl.Float64,
    "length": pl.Int64,
    "source": pl.String,
    "destination": pl.String,
    "protocol": pl.String,
    "source_port": pl.Int64,
    "destination_port": pl.Int64,
    "interface": pl.Int64,
    "tunnel_source": pl.String,
    "tunnel_destination": pl.String,
    "teid": pl.Int64,
}
_PPP = 9
# By the link types of tcpdump.org/linktypes.html. Any other is tried as bare IP.
_LINKS = {0: dpkt.loopback.Loopback, 1: dpkt.ethernet.Ethernet, 113: dpkt.sll.SLL, 276: dpkt.sll2.SLL2}
_BY_VERSION = {4: dpkt.ip.IP, 6: dpkt.ip6.IP6}
_DAMAGE = (dpkt.Error, ValueError, IndexError, struct.error)
_NO_TUNNEL = (None, None, None)
_FRAGMENT_LIFE_S = 1.0  # a busy tunnel soon uses the same fragment number again

Row = tuple[Any, ...]


def read_capture(path: Path, content: bytes) -> Table:
    """One row a packet. A packet in a GTP-U tunnel has the length and addresses of the UE's packet inside."""
    rows: list[Row] = []
    notes: list[str] = []
    tunnelled: dict[object, list[float]] = {}
    later_parts: dict[int, object] = {}
    try:
        for frame in frames(content):
            packet = _ip_packet(frame.data, frame.link_type)
            payload = None if packet is None else payload_of(packet.data)
            if packet is not None and (fragment := fragment_of(packet)):
                datagram, first = (frame.interface, fragment[0]), fragment[1]
                if not first:
                    later_parts[len(rows)], payload = datagram, None
                elif payload:
                    tunnelled.setdefault(datagram, []).append(frame.time_s)
            rows.append(_row(frame, packet, payload))
    except _DAMAGE:
        notes.append(f"The capture is cut short or damaged after packet {len(rows):,}, and the rest is left out.")
    if not rows:
        raise InputError(f"{path}: the capture is empty or damaged. Open it in Wireshark and save it again.")
    # The first fragment of a tunnel's datagram already stands for the whole packet inside.
    counted_already = [
        row + 1
        for row, datagram in later_parts.items()
        if any(abs(time_s - rows[row][0]) < _FRAGMENT_LIFE_S for time_s in tunnelled.get(datagram, ()))
    ]
    body = pl.DataFrame(rows, _COLUMNS, orient="row").with_row_index(LINE, 1)
    body = body.filter(~pl.col(LINE).is_in(counted_already))
    notes += _notes(body)
    names = list(_COLUMNS)[: None if body["teid"].count() else -len(_NO_TUNNEL)]
    body = body.select(LINE, *(pl.col(name).alias(str(index)) for index, name in enumerate(names)))
    return Table(path, "a packet capture", names, body.lazy(), {0: "s", 1: "B"}, notes=tuple(notes))


def _notes(body: pl.DataFrame) -> list[str]:
    notes = []
    if tunnelled := body["teid"].count():
        notes.append(f"Opened the GTP-U tunnel of {counted(tunnelled, 'packet')}, for the inner length and addresses.")
    if 2 * (unknown := body["source"].null_count()) > body.height:
        notes.append(f"No IP address was found in {counted(unknown, 'packet')}, so their direction is not checked.")
    if (interfaces := body["interface"].n_unique()) > 1:
        notes.append(
            f"The capture has {interfaces} interfaces. If a packet crosses several, it is counted on each, "
            f'unless {option("where")} names one, as in "interface=0".'
        )
    return notes


def _row(frame: Frame, packet: Any, payload: Payload | None) -> Row:
    if payload is None:
        return frame.time_s, frame.wire_bytes, *_endpoints(packet), frame.interface, *_NO_TUNNEL
    inner, tunnel = _ip_packet(payload.data, None), _endpoints(packet)
    # Ethernet sessions and the F1 interface carry something other than IP, and only the tunnel shows their direction.
    inner_bytes = None if inner is None else inner.len if isinstance(inner, dpkt.ip.IP) else inner.plen + 40
    ends = _endpoints(inner) if inner_bytes == payload.size_bytes else tunnel
    return frame.time_s, payload.size_bytes, *ends, frame.interface, *tunnel[:2], payload.teid


def _ip_packet(data: bytes, link_type: int | None) -> Any:
    """The IPv4 or IPv6 packet in a frame, or `None`."""
    if link_type == _PPP:  # ns-3 leaves out the address and control bytes, which dpkt expects
        data = data.removeprefix(b"\xff\x03")[2:]
    link = _LINKS.get(link_type) if link_type is not None else None
    try:
        packet = link(data).data if link else _BY_VERSION[data[0] >> 4](data)
    except (*_DAMAGE, AttributeError, KeyError):
        return None
    return packet if isinstance(packet, dpkt.ip.IP | dpkt.ip6.IP6) else None


def _endpoints(packet: Any) -> Row:
    if packet is None:
        return (None,) * 5
    protocol = dpkt.ip.get_ip_proto_name(getattr(packet, "p", None))
    ports = getattr(packet.data, "sport", None), getattr(packet.data, "dport", None)
    return _address(packet.src), _address(packet.dst), protocol, *ports


@functools.lru_cache(4096)
def _address(packed: bytes) -> str:
    return str(ipaddress.ip_address(packed))
