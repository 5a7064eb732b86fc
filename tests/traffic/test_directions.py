"""A scenario plays one direction of a packet trace, or asks which."""

import re
import shlex
import tomllib

import pytest

from bandwise.core.errors import InputError
from bandwise.study.tracing.trace import trace
from bandwise.traffic.files import PacketFile

UE, SERVER, OTHER = "10.45.0.2", "203.0.113.7", "203.0.113.8"


def packets(header, *rows):
    return [f"time_ms,{header},length", *(f"{time},{row}" for time, row in enumerate(rows))]


CALL = packets("src,dst,protocol", *[f"{UE},{SERVER},UDP,60", f"{SERVER},{UE},UDP,1200"] * 4)


@pytest.mark.parametrize(
    "lines",
    [
        CALL,
        packets("ip.src,ip.dst", *[f"{SERVER},{UE},900"] * 500, f"{UE},{SERVER},60"),
        packets("src,dst", *[",,60"] * 400, f"{SERVER},{UE},900", f"{UE},{SERVER},60"),
        packets("a,b", *[f"{SERVER},{UE},900", f"{UE},{SERVER},60"] * 3),
        packets("Source", *[f"{SERVER},900", f"{UE},60"] * 3),
        packets("from,to", *["1,2,900", "2,1,60"] * 3),
        packets("src,dst", *[f"{SERVER},{UE},900", f"10.45.0.3,{OTHER},60"] * 3),
        packets("src,dst,src_port,dst_port", *["::1,::1,80,5000,900", "::1,::1,5000,80,60"] * 3),
        packets("mode", *["DL,900"] * 500, "UL,60"),
        packets("Direction", *["1,900", "-1,60"] * 3),
        packets("is_uplink", *["False,900", "True,60"] * 3),
        packets("event", *["rx,900", "tx,60"] * 3),
    ],
)
def test_both_directions_are_counted_but_not_replayed_until_the_user_asks(saved, lines):
    path = saved(lines)
    with pytest.raises(InputError, match="--where"):
        PacketFile(file=path).read()
    found = trace(path, "packets")
    assert (found.rows, "--where" in found.problem) == (len(lines) - 1, True)
    assert len(PacketFile(file=path, combine="sum").read().bits) == len(lines) - 1


@pytest.mark.parametrize(
    "lines",
    [
        packets("src,dst", *[f"{SERVER},{UE},900", f"{OTHER},{UE},60"] * 3),
        packets("src,dst", *[f"{SERVER},{UE},900", f"{SERVER},10.45.0.3,60"] * 3),
        packets("src,dst", *[f"{SERVER},{UE},900", ",,60"] * 3),
        packets("dir,src,dst", *[f"DL,{SERVER},{UE},900", f"dl,{OTHER},10.45.0.3,60"] * 3),
        packets("src_port,app", *["80,video,900", "443,web,60"] * 3),
    ],
)
def test_many_senders_to_one_receiver_and_the_like_are_one_direction(saved, lines):
    assert len(PacketFile(file=saved(lines)).read().bits) == 6


def test_a_where_that_leaves_both_directions_is_no_answer(saved):
    with pytest.raises(InputError, match="both directions"):
        PacketFile(file=saved(CALL), where={"protocol": "udp"}).read()


def test_the_question_gives_each_senders_totals_and_a_where_that_works(saved):
    path = saved(CALL)
    choices = re.findall(r"  (.*): (--where \S+) or (where = .*)", trace(path, "packets").problem)
    assert [totals for totals, _, _ in choices] == ["4 packets, 4,800 B", "4 packets, 240 B"]
    _, option, key = choices[0]
    assert trace(path, "packets", where=shlex.split(option)[1:]).total == 4800
    assert PacketFile(file=path, **tomllib.loads(key)).read().bits.tolist() == [9600] * 4


@pytest.mark.parametrize("kind", ["packets", "channel"])
def test_the_uplink_is_not_offered_where_the_file_names_the_downlink(saved, kind):
    path = saved(packets("DL/UL", *["UL,30", "DL,10"] * 4))
    try:
        question = trace(path, kind, value="length").problem
    except InputError as error:
        question = str(error)
    assert re.findall(r'--where "(\S+)"', question) == ["DL/UL=DL"]
