"""Sampled far cells, and the deployments of slicing."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bandwise.core.episodes import episodes
from bandwise.core.errors import InputError
from bandwise.problems.sharing.engine.building import new_state
from benchmarks.calibration import CASES

settings = st.fixed_dictionaries(
    {"cells": st.sampled_from([37, 61])},
    optional={
        "decision_period": st.just("10 ms"),
        "layout__speed": st.sampled_from(["0 km/h", "120 km/h"]),
        "radio__interference": st.just("always"),
        "operators__b__lend_cap": st.floats(0, 1),
    },
) | st.just({"cells": 57, "deployment__environment": "dense-urban"})


@given(
    st.tuples(*[st.sampled_from([0.02, 0.1, 0.5, 2])] * 3),
    settings,
    st.sampled_from(["grab", "lend", "pooled", "pairwise", "proportional"]),
    st.integers(0, 1000),
)
def test_with_far_cells_sampled_no_rule_harms_a_file_under_the_mask(lab, rates, settings, rule, seed):
    (outcome,) = lab.play(lab.scenario(rates, 6, **settings), f"protected:{rule}", seed=seed)
    assert outcome.tallies["harmed"].total == 0


@pytest.mark.parametrize("rule", ["fixed", "lend"])
def test_sampling_far_cells_changes_the_delay_by_under_three_percent(lab, rule):
    exact, sampled = (
        lab.mean(lab.play(lab.scenario((0.6,) * 3, 20, cells=61, radio__far_cells=each), rule), "delay_s")
        for each in ("exact", "sampled")
    )
    assert sampled != exact
    assert sampled == pytest.approx(exact, rel=0.03)


def test_booking_late_and_slot_by_slot_give_the_same_results(lab):
    scenario = lab.scenario(steps=3, cells=37, protection=False)
    own_bands = np.tile(np.eye(3, dtype=bool), (37, 1))
    (late,), (stepped,) = lab.play(scenario, "fixed"), lab.step_through(scenario, lambda step: own_bands)
    assert late.tallies == stepped.tallies


def test_a_deployment_brings_the_calibrated_spread_of_sinr(lab):
    keys = {"environment": "urban-micro", "angular_spread": False, "antenna_loss": "0 dB"}
    radio = {"radio__carrier": "6 GHz", "radio__power": "40.53 dBm"}  # 44 dBm in 20 MHz
    scenario = lab.scenario(steps=1, cells=57, deployment=keys, **radio)
    states = [new_state(scenario, each, 1, False) for each in episodes(0, "test", 8)]
    gains = np.concatenate([each.gains for each in states])
    own = gains[np.arange(len(gains)), np.concatenate([each.ues["cell"] for each in states])]
    sinr_db = 10 * np.log10(own / (gains.sum(axis=1, dtype=np.float64) - own + 1))
    assert np.percentile(sinr_db, [5, 50, 95]) == pytest.approx(CASES["TR 38.901 UMi"].sinr_db, abs=1)


def test_a_deployment_needs_whole_sites(lab):
    with pytest.raises(InputError, match="such as 21"):
        lab.scenario(deployment__environment="dense-urban")


def test_a_simulator_holds_episodes_whose_cells_have_different_neighbours(lab):
    scenario = lab.scenario(steps=1, cells=21, protection=False, deployment__environment="dense-urban")
    stepped = lab.step_through(scenario, lambda step: np.tile(np.eye(3, dtype=bool), (21, 1)), count=3)
    assert [each.tallies for each in stepped] == [each.tallies for each in lab.play(scenario, "fixed", count=3)]
