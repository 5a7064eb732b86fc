import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bandwise.phy.pathloss import PathLoss, from_db, noise_dbm, to_db

MACRO = PathLoss("urban-macro", 4e9, 25.0)
MICRO = PathLoss("urban-micro", 2e9, 10.0)
GROUND_M = np.array([35.0, 100.0, 200.0])


def test_urban_macro_matches_the_standard_at_four_gigahertz():
    assert MACRO.breakpoint_m == pytest.approx(640)
    assert MACRO.los_db(GROUND_M) == pytest.approx([75.79, 84.30, 90.73], abs=0.006)
    assert MACRO.nlos_db(GROUND_M) == pytest.approx([89.08, 104.20, 115.62], abs=0.006)
    assert MACRO.los_probability(GROUND_M) == pytest.approx([0.793, 0.348, 0.128], abs=0.0006)


def test_urban_micro_matches_the_standard_worked_by_hand():
    # 100 m along the ground is 100.36 m direct, whose logarithm is 2.00156; that of 2 GHz is 0.30103.
    at = np.array(100.0)
    assert MICRO.breakpoint_m == pytest.approx(120)
    assert MICRO.los_db(at) == pytest.approx(32.4 + 42.033 + 6.021, abs=0.002)
    assert MICRO.nlos_db(at) == pytest.approx(22.4 + 70.655 + 6.412, abs=0.002)
    assert MICRO.los_probability(at) == pytest.approx(0.18 + 0.82 * 0.06218, abs=1e-5)


@pytest.mark.parametrize("model", [MACRO, MICRO])
def test_loss_is_continuous_at_the_breakpoint_and_then_rises_forty_decibels_a_decade(model):
    before, after, far, farther = model.los_db(model.breakpoint_m * np.array([1, 1 + 1e-9, 4, 40]))
    assert after == pytest.approx(before, abs=1e-6)
    assert farther - far == pytest.approx(40, abs=0.01)


@given(st.sampled_from([MACRO, MICRO]), st.floats(10, 4000), st.floats(1, 1000))
def test_loss_grows_with_distance_and_with_blocking(model, near_m, further_m):
    ground_m = np.array([near_m, near_m + further_m])
    assert np.diff(model.los_db(ground_m)) > 0
    assert np.diff(model.nlos_db(ground_m)) > 0
    assert (model.nlos_db(ground_m) >= model.los_db(ground_m)).all()


@pytest.mark.parametrize(("model", "nlos_sigma_db"), [(MACRO, 6.0), (MICRO, 7.82)])
def test_drawn_loss_has_the_mean_and_variance_of_the_two_state_mixture(model, nlos_sigma_db):
    at = np.array(60.0)
    chance, los, nlos = model.los_probability(at), model.los_db(at), model.nlos_db(at)
    drawn, _ = model.draw_db(np.full(200_000, 60.0), np.zeros(1), np.random.default_rng(0))
    variance = chance * 4**2 + (1 - chance) * nlos_sigma_db**2 + chance * (1 - chance) * (nlos - los) ** 2
    assert drawn.mean() == pytest.approx(chance * los + (1 - chance) * nlos, abs=0.1)
    assert drawn.var() == pytest.approx(variance, rel=0.015)


def test_users_within_eighteen_metres_always_see_the_mast():
    assert MACRO.los_probability(np.array([0.0, 18.0])) == pytest.approx(1)


def test_noise_in_one_resource_block_and_decibel_conversions():
    assert noise_dbm(180e3, 9) == pytest.approx(-112.45, abs=0.005)
    assert from_db(30) == pytest.approx(1000)
    assert to_db(2) == pytest.approx(3.0103, abs=1e-4)
