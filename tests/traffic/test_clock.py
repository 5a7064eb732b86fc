"""Every curve stands at its own times, and episodes are windows that stand for all the rows of their split."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bandwise.traffic.profiles import GeneratedProfile, MeasuredProfile

MONDAY = datetime(2025, 9, 1)


def hour_of_day(time):
    return time.hour + 1


@pytest.fixture
def measured(saved):
    """A profile that is replayed in its file's own values."""
    names = iter("abcdef")

    def make(load=hour_of_day, start=MONDAY, days=14, minutes=30, skipped=lambda time: False, **keys):
        times = (start + timedelta(minutes=minutes * row) for row in range(round(days * 1440 / minutes)))
        rows = [f"{time:%Y-%m-%d %H:%M:%S},{load(time)}" for time in times if not skipped(time)]
        return MeasuredProfile(file=saved(["time,load", *rows], f"{next(names)}.csv"), mean=1, **keys)

    return make


@pytest.mark.parametrize(
    "other",
    [
        {"start": MONDAY + timedelta(hours=13)},
        {"start": MONDAY - timedelta(days=200, hours=5)},
        {"minutes": 60},
        {"minutes": 5, "days": 1},
        {"days": 30, "start": MONDAY - timedelta(hours=7)},
        {"skipped": lambda time: MONDAY + timedelta(hours=50) < time < MONDAY + timedelta(hours=81)},
    ],
)
@pytest.mark.parametrize("split", ["train", "test"])
def test_two_curves_keep_the_same_time_of_day_whatever_their_start_row_or_gaps(measured, played, other, split):
    for window, scales in played([measured(), measured(**other)], split, 150):
        hours = window.times_of_day_s(np.arange(len(scales)) + 0.5) // 3600 + 1
        assert scales[:, 0] == pytest.approx(hours, abs=0.5)
        assert np.median(scales[:, 1]) == np.median(scales[:, 0])


def test_a_curve_from_another_month_keeps_its_weekdays(measured, played):
    weekday = {"load": lambda time: time.weekday() + 1, "minutes": 60}
    curves = [measured(**weekday, days=28), measured(**weekday, days=26, start=MONDAY + timedelta(days=101))]
    assert all(scales[0, 0] == scales[0, 1] for _, scales in played(curves, "train", 100))


def test_a_gap_is_filled_from_the_same_side_of_the_holdout(measured, played):
    day = {"load": lambda time: (time - MONDAY).days + 1, "minutes": 60}
    curves = [measured(**day), measured(**day, skipped=lambda time: (time - MONDAY).days in (4, 5))]
    trained, tested = ({scales[0, 1] for _, scales in played(curves, split, 200)} for split in ("train", "test"))
    assert (tested, trained & tested) == ({3, 9, 12}, set())


def test_a_row_lasts_its_real_time(measured, played):
    ((_, scales),) = played([measured(lambda time: time.hour * 60 + time.minute + 1, minutes=10)], "train", 1, 3000)
    assert set(np.diff(np.flatnonzero(np.abs(np.diff(scales[:, 0])) > 5))) == {600}


def test_rows_shorter_than_a_step_are_all_replayed(saved, played):
    profile = MeasuredProfile(file=saved(["9", "0", "0", "3"] * 900), step="250 ms", mean=1)
    for _, scales in played([profile], "train", 5, 4):
        assert np.median(scales) == pytest.approx(3, rel=1e-4)


@given(st.integers(4, 90), st.integers(0, 99))
def test_every_test_has_the_busy_hour_and_weights_with_a_mean_of_one(played, episodes, seed):
    windows = played([GeneratedProfile(shape="evening", noise=0)], "test", episodes, 1, seed)
    assert any(21 <= window.times_of_day_s(np.zeros(1))[0] / 3600 < 22.5 for window, _ in windows)
    assert np.mean([window.weight for window, _ in windows]) == pytest.approx(1)


@pytest.mark.parametrize(("episodes", "keys"), [(4, {}), (18, {}), (60, {}), (18, {"steps_per_row": 2})])
def test_weighted_windows_give_each_hour_its_share_of_the_time(measured, played, episodes, keys):
    """The load is over 21 in three hours of 24, and its mean is 12.5."""
    profile, found = measured(**keys), []
    for seed in range(2400 // episodes):
        windows = played([profile], "test", episodes, 6, seed)
        assert max(scales.max() for _, scales in windows) == pytest.approx(24)
        found += [window.weight * np.array([scales.mean(), (scales > 21).mean()]) for window, scales in windows]
    assert np.mean(found, axis=0) == pytest.approx([12.5, 1 / 8], rel=0.12 if episodes == 4 else 0.04)


def test_training_episodes_are_spread_evenly_and_weigh_alike(measured, played):
    windows = played([measured()], "train", 240, 1)
    assert {window.weight for window, _ in windows} == {1}
    assert np.bincount([round(scales[0, 0]) for _, scales in windows])[1:] == pytest.approx([10] * 24, abs=2)


def test_a_generated_day_follows_a_measured_curves_clock_and_a_short_one_does_not_pin_it(measured, played):
    office = GeneratedProfile(shape="office", noise=0)
    for other in (measured(start=MONDAY + timedelta(hours=17)), measured(days=0.02, minutes=1)):
        window, scales = max(played([other, office], "train", 300, 1), key=lambda pair: pair[1][0, 1])
        assert (window.times_of_day_s(np.zeros(1))[0] / 3600, scales[0, 1] > 2) == (pytest.approx(11.2, abs=0.7), True)


def whole_days(played, days=1, split="train", **keys):
    ((window, scales),) = played([GeneratedProfile(steps_per_row=1, **keys)], split, 1, 144 * days)
    return window.times_of_day_s(np.arange(144.0 * days)) / 3600, scales[:, 0]


@pytest.mark.parametrize(("shape", "peak"), [("office", 11), ("afternoon", 16), ("evening", 21.5)])
def test_generated_days_peak_at_two_to_three_times_the_mean_each_at_its_own_hour(played, shape, peak):
    hours, day = whole_days(played, shape=shape, noise=0)
    assert (day.mean(), 2 < day.max() < 3, day.min() < 0.35) == (pytest.approx(1), True, True)
    assert hours[day.argmax()] == pytest.approx(peak, abs=0.5)


def test_generated_noise_has_the_stated_spread_a_mean_of_one_and_some_memory(played):
    _, scales = whole_days(played, 1000, shape="flat")
    # Rows and days each vary by 0.1, so neighbours share the days' half and a part of the rows'.
    assert (scales.mean(), scales.std()) == pytest.approx((1, 0.1 * 2**0.5), abs=0.01)
    assert 0.65 < np.corrcoef(scales[1:], scales[:-1])[0, 1] < 0.9


def test_two_generated_curves_have_noise_of_their_own(played):
    ((_, scales),) = played([GeneratedProfile(shape="office", steps_per_row=1)] * 2, "train", 1, 50)
    assert not np.allclose(*scales.T)


def test_flash_crowds_cover_their_share_of_the_day_and_growth_shows_only_in_tests(played):
    keys = {"shape": "flat", "noise": 0, "test_scale": 2, "flash_crowd": {"scale": 3, "rows": 12, "per_day": 1}}
    (_, training), (_, test) = (whole_days(played, 1400, split, **keys) for split in ("train", "test"))
    assert (training > 2).mean() == pytest.approx(1 - (143 / 144) ** 12, rel=0.1)
    assert (set(training.round(9)), set(test.round(9))) == ({1, 3}, {2, 6})
