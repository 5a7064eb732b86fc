"""Training and testing never share a measured row, and generated days look like a cell's."""

import subprocess
import sys

import numpy as np
import pytest
from pydantic import TypeAdapter

from bandwise.core.episodes import Episode, episodes
from bandwise.core.errors import InputError
from bandwise.core.settings import Settings
from bandwise.traffic.channel import ChannelLog
from bandwise.traffic.holdout import DAY_S, block_of, edges_s
from bandwise.traffic.profiles import GeneratedProfile, MeasuredProfile, Profile
from bandwise.traffic.replay import PacketTrace


@pytest.fixture
def numbered(saved):
    """A profile of one row a day, whose load is the day's number."""
    return lambda days, **keys: MeasuredProfile(file=saved(map(str, range(days))), step="1 d", **keys)


def days_of(profile, episode, steps, mean):
    return (profile.scales(episode, steps, "") * mean).round().astype(int).tolist()


@pytest.mark.parametrize(
    ("days", "lengths"),
    [(62, [7] * 8 + [6]), (44, [7] * 5 + [9]), (41, [1] * 41), (6.25, [1] * 5 + [1.25]), (4.5, [0.5] * 9)],
)
def test_blocks_are_weeks_then_days_then_ninths(days, lengths):
    assert np.diff(edges_s(days * DAY_S) / DAY_S).tolist() == lengths


def test_the_third_sixth_and_ninth_weeks_are_held_out_and_the_mean_is_that_of_the_others(numbered):
    profile, held_out = numbered(62), [*range(14, 21), *range(35, 42), *range(56, 62)]
    training = sorted(set(range(62)) - set(held_out))
    for split, days, count in (("train", training, 6), ("tune", training, 6), ("test", held_out, 3)):
        seen = {day for episode in episodes(0, split, 12) for day in days_of(profile, episode, 20, np.mean(training))}
        assert (sorted(seen), profile.block_count(split)) == (days, count)


@pytest.mark.parametrize(("holdout", "weeks"), [(1, {0, 3, 6}), (2, {1, 4, 7}), (3, {2, 5, 8})])
def test_the_other_thirds_can_be_held_out_in_their_turn(numbered, holdout, weeks):
    profile, mean = numbered(63, holdout=holdout), np.mean([day for day in range(63) if day // 7 not in weeks])
    for split, expected in (("test", weeks), ("train", set(range(9)) - weeks)):
        assert {day // 7 for each in episodes(0, split, 6) for day in days_of(profile, each, 20, mean)} == expected


def test_episodes_tile_their_block_and_wrap_inside_it(numbered):
    profile = numbered(63, holdout="last", steps_per_row=2)
    seen = [days_of(profile, Episode(0, "test", number), 5, 20.5) for number in (1, 4, 7)]
    assert seen == [[49, 49, 50, 50, 51], [51, 52, 52, 53, 53], [54, 54, 55, 55, 49]]


def test_a_week_with_no_rows_is_no_block(saved):
    days = [day for day in range(70) if not 7 <= day < 14]
    profile = MeasuredProfile(file=saved(["time_d,load", *(f"{day},{day % 5}" for day in days)]))
    assert (profile.block_count("train"), profile.block_count("test")) == (6, 3)
    assert "1 gap" in profile.notes()[-1]


def test_a_load_of_zero_cannot_be_normalised(saved):
    with pytest.raises(InputError, match="zero in every training row"):
        MeasuredProfile(file=saved("0\n" * 9), step="1 s").read()


def test_a_changed_file_is_read_again(numbered):
    assert [len(numbered(days).read().values) for days in (10, 20)] == [10, 20]


def test_a_scenario_has_as_many_blocks_as_its_shortest_trace(numbered):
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


def test_silences_count_toward_a_loop_and_a_silent_block_is_empty(saved):
    replay = PacketTrace(
        model="trace", file=saved(["time_s,size", *(f"{at},9" for at in (0, 1, 2, 3, 4, 5, 6, 7, 24))])
    )
    first, second = (replay.loop(episode) for episode in episodes(0, "test", 2))
    assert (first.gaps_s.tolist(), len(second.bits)) == ([2, 1], 0)
    assert replay.loop(Episode(0, "train", 0)).gaps_s.sum() == 18


def test_a_channel_log_is_split_like_a_load_and_kept_in_range(saved):
    path = saved(["cqi,sinr", *(f"{row},{row * 4}" for row in range(1, 10))])
    log = ChannelLog(file=path, step="1 s", value="cqi")
    assert log.loop(Episode(0, "train", 0)).values.tolist() == [1, 2, 4, 5, 7, 8]
    assert [log.loop(episode).values.tolist() for episode in episodes(0, "test", 3)] == [[3], [6], [9]]
    assert ChannelLog(file=path, step="1 s", value="sinr").quantity == "snr"
    with pytest.raises(InputError, match="between 0 and 15"):
        ChannelLog(file=path, step="1 s", value="sinr", quantity="cqi").read()


def test_generated_days_peak_at_two_to_three_times_the_mean_each_at_its_own_hour():
    episode, peaks = Episode(0, "train", 3), {}
    for shape in ("office", "afternoon", "evening"):
        day = GeneratedProfile(shape=shape, noise=0).scales(episode, 144, shape)
        assert (day.mean(), 2 < day.max() < 3, day.min() < 0.35) == (pytest.approx(1), True, True)
        peaks[shape] = day.argmax() / 6
    assert [(peaks[shape] - peaks["office"]) % 24 for shape in peaks] == pytest.approx([0, 5, 10], abs=0.5)


def test_generated_noise_has_the_stated_spread_a_mean_of_one_and_some_memory():
    scales = GeneratedProfile(shape="flat").scales(Episode(0, "train", 0), 144_000, "a")
    # Rows and days each vary by 0.1, so neighbours share the days' half and a part of the rows'.
    assert (scales.mean(), scales.std()) == pytest.approx((1, 0.1 * 2**0.5), abs=0.01)
    assert 0.65 < np.corrcoef(scales[1:], scales[:-1])[0, 1] < 0.9


def test_a_generated_curve_follows_from_its_episode_and_stream_alone():
    profile = TypeAdapter(Profile).validate_python({"shape": "office", "flash_crowd": {}, "steps_per_row": 3})
    episode = Episode(0, "test", 1)
    np.testing.assert_array_equal(profile.scales(episode, 500, "a")[:50], profile.scales(episode, 50, "a"))
    assert not np.allclose(profile.scales(episode, 50, "a"), profile.scales(episode, 50, "b"))


def test_flash_crowds_cover_their_share_of_the_day_and_growth_shows_only_in_tests():
    profile = GeneratedProfile(shape="flat", noise=0, test_scale=2, flash_crowd={"scale": 3, "rows": 12, "per_day": 1})
    training, test = (profile.scales(Episode(0, split, 0), 200_000, "") for split in ("train", "test"))
    assert (training > 2).mean() == pytest.approx(1 - (143 / 144) ** 12, rel=0.1)
    assert (set(training.round(9)), set(test.round(9))) == ({1, 3}, {2, 6})


def test_naming_a_file_imports_no_reader():
    code = "import sys, bandwise.traffic.profiles, bandwise.traffic.replay; sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
