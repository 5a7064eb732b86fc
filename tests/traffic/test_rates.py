"""A curve knows where it starts on the file's clock, and what its values are in bit/s."""

import tomllib
from datetime import UTC, datetime

import pytest

from bandwise.study.tracing.trace import trace
from bandwise.traffic.files import LoadFile

NOON = datetime(2024, 3, 13, 12, tzinfo=UTC).timestamp()


def quarters(name, values=(4, 5, 6, 7), time="time"):
    return [f"{time};{name}", *(f"{NOON + 900 * row:.0f};{value}" for row, value in enumerate(values))]


@pytest.mark.parametrize(
    ("times", "options", "start_s"),
    [
        (["2024-03-13 12:00", "2024-03-13 13:00", "2024-03-13 14:00"], {}, NOON),
        (["2024-03-13T15:00+01:00", "2024-03-13T14:00+01:00", "2024-03-13T13:00+01:00"], {}, NOON),
        (["1710331200000", "1710331260000", "1710331320000"], {}, NOON),
        (["23:00", "00:00", "01:00"], {}, 23 * 3600),
        (["01:00", "00:00", "23:00"], {}, 23 * 3600),
        (["11:00 PM", "12:00 AM", "01:00 AM"], {}, 23 * 3600),
        (["23h00", "00h00", "01h00"], {"time": 1, "time_format": "%Hh%M"}, 23 * 3600),
        (["7.5", "8.5", "9.5"], {}, 7.5),
        (["7", "8", "9"], {"time_unit": "min"}, 420),
        (["7.5", "7.5", "7.5"], {"gap": 1, "unit": "Mbit/s"}, 0),
        (["7.5", "8.5", "9.5"], {"step": "1 h"}, 0),
    ],
)
def test_a_curve_starts_at_its_earliest_time_on_the_files_own_clock(saved, times, options, start_s):
    curve = trace(saved(["time,load", *(f"{time},5" for time in times)]), value="load", **options).series
    assert (curve.start_s, curve.times_s[0], len(curve.values)) == (start_s, 0, 3)


def test_a_row_stamped_with_its_end_starts_one_row_earlier(saved):
    assert trace(saved(quarters("MB", time="End Time"))).series.start_s == NOON - 900


@pytest.mark.parametrize(
    ("name", "unit_bps"),
    [
        ("Traffic (GB)", 8e9 / 900),
        ("DL Volume(MByte)", 8e6 / 900),
        ("DL_VOLUME_KB", 8e3 / 900),
        ("Volume [MiB]", 8 * 2**20 / 900),
        ("Volume (B)", 8 / 900),
        ("L.Thrp.bits.DL(kbit)", 1e3 / 900),
        ("Volume (TB)", 8e12 / 900),
        ("octets 64-bit", 8 / 900),
        ("ifHCOutOctets", 8 / 900),
        ("bytes_sent", 8 / 900),
        ("dlMegaBytes", 8e6 / 900),
        ("Traffic (K Bytes)", 8e3 / 900),
        ("tx_brate downlink [Mbps]", 1e6),
        ("thp_kbps", 1e3),
        ("rate (MB/s)", 8e6),
        ("bits_per_second", 1),
        ("rxBytesPerSec", 8),
        ("rate_mbit_s", 1e6),
        ("Traffic (GB/h)", 8e9 / 3600),
        ("load", None),
        ("Cell B", None),
        ("PRB use (%)", None),
        ("Bytes (x1000)", None),
        ("Volume (MB) per UE", None),
        ("bytes/packet", None),
        ("Bytes (M)", None),
        ("tbSize", None),
        ("DL TB", None),
        ("Efficiency (bit/s/Hz)", None),
    ],
)
def test_the_unit_in_a_name_gives_the_rate_of_a_value_of_one(saved, name, unit_bps):
    assert trace(saved(quarters(name)), value=2).series.unit_bps == pytest.approx(unit_bps)


@pytest.mark.parametrize("name", ["volume_kb", "Traffic (gb)", "THP_MBPS", "rate (mb/s)", "Throughput (Mbit)"])
def test_a_unit_in_doubt_gives_no_rate_until_the_user_states_it(saved, name):
    curve = trace(saved(quarters(name))).series
    assert curve.unit_bps is None
    assert "--unit" in curve.notes[0]
    assert trace(saved(quarters(name)), unit="kB").series.unit_bps == pytest.approx(8000 / 900)


def test_packet_sizes_in_kb_are_not_taken_for_bits(saved):
    assert "--unit" in trace(saved(quarters("size_kb")), "packets").problem


