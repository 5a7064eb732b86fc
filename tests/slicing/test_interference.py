"""The radio of 0.2.0, as a stored run's migration sets it, against a plain calculation from TR 38.901."""

from pathlib import Path

import numpy as np
import pytest

from bandwise.problems.loading import load_scenario
from bandwise.problems.slicing.engine.dropping import sample_locations

DRAWS = 100_000
STORED = Path(__file__).parents[1] / "study/stored/format-1-slicing-oran/scenario.toml"


def urban_micro_loss_db(ground_m, generator):
    """Tables 7.4.1-1 and 7.4.2-1 for a street canyon at 3.5 GHz, with antennas at 10 m and 1.5 m."""
    direct_m, breakpoint_m = np.hypot(ground_m, 8.5), 4 * 9 * 0.5 * 3.5e9 / 3e8
    near_db = 32.4 + 21 * np.log10(direct_m) + 20 * np.log10(3.5)
    far_db = 32.4 + 40 * np.log10(direct_m) + 20 * np.log10(3.5) - 9.5 * np.log10(breakpoint_m**2 + 8.5**2)
    los_db = np.where(ground_m <= breakpoint_m, near_db, far_db)
    nlos_db = np.maximum(los_db, 22.4 + 35.3 * np.log10(direct_m) + 21.3 * np.log10(3.5))
    los_chance = np.where(ground_m <= 18, 1, 18 / ground_m + np.exp(-ground_m / 36) * (1 - 18 / ground_m))
    in_sight, shadowing = generator.random(ground_m.shape) < los_chance, generator.normal(size=ground_m.shape)
    return np.where(in_sight, los_db + 4 * shadowing, nlos_db + 7.82 * shadowing)


def plain_sinr_db(neighbour_load, power_dbm):
    """UEs in the middle one of seven cells, 200 m apart, who hear that site best."""
    generator = np.random.default_rng(1)
    sites = np.append(0, 200 * np.exp(1j * np.pi / 3 * np.arange(6)))
    ground_m = abs(generator.uniform(-120, 120, (DRAWS, 2)) @ [1, 1j] - sites[:, None])
    ground_m = ground_m[:, (ground_m.argmin(axis=0) == 0) & (ground_m[0] >= 10)]
    received_mw = 10 ** ((power_dbm - urban_micro_loss_db(ground_m, generator)) / 10)
    signal_mw, *others_mw = received_mw[:, received_mw.argmax(axis=0) == 0]
    noise_mw = 10 ** ((-174 + 9) / 10) * 51 * 12 * 30e3
    return 10 * np.log10(signal_mw / (neighbour_load * sum(others_mw) + noise_mw))


@pytest.mark.parametrize(("neighbour_load", "power_dbm"), [(1, 44), (0.2, 44), (0.2, 15), (0, 44)])
def test_the_spread_of_sinr_is_that_of_six_neighbours_at_their_load(neighbour_load, power_dbm):
    scenario = load_scenario(STORED, {"cell.neighbour_load": neighbour_load, "cell.power": f"{power_dbm} dBm"})
    found_db, expected_db = (
        sample_locations(scenario, DRAWS // 2, 0.0).sinr_db,
        plain_sinr_db(neighbour_load, power_dbm),
    )
    assert np.percentile(found_db, [5, 50, 95]) == pytest.approx(np.percentile(expected_db, [5, 50, 95]), abs=0.4)
