"""Captures with tunnels and with several interfaces, built byte by byte from their standards."""

import struct
from ipaddress import ip_address

import pytest

from bandwise.study.tracing.trace import trace

UPF, GNB, SERVER, UE = "10.0.3.1", "10.0.3.2", "203.0.113.7", "10.45.0.2"
ETHERNET, RAW_IP = 1, 101


def ip(source, destination, payload, number=0, offset=0, more=False):
    ends = ip_address(source).packed + ip_address(destination).packed
    if len(ends) == 8:
        return (
            struct.pack(">BxHHHBBxx", 0x45, 20 + len(payload), number, more << 13 | offset // 8, 64, 17)
            + ends
            + payload
        )
    fragment = struct.pack(">BxHI", 17, offset | more, number) if offset or more else b""
    return (
        struct.pack(">IHBB", 6 << 28, len(fragment + payload), 44 if fragment else 17, 64) + ends + fragment + payload
    )


def udp(port, payload):
    return struct.pack(">HHHxx", port, port, 8 + len(payload)) + payload


def user_packet(size, source=SERVER, destination=UE):
    return ip(source, destination, udp(443, bytes(size - (48 if ":" in source else 28))))


def gtp(packet, flags=0x30, fields=b"", kind=255):
    return udp(2152, struct.pack(">BBHI", flags, kind, len(fields + packet), 77) + fields + packet)


def block(order, kind, body):
    body += bytes(-len(body) % 4)
    return struct.pack(f"{order}II", kind, len(body) + 12) + body + struct.pack(f"{order}I", len(body) + 12)


def section(interfaces, packets, order="<", kept=None):
    """`interfaces` are (link type, if_tsresol, if_tsoffset), and `packets` are (interface, ticks, frame)."""
    blocks = [block(order, 0x0A0D0D0A, struct.pack(f"{order}IHHq", 0x1A2B3C4D, 1, 0, -1))]
    for link, resolution, offset_s in interfaces:
        blocks.append(
            block(order, 1, struct.pack(f"{order}HxxIHHBxxxHHqI", link, 0, 9, 1, resolution, 14, 8, offset_s, 0))
        )
    for interface, ticks, frame in packets:
        fields = interface, ticks >> 32, ticks & 0xFFFFFFFF, len(frame[:kept]), len(frame)
        blocks.append(block(order, 6, struct.pack(f"{order}5I", *fields) + frame[:kept]))
    return b"".join(blocks)


def capture(packets, kept=None):
    return section([(RAW_IP, 3, 1_700_000_000)], [(0, ms, packet) for ms, packet in enumerate(packets)], kept=kept)


HEADERS = {
    "plain": {},
    "a sequence number, whose unused last byte is not 0": {"flags": 0x32, "fields": b"\0\1\0\x85"},
    "a PDU session container": {"flags": 0x34, "fields": b"\0\0\0\x85" + b"\1\0\x09\0"},
    "two extensions": {"flags": 0x34, "fields": b"\0\0\0\x82" + b"\2\0\0\0\0\0\0\x85" + b"\1\0\x09\0"},
}


@pytest.mark.parametrize("header", HEADERS)
@pytest.mark.parametrize("tunnel", [(UPF, GNB), ("fd00::1", "fd00::2")])
@pytest.mark.parametrize("ends", [(SERVER, UE), ("2001:db8::7", "2001:db8:1::2")])
@pytest.mark.parametrize("kept", [None, 128])
def test_a_tunnelled_packet_has_its_inner_length_and_addresses(saved, header, tunnel, ends, kept):
    down = ip(*tunnel, gtp(user_packet(900, *ends), **HEADERS[header]))
    up = ip(*reversed(tunnel), gtp(user_packet(60, *reversed(ends)), **HEADERS[header]))
    path = saved(capture([down, up] * 9, kept))
    for where in ({"destination": ends[1]}, {"tunnel_source": tunnel[0], "teid": 77}):
        found = trace(path, "packets", where=where)
        assert (found.rows, found.total, found.problem) == (9, 8100, None)
    assert "both directions" in trace(path, "packets").problem


@pytest.mark.parametrize("tunnel", [(UPF, GNB), ("fd00::1", "fd00::2")])
@pytest.mark.parametrize("order", [1, -1])
def test_a_packet_whose_tunnel_was_fragmented_counts_once(saved, tunnel, order):
    whole = gtp(user_packet(1500))
    parts = [[ip(*tunnel, whole[:1400], n, more=True), ip(*tunnel, whole[1400:], n, 1400)][::order] for n in range(3)]
    found = trace(saved(capture([part for pair in parts for part in pair])), "packets")
    assert (found.rows, found.total) == (3, 4500)


def test_one_tunnels_packets_to_many_ues_are_one_direction(saved):
    packets = [ip(UPF, GNB, gtp(user_packet(100, f"203.0.113.{n}", f"10.45.0.{n}"))) for n in range(1, 5)]
    assert trace(saved(capture(packets)), "packets").problem is None


def test_a_tunnel_of_something_other_than_ip_keeps_its_own_ends_and_an_echo_its_length(saved):
    packets = [ip(UPF, GNB, gtp(b"\x45" * 80))] * 3 + [ip(UPF, GNB, gtp(b"", kind=1))]
    assert trace(saved(capture(packets)), "packets", where={"source": UPF}).total == 3 * 80 + 36


@pytest.mark.parametrize("order", "<>")
def test_each_interface_has_its_own_link_type_resolution_and_offset(saved, order):
    start_s, packet = 1_700_000_000, user_packet(86)
    interfaces = [(ETHERNET, 6, 0), (RAW_IP, 9, 0), (RAW_IP, 0x80 | 10, start_s)]
    packets = [
        (0, start_s * 10**6, bytes(12) + b"\x08\x00" + packet),
        (1, (start_s + 1) * 10**9, packet),
        (2, 2 * 1024 + 512, packet),
    ]
    later = section([(RAW_IP, 3, start_s)], [(0, 4000, packet)], "><"[order == ">"])
    path = saved(section(interfaces, packets, order) + later)
    found = trace(path, "packets", where={"source": SERVER})
    assert found.series.times_s.tolist() == [0, 1, 2.5, 4]
    assert (found.total, "3 interfaces" in found.notes[0]) == (100 + 3 * 86, True)
    assert trace(path, "packets", where={"interface": 2}).rows == 1


@pytest.mark.parametrize("header", [b"\x00\x21", b"\xff\x03\x00\x21"])
def test_a_point_to_point_link_shows_its_directions(saved, header):
    packets = [(0, ms, header + user_packet(100, *(SERVER, UE)[:: (-1) ** ms])) for ms in range(6)]
    assert "both directions" in trace(saved(section([(9, 3, 0)], packets)), "packets").problem


def test_frames_with_no_ip_address_are_noted(saved):
    assert "direction is not checked" in trace(saved(capture([bytes(90)] * 4)), "packets").notes[0]
