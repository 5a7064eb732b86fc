"""The UE's packet inside a GTP-U tunnel (3GPP TS 29.281, clause 5), as on the S1-U and N3 interfaces."""

from typing import Any, NamedTuple

import dpkt

_PORT = 2152
_G_PDU = 255
_VERSION_1 = 0b0011  # the version and the protocol type
_OPTIONAL_FIELDS, _EXTENSION = 0b111, 0b100


class _Header(dpkt.Packet):  # type: ignore[misc]
    __hdr__ = (("flags", "B", 0), ("type", "B", 0), ("length", "H", 0), ("teid", "I", 0))


class Payload(NamedTuple):
    """What one G-PDU carries."""

    teid: int
    size_bytes: int
    """From the GTP-U header, so it is right even if the capture or a fragment holds only the start."""
    data: bytes


def payload_of(transport: Any) -> Payload | None:
    """The UE's data in a UDP datagram, or `None` if it is not a G-PDU."""
    if not isinstance(transport, dpkt.udp.UDP) or _PORT not in (transport.dport, transport.sport):
        return None
    if len(transport.data) < _Header.__hdr_len__:
        return None
    header = _Header(transport.data)
    if header.flags >> 4 != _VERSION_1 or header.type != _G_PDU:
        return None
    rest, start = header.data, 4 if header.flags & _OPTIONAL_FIELDS else 0
    # Each extension header starts with its length in 4 bytes, and the byte before it is 0 if there is none.
    while header.flags & _EXTENSION and start < len(rest) and rest[start - 1] and rest[start]:
        start += 4 * rest[start]
    return Payload(header.teid, header.length - start, rest[start:]) if start <= header.length else None


def fragment_of(packet: Any) -> tuple[tuple[bytes, bytes, int], bool] | None:
    """The datagram that an IP fragment belongs to, and whether it is the first part. `None` for a whole packet."""
    if isinstance(packet, dpkt.ip.IP):
        return ((packet.src, packet.dst, packet.id), not packet.offset) if packet.mf or packet.offset else None
    header = packet.extension_hdrs.get(dpkt.ip.IP_PROTO_FRAGMENT)
    return None if header is None else ((packet.src, packet.dst, header.id), not header.frag_off)
