"""The intervals that `compare` and `plan` give, against values that arithmetic gives."""

import math
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import bandwise
from bandwise.phy.nr import transport_block_table

PRB_BPS = transport_block_table(126, 1)[27, 100] * 2000 / 100
# One UE on a perfect link, whose steady stream takes 23 PRBs times the load.
CELL = f"""
step = "10 ms"
cell = {{ neighbour_load = 0, site_distance = "30 m", diversity = 1, power = "80 dBm" }}
evaluation = {{ steps = 3 }}

[slices.only]
users = 1
deadline = "1 ms"
traffic = {{ model = "periodic", rate = "{23 * PRB_BPS} bit/s", size = "1000 B" }}
"""


@pytest.fixture
def cell(clean_slate, monkeypatch):
    monkeypatch.setattr("bandwise.study.reporting.write_report", lambda folder: None)
    Path("cell.toml").write_text(CELL)
    return "cell.toml"


@pytest.mark.parametrize(
    "episodes", [4, pytest.param(8, marks=pytest.mark.slow), pytest.param(40, marks=pytest.mark.slow)]
)
def test_intervals_cover_the_long_run_when_misses_come_in_whole_episodes(cell, episodes):
    """A crowd of 12 rows starts in one row of 240. Every step in it misses, three packets in four are lost."""
    crowds = {"shape": "flat", "noise": 0, "flash_crowd": {"scale": 3, "rows": 12, "per_day": 0.6}}
    truth = 1 - (1 - 0.6 / 144) ** 12
    results = [
        bandwise.compare(cell, "equal", overrides={"slices.only.profile": crowds}, episodes=episodes, seed=seed)
        for seed in range(40)
    ]
    found = [each.policies["equal"]["sla_miss"] for each in results]
    assert np.mean([each.low <= truth <= each.high for each in found]) >= 0.9
    assert sum(each.mean == 0 for each in found) > 0
    assert np.mean([each.mean for each in found]) == pytest.approx(truth, abs=3 * math.sqrt(truth / 40 / episodes))
    assert not any(each.goal(0.02)["equal"] == "yes" for each in results)
    assert np.median([each.high for each in found]) < 12 / episodes


def test_enough_clean_episodes_do_show_that_a_goal_is_met(cell):
    assert bandwise.compare(cell, "equal", episodes=70).goal(0.05) == {"equal": "yes"}


@pytest.mark.slow
def test_a_plans_interval_covers_the_width_that_the_load_needs(cell):
    """Rows and days are each log-normal, so the width that fails one time in five is that law's quantile."""
    variance = math.log1p(0.3**2)
    truth = 23 * math.exp(stats.norm.ppf(0.8) * math.sqrt(2 * variance) - variance)
    varied = {"slices.only.profile": {"shape": "flat", "noise": 0.3}}
    found = [
        bandwise.plan(cell, "equal", sla_miss=0.2, overrides=varied, episodes=30, seed=seed).policies["equal"]
        for seed in range(20)
    ]
    blocks, channels = (np.array([each[metric] for each in found]) for metric in ("blocks", "channel_hz"))
    assert np.mean((blocks[:, 1] <= truth + 1) & (truth <= blocks[:, 2])) >= 0.9
    assert np.mean(np.abs(blocks[:, 0] - truth) < 1) < 0.5
    assert np.median(blocks[:, 2] / blocks[:, 1]) < 2
    # TS 38.101-1: at 30 kHz, 10, 15, 20 and 25 MHz hold 24, 38, 51 and 65 PRBs.
    narrow = blocks <= 65
    assert (channels[narrow] == np.array([10e6, 15e6, 20e6, 25e6])[np.searchsorted([24, 38, 51], blocks[narrow])]).all()


def test_a_test_too_short_for_its_goal_leaves_the_interval_open_and_says_so(cell):
    found = bandwise.plan(cell, "equal", sla_miss=0.001, episodes=10)
    assert found.policies["equal"]["blocks"].high == 273
    assert any("too short" in note for note in found.notes)


def test_episodes_too_short_to_reach_the_deadline_never_show_a_goal_met(cell):
    """The cell is offered more than it can carry, but in 5 s no file is yet 60 s old."""
    overloaded = {"cells": 1, "deadline": "60 s", "traffic_scale": 15}
    found = bandwise.compare("sharing", "fixed", overrides=overloaded, episodes=4, steps=5)
    assert (found.policies["fixed"]["drop"].high < 0.5, found.goal(0.5)) == (True, {"fixed": "more packets needed"})
