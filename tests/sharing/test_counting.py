"""No figure flatters: rates stay within capacity, every file counts, and a harder case never looks better."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bandwise.core.episodes import Episode
from bandwise.evaluate.statistics import estimate_percentile
from bandwise.problems.sharing.engine.building import new_state

BAND_BPS = 9e6 * 7.4  # 50 sub-channels of 180 kHz at the rate cap
rules = st.sampled_from(["fixed", "proportional", "grab", "lend", "protected", "pooled", "coordinated"])
seeds = st.integers(0, 999)


@pytest.mark.parametrize("warm_up", [0, 0.5])
def test_an_overloaded_cell_delivers_its_capacity_however_long_its_files_may_wait(lab, warm_up):
    scenario = lab.scenario((40, 40, 40), 10, cells=1, deadline="60 s", evaluation__warm_up=warm_up)
    outcomes = lab.play(scenario, "fixed")
    assert lab.mean(outcomes, "drop") == 0
    for metric in "throughput_bps", "goodput_bps":
        assert 0.98 * 3 * BAND_BPS < lab.mean(outcomes, metric) <= 3 * BAND_BPS
        assert 0.97 * BAND_BPS < lab.mean(outcomes, f"{metric}.b") <= BAND_BPS


def test_bits_of_files_that_are_then_dropped_are_throughput_but_not_goodput(lab):
    # A file needs 121 ms.
    outcomes = lab.play(lab.scenario((200, 0, 0), cells=1, deadline="100 ms"), "fixed")
    assert lab.mean(outcomes, "throughput_bps") == pytest.approx(BAND_BPS, rel=0.01)
    assert lab.mean(outcomes, "goodput_bps") == 0


@given(
    rule=rules,
    scale=st.sampled_from([0.5, 5, 40]),
    deadline=st.sampled_from(["20 ms", "500 ms", "5 s"]),
    warm_up=st.sampled_from([0, 0.3, 0.99]),
    steps=st.integers(1, 3),
    cells=st.sampled_from([1, 7]),
    period=st.sampled_from(["1 ms", "100 ms"]),
    seed=seeds,
)
def test_no_rate_or_share_passes_capacity(lab, rule, scale, deadline, warm_up, steps, cells, period, seed):
    keys = {"traffic_scale": scale, "deadline": deadline, "cells": cells, "decision_period": period}
    scenario = lab.scenario((1, 1, 0.02), steps, owner_preempts=False, evaluation__warm_up=warm_up, **keys)
    (outcome,) = lab.play(scenario, rule, seed=seed)
    for part in "", ".a", ".b", ".c":
        bands = 1 if part and rule == "fixed" else 3
        goodput, throughput = (lab.mean([outcome], metric + part) for metric in ("goodput_bps", "throughput_bps"))
        assert goodput <= throughput <= bands * BAND_BPS * (1 + 1e-9)
        assert lab.mean([outcome], f"lent{part}") <= 1
    assert lab.mean([outcome], "usage") <= 1
    assert np.divide(*outcome.timeline["throughput_bps"][:, 0].T).max() <= 3 * BAND_BPS * (1 + 1e-9)


def test_a_band_on_which_two_borrowers_collide_is_used_once_and_half_by_each(lab):
    outcomes = lab.play(lab.scenario((500, 500, 0), 2, cells=1), "grab")
    expected = {"usage": 1, "usage.a": 1.5, "lent.c": 1, "borrowed.b": 0.5, "collisions": 0.5}
    assert {metric: lab.mean(outcomes, metric) for metric in expected} == pytest.approx(expected, rel=0.01)


def test_files_of_ues_out_of_reach_all_count_as_dropped_and_late(lab):
    far = {"layout__spacing": "10 km", "radio__power": "-30 dBm", "radio__rate": "attenuated"}
    scenario = lab.scenario((3, 3, 3), **far)
    (outcome,) = lab.play(scenario, "lend")
    offered = len(new_state(scenario, Episode(0, "test", 0), 5, False).files) - 1
    assert outcome.tallies["drop"] == (offered, offered)
    assert lab.mean([outcome], "delay_s") == pytest.approx(0.5)
    values, counts = outcome.histograms["delay_s"]
    assert 0.5 < estimate_percentile(values, counts[None, None], 95).mean < 0.51
    assert counts.sum() == offered


def test_silence_harms_every_file_that_would_have_ended_alone(lab):
    scenario = lab.scenario(steps=2, protection=False)
    silent, fixed = lab.step_through(scenario, lambda step: ~step.mask), lab.play(scenario, "fixed")
    assert lab.mean(silent, "harmed") == pytest.approx(1 - lab.mean(fixed, "drop"))
    assert lab.mean(silent, "harm_s") == pytest.approx(0.5 - lab.mean(fixed, "delay_s"))


@given(
    rule=rules,
    rate=st.floats(0.5, 3),
    harder=st.sampled_from(
        [
            {"radio__antenna_gain": "-3 dB"},
            {"radio__carrier": "40 GHz"},
            {"traffic_scale": 2},
            {"deadline": "250 ms"},
        ]
    ),
    power=st.sampled_from(["46 dBm", "-10 dBm"]),
    seed=seeds,
)
def test_more_path_loss_or_traffic_or_a_shorter_deadline_never_clearly_lowers_drops(
    lab, rule, rate, harder, power, seed
):
    usual, hard = (
        lab.mean(lab.play(lab.scenario([rate] * 3, 10, radio__power=power, **keys), rule, 2, seed), "drop")
        for keys in ({}, harder)
    )
    assert hard >= 0.9 * usual - 0.02


def test_interference_is_the_other_sites_power_less_their_path_loss(lab):
    """Two sites 200 m apart that are always busy each deliver the mean rate over their hexagon."""
    generator = np.random.default_rng(0)
    east, north = generator.uniform(-116, 116, (2, 200_000))
    inside = (abs(east) < 100) & (abs(east) + np.sqrt(3) * abs(north) < 200) & (np.hypot(east, north) > 10)
    east, north = east[inside], north[inside]

    def received_mw(site_east_m):
        # TR 38.901 Table 7.4.1-1, urban macro with line of sight, at 4 GHz. Then Rayleigh fading.
        loss_db = 28 + 22 * np.log10(np.sqrt((east - site_east_m) ** 2 + north**2 + 23.5**2)) + 20 * np.log10(4)
        return 10 ** ((46 + 17 - loss_db) / 10) * generator.exponential(size=len(east))

    sinr = received_mw(0) / (received_mw(200) + 10 ** ((-174 + 9) / 10) * 9e6)
    expected_bps = 9e6 * np.minimum(np.log2(1 + sinr), 7.4).mean()
    # No file can end in 50 ms, so a UE's share of the time does not depend on its rate.
    keys = {"layout__sites": [[0, 0], [200, 0]], "radio__shadowing": "0 dB", "deadline": "50 ms"}
    scenario = lab.scenario((300, 0, 0), 4, operators__a__users=2000, **keys)
    assert lab.mean(lab.play(scenario, "fixed", 2), "throughput_bps") == pytest.approx(expected_bps, rel=0.03)
