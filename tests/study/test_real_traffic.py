"""A study plays the user's traffic: at its own times, at its own volume, and with every part held out in turn."""

import math
import multiprocessing
from datetime import datetime, timedelta
from pathlib import Path

import pytest

import bandwise
from bandwise import InputError
from bandwise.phy.nr import transport_block_table

pytestmark = pytest.mark.usefixtures("clean_slate")

PRB_BPS = transport_block_table(126, 1)[27, 100] * 2000 / 100
SLICE = 'users = 1\ndeadline = "1 ms"\ntraffic = { model = "periodic", size = "500 B" }\n'
CELL = f"""
step = "10 ms"
cell = {{ neighbour_load = 0, site_distance = "30 m", diversity = 1, power = "80 dBm" }}
evaluation = {{ episodes = 120, steps = 2 }}
training = {{ steps = 80 }}

[slices.a]
{SLICE}profile = {{ file = "a.csv" }}
"""


def wave(hours):
    """PRBs: 10 at 03:00 and 50 at 15:00."""
    return 30 - 20 * math.cos((hours - 3) * math.pi / 12)


def write_load(name, row_s=600, first_hour=0, days=9, unit="Mbit/s", prbs=wave):
    start = datetime(2026, 5, 4) + timedelta(hours=first_hour)
    size = {"Mbit/s": 1e6, "GB": 8e9 / row_s}[unit]
    rows = (
        f"{start + timedelta(seconds=second)},{prbs(first_hour + (second + row_s / 2) / 3600) * PRB_BPS / size:.6g}"
        for second in range(0, days * 86_400, row_s)
    )
    Path(name).write_text("\n".join([f"Time,Traffic ({unit})", *rows]))


@pytest.fixture
def cell():
    write_load("a.csv")
    Path("cell.toml").write_text(CELL)
    return "cell.toml"


@pytest.mark.parametrize(
    ("row_s", "first_hour", "unit"),
    [pytest.param(10, 0, "GB", marks=pytest.mark.slow), (600, 13, "Mbit/s"), (3600, 19, "GB")],
)
def test_the_same_load_gives_the_same_plan_in_any_rows_from_any_hour(cell, row_s, first_hour, unit):
    """The load is over its value at 15:00 plus 2.4 h for a fifth of the day."""
    write_load("a.csv", row_s, first_hour, unit=unit)
    found = bandwise.plan(cell, "pooled", sla_miss=0.2)
    assert found.policies["pooled"]["blocks"].mean == pytest.approx(wave(17.4), rel=0.05)


@pytest.mark.parametrize(
    ("row_s", "first_hour"),
    [pytest.param(600, 0, marks=pytest.mark.slow), (900, 12), pytest.param(3600, 7, marks=pytest.mark.slow)],
)
def test_two_slices_that_peak_together_do_so_whatever_their_files_look_like(cell, row_s, first_hour):
    write_load("b.csv", row_s, first_hour)
    Path(cell).write_text(f'{CELL}\n[slices.b]\n{SLICE}profile = {{ file = "b.csv" }}')
    found = bandwise.plan(cell, "pooled", sla_miss=0.2)
    assert found.policies["pooled"]["blocks"].mean == pytest.approx(2 * wave(17.4), rel=0.05)


@pytest.mark.parametrize("steps_per_row", [1, 60_000])
@pytest.mark.slow
def test_a_faster_clock_still_covers_the_whole_day(cell, steps_per_row):
    found = bandwise.plan(cell, "pooled", sla_miss=0.2, overrides={"slices.a.profile.steps_per_row": steps_per_row})
    assert found.policies["pooled"]["blocks"].mean == pytest.approx(wave(17.4), rel=0.05)


def test_a_profile_with_a_unit_gives_the_rate_unless_the_scenario_states_one(cell):
    def throughput(**keys):
        found = bandwise.compare(cell, "equal", overrides={"cell.blocks": 273} | keys)
        return found.policies["equal"]["throughput_bps"].mean

    assert throughput() == pytest.approx(30 * PRB_BPS, rel=0.02)
    write_load("a.csv", unit="GB", prbs=lambda hours: 4 * wave(hours))
    assert throughput() == pytest.approx(120 * PRB_BPS, rel=0.02)
    assert throughput(**{"slices.a.traffic.rate": "9 Mbit/s"}) == pytest.approx(9e6, rel=0.02)


def test_an_operators_profile_with_a_unit_gives_its_files_a_second():
    write_load("a.csv", unit="GB", prbs=lambda hours: wave(hours) / 10)
    Path("ops.toml").write_text(
        'problem = "sharing"\ncells = 1\n[operators.x]\nfile_size = "50 kB"\nprofile.file = "a.csv"'
    )
    found = bandwise.compare("ops.toml", "fixed")
    assert found.policies["fixed"]["throughput_bps"].mean == pytest.approx(3 * PRB_BPS, rel=0.04)
    assert found.slices(0.5)["fixed"]["x"].result == "pass"


