"""What could be misread is refused with the option that resolves it, and gaps are never hidden."""

import gzip
import random
import tomllib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bandwise.core.errors import InputError
from bandwise.data import formats
from bandwise.study.tracing.trace import trace
from bandwise.traffic.profiles import MeasuredProfile


def minutes(values, header="time,load", times=None):
    times = range(len(values)) if times is None else times
    return [header, *(f"{1_700_000_000 + 60 * time},{value}" for time, value in zip(times, values, strict=True))]


TWO_CELLS = minutes(
    [f"{cell},{10 * cell + row % 3}" for row in range(9) for cell in (1, 2)],
    "time,cell,load",
    [row // 2 for row in range(18)],
)
FIRST_DAYS = ["time,load", *(f"0{day}/02/2024 00:00,{day}" for day in range(1, 6))]


@pytest.mark.parametrize(
    ("lines", "named", "options", "duration_s", "total"),
    [
        (FIRST_DAYS, "--time-format", {"time_format": "%d/%m/%Y %H:%M"}, 4 * 86400, 15),
        (["t,v", "24/03/30,1", "24/03/31,2", "24/04/01,3"], "--time-format", {"time_format": "%y/%m/%d"}, 172800, 6),
        (["time,load", "0,1", "250,2", "500,3"], "--time-unit", {"time_unit": "ms"}, 0.5, 6),
        (["load", "1", "2", "3"], "--step", {"step": "1 s"}, 2, 6),
        (TWO_CELLS, "--where", {"where": ["cell=2"]}, 480, 189),
        (TWO_CELLS, "--combine", {"combine": "sum"}, 480, 288),
        (minutes(["a,1", "b,2"] * 4, "time,cell,load"), "--where", {"where": ["cell=a"]}, 360, 4),
        (minutes(["1,5", "2,6", "3,7"], "time,down,up"), "--value", {"value": "UP"}, 120, 18),
        (minutes([987, '"1,234"', 12]), "--decimal", {"decimal": "."}, 120, 2233),
        (["t_s;v", "0;987", "1;1.234", "2;12"], "--decimal", {"decimal": ","}, 2, 2233),
        (minutes([5, -999, 6, 7]), "--missing", {"missing": [-999]}, 180, 18),
        (minutes([5, "down", 6, 7]), "--missing", {"missing": ["down"]}, 180, 18),
    ],
)
def test_a_doubt_names_the_option_that_resolves_it(saved, lines, named, options, duration_s, total):
    with pytest.raises(InputError, match=named):
        trace(saved(lines))
    found = trace(saved(lines), **options)
    assert (found.duration_s, found.total) == (duration_s, total)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("time,load\n", {}, "no rows"),
        (minutes([1, 2, "inf"]), {}, 'line 4: "inf" in "load" is infinite'),
        (minutes(["about 1", 2, 3]), {}, 'line 2: "about 1" in "load" is not a number'),
        (minutes([1, "2,5", 3]), {}, "line 3: it has more fields"),
        (minutes(["1,5", "2,5", "3,5"]), {}, "line 2: it has more fields"),
        (minutes(["1 Mbps", "2 MB", "3 Mbps"]), {}, "line 3"),
        (minutes(["-", "-", "-"]), {"value": "load"}, "has no values"),
        (minutes([1, 2, 3]), {"value": "laod"}, 'Did you mean "load"'),
        (minutes([1, 2, 3]), {"unit": "MHz"}, "--unit"),
        (minutes([1, 2, 3]), {"time": 1, "step": "1 s"}, "only one of"),
        (minutes([1, 2, 3]), {"step": "0 s"}, "--step"),
        (minutes([1, 2, 3]), {"kind": "packet"}, 'Did you mean "packets"'),
        (minutes(["1,2"] * 3, "time,load,load"), {"value": "load"}, "columns 2 and 3"),
        (TWO_CELLS, {"where": ["cell=3"]}, 'no row has "3" in "cell"'),
        (["1,5", "2,25", "3,5"], {"step": "1 s", "value": 1}, "--separator"),
        (["t,v", "13/01/2024,1", "01/14/2024,1", "15/01/2024,1"], {}, "--time-format"),
        (["t,v", "2024-02-28,1", "2024-02-30,1", "2024-03-01,1"], {}, 'line 3: "2024-02-30"'),
        (["t,v", "1970-01-01,1", "2024-02-01,1", "2024-02-02,1"], {}, "line 2: the times span"),
        (gzip.compress(b"time,load\n" * 1000, mtime=0)[:-20], {}, "cut short"),
        (b"PAR1 and nothing more", {}, "Parquet"),
        (b"\xd4\xc3\xb2\xa1 and nothing more", {}, "capture"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(8)) * 99, {}, "trace.csv"),
    ],
)
def test_bad_input_is_refused_with_its_cause(saved, content, options, message):
    with pytest.raises(InputError, match=message):
        trace(saved(content), **options)


@pytest.mark.parametrize("mark", ["", "-", "NaN", "n/a", "NIL", "#N/A", "#DIV/0!"])
@pytest.mark.parametrize("place", [0, 2, 400])
def test_a_missing_value_is_never_zero(saved, mark, place):
    values = [8] * place + [mark] + [8] * 5
    by_time = trace(saved(minutes(values)))
    by_step = trace(saved(["load,site", *(f"{value},a" for value in values)]), step="1 min")
    for found in (by_time, by_step):
        assert (found.rows, found.missing, found.mean) == (place + 6, 1, 8)
        assert set(found.series.values) == {8}


