import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bandwise.core.errors import InputError
from bandwise.core.units import UNITS, format_quantity, parse_quantity


@pytest.mark.parametrize(
    ("kind", "value", "spellings"),
    [
        (
            "rate",
            1e7,
            ["10 Mbps", "10Mbit/s", "10 mbps", "10 Mb/s", "10 MBit/s", "10 Mbits/sec", "1.25 MB/s", "1e4 Kbps"],
        ),
        ("time", 5e-4, ["500 us", "500 \u00b5s", "500\u03bcs", ".5 ms", "0.5\u00a0msec", " 5e-4 s ", "0.5 MS"]),
        ("frequency", 2e7, ["20 MHz", "20mhz", "20000 KHz", "0.02 GHz"]),
        ("size", 12000, ["1500 B", "1500 Bytes", "1.5 kB", "1.5 KB", "12 kbit", "1500 octets"]),
        ("speed", 10, ["36 km/h", "10 m/s"]),
    ],
)
def test_the_usual_spellings_agree(kind, value, spellings):
    assert {parse_quantity(text, kind) for text in spellings} == {value}


@pytest.mark.parametrize(
    ("text", "kind", "message"),
    [
        ("1,5 ms", "time", "comma"),
        ("20 ms", "frequency", "is a time"),
        (20, "frequency", "no unit"),
        ("nan ms", "time", "not a number"),
        ("inf s", "time", "not a number"),
        ("3 kb/S", "rate", "bits or bytes"),
        ("3 mb", "size", "bits or bytes"),
        ("1 500 B", "size", "unknown unit"),
    ],
)
def test_what_could_be_misread_is_refused(text, kind, message):
    with pytest.raises(InputError, match=message):
        parse_quantity(text, kind)


@given(st.sampled_from(list(UNITS)), st.floats(-1e15, 1e15))
def test_a_written_quantity_reads_back_exactly(kind, value):
    assert parse_quantity(format_quantity(value, kind), kind) == value


def test_random_text_is_refused_or_read_as_its_number_times_its_unit():
    draws, accepted = random.Random(0), 0
    pieces = [*"0159.,-+eE _/", "\n", "\u0663", "\u00b2", "nan", "inf", "e999", "M", "k"]
    for _ in range(20_000):
        kind = draws.choice(list(UNITS))
        number, unit = "".join(draws.choices(pieces, k=draws.randint(0, 4))), draws.choice(list(UNITS[kind]))
        try:
            value = parse_quantity(f"{number} {unit}", kind)
        except InputError:
            continue
        accepted += 1
        assert not math.isnan(value)
        assert value == pytest.approx(float(number) * float(UNITS[kind][unit]), rel=1e-12)
    assert accepted > 1000