def test_a_slice_with_no_rate_anywhere_is_refused_with_both_fixes(cell):
    Path("a.csv").write_text(Path("a.csv").read_text().replace("Traffic (Mbit/s)", "Load"))
    with pytest.raises(InputError, match=r"slices\.a: neither traffic nor a\.csv gives a rate.*unit.*rate"):
        bandwise.load_scenario(cell)
    with pytest.raises(InputError, match="traffic has no rate"):
        bandwise.load_scenario(cell, {"slices.a.profile": {"shape": "flat"}})


def test_a_plan_tests_on_every_day_unless_a_holdout_is_chosen(cell):
    """Only the fourth day is busy, and a run would train on it and never test on it."""
    write_load("a.csv", prbs=lambda hours: 40 if hours // 24 == 3 else 10)
    every, one = (bandwise.plan(cell, "equal", overrides=keys).policies["equal"] for keys in ({}, {"holdout": 3}))
    assert (every["blocks"].mean, one["blocks"].mean) == pytest.approx((40, 10), abs=1)


def test_a_fold_is_fitted_on_none_of_the_days_that_it_tests(cell):
    """Slice a is busy on days 1, 4 and 7 alone. A split that had seen them would do with 30 PRBs for each slice."""
    write_load("a.csv", prbs=lambda hours: 30 if hours // 24 % 3 == 0 else 3)
    write_load("b.csv", prbs=lambda hours: 3 if hours // 24 % 3 == 0 else 30)
    Path(cell).write_text(f'{CELL}\n[slices.b]\n{SLICE}profile = {{ file = "b.csv" }}')
    found = bandwise.plan(cell, "static", overrides={"inter_slice": "isolated"}, episodes=24)
    assert not found.policies["static"]["bandwidth_hz"].mean < 80 * 360e3
    assert any("held out in turn" in note for note in found.notes)


def test_a_channel_log_of_several_days_is_bad_in_its_own_hours(cell):
    rows = (
        f"{datetime(2026, 5, 4, 5) + timedelta(hours=hour)},{-20 if (hour + 5) % 24 in (14, 15) else 50}"
        for hour in range(200)
    )
    Path("log.csv").write_text("\n".join(["Time,SINR (dB)", *rows]))
    keys = {"slices.a.channel": {"file": "log.csv", "value": "SINR (dB)"}, "cell.blocks": 100}
    found = bandwise.compare(cell, "equal", overrides=keys).policies["equal"]
    assert found["out_of_coverage"].mean == pytest.approx(2 / 24, abs=0.01)
    assert found["loss"].mean == pytest.approx(2 * wave(14.5) / (24 * 30), abs=0.015)


def test_figures_show_the_time_of_day(cell):
    figure = bandwise.figures(bandwise.compare(cell, "equal"))["episode-1"]
    day, episode = figure.axes
    assert [label.get_text() for label in day.get_xticklabels()][:3] == ["00:00", "06:00", "12:00"]
    assert episode.get_xlabel()[:-2] in ("Seconds from 14:", "Seconds from 15:")


@pytest.mark.parametrize("problem", ["slicing", "sharing"])
def test_with_no_traffic_there_is_no_verdict_and_no_plan(problem):
    policies = {"slicing": ["equal", "pooled"], "sharing": ["fixed", "lend"]}[problem]
    sizes = {"overrides": {"traffic_scale": 1e-12}, "episodes": 2, "steps": 2}
    assert "no traffic" in bandwise.compare(problem, policies, **sizes).verdict.sentence
    with pytest.raises(InputError, match="no traffic"):
        bandwise.plan(problem, policies[0], find="traffic", **sizes)


def test_a_plan_stops_at_the_most_load_that_the_scenario_allows():
    keys = {"pools": "wide", "load": 0.05, "packets.arrivals": "bernoulli"}
    found = bandwise.plan("urllc", "greedy", sla_miss=0.95, overrides=keys, episodes=3, steps=500)
    assert 1 < found.policies["greedy"]["traffic_scale"].mean < 32
    assert any("end of the range" in note for note in found.notes)


@pytest.mark.filterwarnings("ignore:os.fork")
def test_a_file_first_read_after_a_fork_is_refused_where_it_would_hang(cell):
    bandwise.load_scenario(cell)
    write_load("b.csv")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        pool.apply_async(bandwise.load_scenario, (cell,)).get(60)
        with pytest.raises(InputError, match="before the fork"):
            pool.apply_async(bandwise.load_scenario, (cell, {"slices.a.profile.file": "b.csv"})).get(60)
