"""The ordinary exports of operators, simulators and drive-test apps."""

import re
import shlex
import tomllib

import pytest

from bandwise.core.errors import InputError
from bandwise.phy.sites import SiteFile
from bandwise.study.tracing.trace import trace
from bandwise.traffic.channel import ChannelLog
from bandwise.traffic.files import PacketFile


def seconds(header, *rows):
    return [f"time,{header}", *(f"{1_700_000_000 + time},{row}" for time, row in enumerate(rows))]


@pytest.mark.parametrize("name", ["Avg Connected UE", "Average User Number", "No. of UE", "UE", "Scheduled User"])
def test_a_count_of_users_is_not_a_set_of_series(saved, name):
    counts = [3, 5, 4, 4, 6, 3, 6, 5, 3, 4, 6, 6, 5, 3, 5, 4]
    found = trace(saved(seconds(f"{name},GB", *(f"{count},2" for count in counts))))
    assert (found.rows, found.total, found.problem) == (16, 32, None)


def test_a_count_that_repeats_in_a_fixed_order_is_still_a_count(saved):
    assert trace(saved(seconds("Max Active UE,GB", *["1,2", "2,2", "3,2"] * 5))).total == 30


@pytest.mark.parametrize("combine", [None, "sum"])
def test_users_that_report_in_turn_are_still_separate_series(saved, combine):
    with pytest.raises(InputError, match='3 series in "UE"'):
        trace(saved(seconds("UE,Mbps", *["1,2", "2,5", "3,9"] * 5)), combine=combine)


def test_the_question_names_the_column_that_tells_all_the_cells_apart(saved):
    rows = [f"{time}.5,{cell % 2},north{cell},1" for time in range(4) for cell in range(4)]
    with pytest.raises(InputError, match='4 series in "Cell Name"'):
        trace(saved(["time,Cell ID,Cell Name,GB", *rows]))


def test_a_sum_over_fewer_cells_than_usual_is_noted(saved):
    rows = [f"{time}.5,{cell},1" for time in range(5) for cell in "abc" if (time, cell) != (2, "b")]
    assert "no value at 1 time," in trace(saved(["time,cell,GB", *rows]), combine="sum").notes[-1]


@pytest.mark.parametrize("name", ["x" * 200 + "(site=north,port=", 'say "$HOME" ' + "y" * 80])
def test_a_long_name_is_offered_whole_and_can_be_pasted(saved, name):
    cell = name.replace('"', '""')
    path = saved(["Series;time;load", *(f'"{cell}{port}";{time}.5;{port}' for port in (1, 2) for time in range(4))])
    with pytest.raises(InputError) as asked:
        trace(path)
    option, key = re.search(r"--where (.*) or (where = .* })", str(asked.value)).groups()
    assert trace(path, where=shlex.split(option)).total == trace(path, **tomllib.loads(key)).total == 4


def test_long_column_names_are_listed_whole(saved):
    names = [f"{'counter_' * 12}{end}" for end in ("down", "up")]
    with pytest.raises(InputError, match=f'"{names[0]}", "{names[1]}"'):
        trace(saved(seconds(",".join(names), *["1,2"] * 3)))


@pytest.mark.parametrize("power", ["4.5e-13", "1.25E-09", "7.0e-5"])
def test_a_number_with_an_exponent_is_not_a_date(saved, power):
    lines = ["% time\trsrp\tcqi", *(f"0.{row}5\t{row + 1}{power[1:]}\t9" for row in range(8))]
    assert trace(saved(lines), "channel").duration_s == 0.7


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("sinr", ["10", "100", "1000"]),
        ("SNR", ["42", "48", "51"]),
        ("sinr", ["0.5", "1", "2", "3", "30"]),
        ("cellId,IMSI,sinr", ["1,1,10", "1,1,12", "1,1,11"]),
    ],
)
def test_an_sinr_that_looks_linear_is_asked_about(saved, header, values):
    path = saved(seconds(header, *values * 6))
    with pytest.raises(InputError, match='"linear" or "dB"'):
        ChannelLog(file=path, quantity="snr").read()
    assert "linear" not in str(trace(path, "channel", unit="dB").notes)
    assert trace(path, "channel", unit="linear").problem is None