def test_the_volumes_of_two_cells_add_up_over_one_row(saved):
    lines = ["time,cell,MB", *(f"{NOON + 60 * row:.0f},{cell},3" for row in range(4) for cell in "ab")]
    curve = trace(saved(lines), combine="sum").series
    assert curve.values * curve.unit_bps == pytest.approx([6 * 8e6 / 60] * 4)


def test_a_counters_rise_belongs_to_the_row_that_starts_at_the_reading_before(saved):
    curve = trace(saved(quarters("octets", [0, 900, 2700, 5400])), cumulative=True).series
    assert (curve.start_s, curve.times_s.tolist(), curve.notes) == (NOON, [0, 900, 1800], ())
    assert curve.values * curve.unit_bps == pytest.approx([8, 16, 24])


@pytest.mark.parametrize("time", ["Start", "End"])
def test_short_and_long_rows_keep_their_total_volume(saved, time):
    lengths = [300] * 12 + [3600] * 8
    volumes = [10] * 12 + [600] * 8
    times = [NOON + sum(lengths[: row + (time == "End")]) for row in range(20)]
    curve = trace(saved([f"{time} Time,MB", *(f"{t:.0f},{v}" for t, v in zip(times, volumes, strict=True))])).series
    assert (curve.start_s, curve.values.tolist()) == (NOON, [10] * 12 + [50] * 96)


def test_the_busy_hour_is_the_fullest_60_minutes_wherever_they_start(saved):
    # 450 MB in 15 minutes is 4 Mbit/s. The highest single row lies outside the busy hour.
    volumes = [450, 1800, 0, 0, 450, 900, 900, 1350, 1350, 0]
    found = trace(saved(quarters("DL (MB)", volumes)))
    printed = found.to_json()
    assert (printed["mean_bps"], printed["busy_hour_bps"]) == pytest.approx((6.4e6, 10e6))
    assert printed["busy_hour_start"] == "2024-03-13 13:15:00"
    assert "mean 6.4 Mbit/s" in str(found)
    assert "10 Mbit/s in the busy hour, which starts at 2024-03-13 13:15:00" in str(found)


def test_the_busy_hour_does_not_join_the_two_sides_of_a_gap(saved):
    rates = {0: 1, 1: 1, 2: 9, 20: 9, 21: 2, 22: 1}
    found = trace(saved(["time,Mbps", *(f"{row // 2 + 8}:{row % 2 * 30:02},{rate}" for row, rate in rates.items())]))
    assert (found.busy_hour_bps, found.busy_hour_start) == (5.5e6, "18:00:00")


def test_a_rate_that_cannot_be_known_is_null(saved):
    unitless, short = trace(saved(quarters("load"))), trace(saved(quarters("Mbps", [1, 2, 3])))
    daily = trace(saved(["GB", "10.8", "10.8", "10.8"]), step="1 d")
    assert [found.mean_bps for found in (unitless, short, daily)] == [None, 2e6, pytest.approx(1e6)]
    assert [found.busy_hour_bps for found in (unitless, short, daily)] == [None] * 3


def test_a_long_packet_trace_has_a_busy_hour(saved):
    sizes = [750] * 60 + [1500] * 60 + [750] * 61
    found = trace(saved(["time_s,bytes", *(f"{60 * row},{size}" for row, size in enumerate(sizes))]), "packets")
    assert (found.busy_hour_bps, found.busy_hour_start) == (200, "1:00:00 after the first row")


@pytest.mark.parametrize(("name", "options"), [("Traffic (GB)", {}), ("volume", {"unit": "GB"})])
def test_the_printed_line_keeps_the_unit(saved, name, options):
    line = trace(saved(quarters(name)), **options).scenario_line
    assert LoadFile.model_validate(tomllib.loads(line)["profile"]).read().unit_bps == pytest.approx(8e9 / 900)


def test_a_counters_rise_over_an_outage_is_left_out(saved):
    times = [0, 1, 2, 3, 60, 61, 62]
    curve = trace(saved(["t_min,bytes", *(f"{time},{time * 60}" for time in times)]), cumulative=True).series
    assert curve.times_s.tolist() == [0, 60, 120, 3600, 3660]


def test_intervals_that_would_fill_too_many_rows_are_refused(saved):
    times = [*range(20), *range(10**7, 10**8, 10**7)]
    assert "which is the limit" in trace(saved(["t_s,MB", *(f"{time},1" for time in times)])).problem


def test_steps_that_jitter_keep_the_mean_rate(saved):
    # Steps of 10, 10 and 11.5 s are 10.5 s on average, and each brings 21 Mbit.
    times = [31.5 * (row // 3) + 10 * (row % 3) for row in range(31)]
    assert trace(saved(["t_s,Mbit", *(f"{time},21" for time in times)])).mean_bps == pytest.approx(2e6)