def test_a_short_hole_is_bridged_and_a_long_gap_left_out_and_both_are_said(saved):
    times = [0, 1, 4, 5, 6, 67, 68, 69]
    found = trace(saved(minutes([1, 2, 8, 7, 6, 5, 4, 3], times=times)))
    assert found.series.values.tolist() == [1, 2, 4, 6, 8, 7, 6, 5, 4, 3]
    assert found.notes == (
        "Filled 2 rows from their neighbours, in holes of up to 3.",
        "Left out 1 gap with no values: 1 h in all, the longest 1 h.",
    )


def test_volumes_over_longer_intervals_are_not_higher_loads(saved):
    # One MB a minute throughout, reported every minute and then every third minute.
    path = saved(minutes([1] * 21 + [3] * 10, times=[*range(21), *range(23, 51, 3)]))
    assert "--unit" in trace(path).problem
    assert set(trace(path, unit="MB").series.values) == {1}
    assert trace(path, unit="Mbit/s").series.values[-1] == 3


def test_several_values_for_each_time_are_not_merged_unasked(saved):
    path = saved(minutes([1, 3] * 4, times=[0, 0, 1, 1, 2, 2, 3, 3]))
    assert "--combine" in trace(path).problem
    assert [set(trace(path, combine=how).series.values) for how in ("sum", "mean")] == [{4}, {2}]


def test_rows_that_still_mix_countries_after_choosing_a_square_are_counted_but_not_replayed(saved):
    rows = [(square, row, country) for square in (1, 2) for row in range(6) for country in (0, 39)]
    path = saved(
        [f"{square}\t{1383260400000 + row * 600000}\t{country}\t\t{country}.5" for square, row, country in rows]
    )
    found = trace(path, value=5, where=["1=2"])
    assert (found.rows, found.total, "column 3" in found.problem) == (12, 240, True)
    assert set(trace(path, value=5, where=["1=2"], combine="sum").series.values) == {40}


def test_a_running_total_becomes_its_rises(saved):
    found = trace(saved(minutes([100, 110, 130, 5, 45, 95])), cumulative=True)
    assert found.series.values.tolist() == [10, 20, 30, 40, 50]


def test_intervals_count_from_the_row_before_even_if_it_is_not_kept(saved):
    lines = ["gap,direction,size", *(f"0.5,{'ud'[row % 2]},100" for row in range(8))]
    assert trace(saved(lines), "packets", gap="gap", where=["direction=d"]).series.times_s.tolist() == [0, 1, 2, 3]


def test_packet_sizes_are_bytes_unless_the_file_or_the_user_says_bits(saved):
    for header, unit, bits in (("length", None, 8000), ("size_bits", None, 1000), ("length", "bit", 1000)):
        assert trace(saved(minutes([1000] * 3, f"time,{header}")), "packets", unit=unit).series.bits[0] == bits


def test_files_past_the_limits_are_refused(saved, monkeypatch):
    monkeypatch.setattr(formats, "MOST_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to over"):
        trace(saved(gzip.compress(b"1\n" * 1000, mtime=0)), step="1 s")
    with saved("").open("wb") as sparse:
        sparse.truncate(formats.MOST_BYTES + 1)
    with pytest.raises(InputError, match="over 4 GiB"):
        trace(sparse.name)


def test_the_printed_line_reads_the_same_rows_in_a_scenario(saved, tmp_path):
    path = saved(['time,"cell ""id""",load \\ $x$', *TWO_CELLS[1:]])
    found = trace(path, where=['cell "id"=2'], out=tmp_path / "picture")
    profile = MeasuredProfile.model_validate(tomllib.loads(found.scenario_line)["profile"])
    assert profile.read().values.tolist() == [20, 21, 22] * 3
    assert found.scenario_line in str(found)
    assert found.picture.read_bytes().startswith(b"\x89PNG")


@given(st.lists(st.integers(0, 10**6), min_size=3, max_size=30), st.sampled_from(",;\t "), st.randoms())
def test_the_order_of_rows_and_the_separator_do_not_matter(tmp_path_factory, values, separator, shuffler):
    header, *lines = (line.replace(",", separator) for line in minutes([value / 100 for value in values]))
    shuffler.shuffle(lines)
    path = tmp_path_factory.mktemp("rows") / "load.txt"
    path.write_text("\n".join([header, *lines]))
    np.testing.assert_array_equal(trace(path).series.values, np.array(values) / 100)


def test_damage_to_a_file_ends_in_a_result_or_a_message(saved):
    draws, outcomes = random.Random(0), set()
    sound = "\n".join(["date,time,cell,load", *(f"13/02/2024,10:{row:02},a,{row}.5" for row in range(8))]).encode()
    for _ in range(150):
        content = bytearray(sound)
        for _ in range(draws.randint(1, 5)):
            place = draws.randrange(len(content))
            content[place : place + draws.randint(0, 9)] = draws.choices(
                b'",;\n\r -#09:/e\xff\0', k=draws.randint(0, 3)
            )
        try:
            outcomes.add(str(trace(saved(bytes(content))))[:4])
        except InputError:
            outcomes.add("refused")
    assert outcomes == {"File", "refused"}


def test_trace_refuses_what_a_scenario_would(saved):
    assert "zero in every training row" in trace(saved(minutes([0] * 30))).problem
    packets = saved(["time (s),length", *(f"{time},100" for time in (0, 0.1, 0.2, 0.3, 0.4, 100))])
    assert "no packet lies in the third" in trace(packets, "packets").problem