@pytest.mark.parametrize(("name", "unit"), [("sinr", "linear"), ("sinrLinear", None), ("SINR (lin)", None)])
def test_a_linear_sinr_is_replayed_in_db(saved, name, unit):
    line = trace(saved(seconds(name, *[1, 10, 1000, 0] * 3)), "channel", unit=unit).scenario_line
    assert ChannelLog(**tomllib.loads(line)["channel"]).read().values[:4] == pytest.approx([0, 10, 30, -60])


def test_ordinary_decibels_need_no_unit_and_cannot_be_called_linear(saved):
    assert trace(saved(seconds("sinr", 8, 15, 22, 31)), "channel").problem is None
    path = saved(seconds("sinr", -3, 20, 45))
    assert trace(path, "channel").problem is None
    assert "cannot be negative" in trace(path, "channel", unit="linear").problem


@pytest.mark.parametrize("placeholder", ["0.0", "-20", "30"])
def test_an_snr_that_the_phone_never_measured_points_to_the_cqi(saved, placeholder):
    path = saved(seconds("SNR,CQI", "-,9", *(f"{placeholder},{7 + row % 5}" for row in range(12))))
    with pytest.raises(InputError, match=r'"SNR" is always .* Give "CQI" as value'):
        ChannelLog(file=path, value="SNR").read()


def test_an_snr_that_is_always_zero_is_refused_even_with_no_cqi_beside_it(saved):
    with pytest.raises(InputError, match="is always 0"):
        trace(saved(seconds("SNR (dB)", *[0] * 12)), "channel")


def test_a_drive_tests_compass_direction_is_not_a_set_of_series(saved):
    assert trace(saved(seconds("Direction,CQI", *["90,9", "95,9", "100,8"] * 5)), "channel").problem is None


def test_a_steady_channel_is_still_a_channel(saved):
    assert trace(saved(seconds("SNR,CQI", *["18,12"] * 12)), "channel", value="SNR").problem is None


def test_a_log_of_mostly_zeros_is_noted(saved):
    assert "75% of the values are exactly 0" in trace(saved(seconds("SNR", *[0, 0, 0, 21] * 3)), "channel").notes[0]


@pytest.mark.parametrize("size", ["1500 B", "1500", 1500, "12 kbit"])
def test_a_mahimahi_trace_needs_only_the_size_of_its_packets(saved, size):
    path = saved(["2", "2", "7", "10", "10", "10", "22"], "cell.down")
    with pytest.raises(InputError, match="--size"):
        trace(path, "packets")
    table = tomllib.loads(trace(path, "packets", size=size).scenario_line)["traffic"]
    packets = PacketFile(**{key: value for key, value in table.items() if key != "model"}).read()
    assert (packets.bits.tolist(), packets.times_s[-1]) == ([12_000] * 7, pytest.approx(0.020))


def test_bare_whole_times_in_any_other_file_need_their_unit(saved):
    path = saved(["2", "2", "7", "22"])
    with pytest.raises(InputError, match="--time-unit"):
        trace(path, "packets", size="100 B")
    assert trace(path, "packets", size="100 B", time_unit="us").duration_s == 20e-6
    assert trace(path, "packets", size="100 B", gap=1, time_unit="s").duration_s == 31
    with pytest.raises(InputError, match="cannot go with value"):
        trace(path, "packets", size="100 B", value=1)


SECTORS = [
    "site,band,x,y",
    *(
        f"{site},{band},{500 * site + east},{100 * site}"
        for site in (2, 0, 1)
        for band in (3, 78)
        for east in (-4, 0, 4)
    ),
    "3,3,900,900",
    "4,20,,",
]


def test_the_sector_rows_of_a_site_make_one_site_and_where_chooses_among_them(saved):
    path = saved(SECTORS)
    sites = {band: SiteFile(file=path, east="x", north="y", where={"band": band}).read().points_m for band in (3, 78)}
    assert sites[78] == (1000 + 200j, 0, 500 + 100j)
    assert sites[3] == (*sites[78], 900 + 900j)
    with pytest.raises(InputError, match="line 21: the site lacks a coordinate"):
        SiteFile(file=path, east="x", north="y").read()


def test_degrees_that_are_named_as_metres_do_not_merge_into_one_site(saved):
    path = saved(["lon,lat", *["9.10,45.10"] * 3, *["9.10,45.11"] * 3])
    assert SiteFile(file=path, latitude="lat", longitude="lon").read().points_m == pytest.approx([0, 1112j], abs=1)
    with pytest.raises(InputError, match="in metres"):
        SiteFile(file=path, east="lon", north="lat").read()
