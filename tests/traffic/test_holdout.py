"""Training and testing never share a measured row."""

import subprocess
import sys

import numpy as np
import pytest

from bandwise.core.episodes import Episode, episodes
from bandwise.core.errors import InputError
from bandwise.core.settings import Settings
from bandwise.core.units import DAY_S
from bandwise.traffic.channel import ChannelLog
from bandwise.traffic.holdout import block_of, edges_s
from bandwise.traffic.profiles import MeasuredProfile, Profile
from bandwise.traffic.replay import PacketTrace


@pytest.fixture
def numbered(saved):
    """A profile of one row a day, whose load is the day's number."""
    return lambda days, **keys: MeasuredProfile(file=saved(map(str, range(days))), step="1 d", **keys)


def days_of(played, profile, split, mean):
    return {round(day) for window, scales in played([profile], split, 240) for day in scales[:, 0] * mean}


@pytest.mark.parametrize(
    ("days", "lengths"),
    [(62, [7] * 8 + [6]), (44, [7] * 5 + [9]), (41, [1] * 41), (6.25, [1] * 5 + [1.25]), (4.5, [0.5] * 9)],
)
def test_periods_are_weeks_then_days_then_ninths(days, lengths):
    assert np.diff(edges_s(days * DAY_S) / DAY_S).tolist() == lengths


def test_the_third_sixth_and_ninth_weeks_are_held_out_and_the_mean_is_that_of_the_others(numbered, played):
    profile, held_out = numbered(62), [*range(14, 21), *range(35, 42), *range(56, 62)]
    training = sorted(set(range(62)) - set(held_out))
    for split, days, count in (("train", training, 6), ("tune", training, 6), ("test", held_out, 3)):
        assert (sorted(days_of(played, profile, split, np.mean(training))), profile.block_count(split)) == (
            days,
            count,
        )


@pytest.mark.parametrize(("holdout", "weeks"), [(1, {0, 3, 6}), (2, {1, 4, 7}), (3, {2, 5, 8}), ("last", {6, 7, 8})])
def test_the_other_thirds_can_be_held_out_in_their_turn(numbered, played, holdout, weeks):
    profile, mean = numbered(63, holdout=holdout), np.mean([day for day in range(63) if day // 7 not in weeks])
    for split, expected in (("test", weeks), ("train", set(range(9)) - weeks)):
        assert {day // 7 for day in days_of(played, profile, split, mean)} == expected


@pytest.mark.parametrize(("days", "minutes"), [(1, 10), (2, 15), (3, 60), (5, 60)])
def test_a_short_curve_keeps_its_rows_apart_and_still_tests_every_hour(saved, played, days, minutes):
    rows = days * 1440 // minutes
    profile = MeasuredProfile(file=saved(map(str, range(1, rows + 1))), step=f"{minutes} min", mean=1)
    trained, tested = (days_of(played, profile, split, 1) for split in ("train", "test"))
    assert not trained & tested
    assert {(row - 1) * minutes // 60 % 24 for row in tested} == set(range(24))


def test_a_week_with_no_rows_is_no_period(saved):
    days = [day for day in range(70) if not 7 <= day < 14]
    profile = MeasuredProfile(file=saved(["time_d,load", *(f"{day},{day % 5}" for day in days)]))
    assert (profile.block_count("train"), profile.block_count("test")) == (6, 3)
    assert "1 gap" in profile.notes()[-1]


def test_a_load_of_zero_cannot_be_normalised(saved):
    with pytest.raises(InputError, match="zero in every training row"):
        MeasuredProfile(file=saved("0\n" * 9), step="1 s").read()


def test_a_changed_file_is_read_again(numbered):
    assert [len(numbered(days).read().values) for days in (10, 20)] == [10, 20]


def test_a_scenario_has_as_many_periods_as_its_shortest_trace(numbered):
    class Two(Settings):
        profiles: dict[str, Profile]

    measured = Two(profiles={"a": numbered(62), "b": {"shape": "flat"}})
    assert [block_of(measured, episode) for episode in episodes(0, "test", 5)] == [0, 1, 2, 0, 1]
    assert block_of(Two(profiles={"b": {"shape": "flat"}}), Episode(0, "test", 1)) is None


def test_a_periodic_trace_keeps_its_period_round_every_loop(saved):
    replay = PacketTrace(model="trace", file=saved(["size", *map(str, range(1, 37))]), step="250 ms")
    training, held_out = replay.loop(Episode(0, "tune", 5)), replay.loop(Episode(0, "test", 4))
    assert (held_out.bits / 8).tolist() == [21, 22, 23, 24]
    assert (training.bits / 8).tolist() == [size for size in range(1, 37) if (size - 1) // 4 % 3 != 2]
    assert {*training.gaps_s, *held_out.gaps_s} == {0.25}
    assert replay.mean_rate_bps() == 16.5 * 8 / 0.25


def test_silences_count_toward_a_loop_and_a_silent_period_is_empty(saved):
    replay = PacketTrace(
        model="trace", file=saved(["time_s,size", *(f"{at},9" for at in (0, 1, 2, 3, 4, 5, 6, 7, 24))])
    )
    first, second = (replay.loop(episode) for episode in episodes(0, "test", 2))
    assert (first.gaps_s.tolist(), len(second.bits)) == ([2, 1], 0)
    assert replay.loop(Episode(0, "train", 0)).gaps_s.sum() == 18


def test_a_channel_log_is_split_like_a_load_and_kept_in_range(saved):
    path = saved(["cqi,sinr", *(f"{row},{row * 4}" for row in range(1, 10))])
    log = ChannelLog(file=path, step="1 s", value="cqi")
    assert log.loops().training.tolist() == [1, 2, 4, 5, 7, 8]
    assert [period.tolist() for period in log.loops().held_out] == [[3], [6], [9]]
    assert ChannelLog(file=path, step="1 s", value="sinr").quantity == "snr"
    with pytest.raises(InputError, match="between 0 and 15"):
        ChannelLog(file=path, step="1 s", value="sinr", quantity="cqi").read()


def test_naming_a_file_imports_no_reader():
    code = "import sys, bandwise.traffic.profiles, bandwise.traffic.replay; sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
