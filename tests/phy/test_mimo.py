"""Layers and diversity, against plain simulations of the channel matrix."""

import numpy as np
import pytest
from scipy import special

from bandwise.phy.fading import frequency_branches, mean_fade_db, subband_track_db
from bandwise.phy.mimo import GRID_DB, adaptive_layers, layer_db, rank_at


def plain_capacity(rank, antennas, snr, generator):
    """The mean bits a layer, behind the MMSE filter itself."""
    bits = []
    for _ in range(1500):
        channel = (generator.normal(size=(antennas, rank)) + 1j * generator.normal(size=(antennas, rank))) / 2**0.5
        channel *= (snr / rank) ** 0.5
        weights = np.linalg.solve(channel @ channel.conj().T + np.eye(antennas), channel[:, 0]).conj()
        signal, *others = abs(weights @ channel) ** 2
        bits.append(np.log2(1 + signal / (sum(others) + (abs(weights) ** 2).sum())))
    return np.mean(bits)


@pytest.mark.parametrize(("rank", "antennas"), [(2, 2), (2, 4), (4, 4)])
@pytest.mark.parametrize("snr_db", [0, 12, 25])
def test_a_layers_sinr_is_that_of_a_plain_mmse_receiver(rank, antennas, snr_db):
    generator = np.random.default_rng(snr_db)
    single_db, each_db = (
        10 * np.log10(2 ** plain_capacity(layers, antennas, 10 ** (snr_db / 10), generator) - 1) for layers in (1, rank)
    )
    assert layer_db(adaptive_layers(rank, antennas).sinr_db, rank, single_db) == pytest.approx(each_db, abs=0.5)


def test_the_rank_rises_with_the_sinr_and_four_layers_need_far_more_than_ten_decibels():
    layers = adaptive_layers(4, 4)
    ranks = [rank_at(layers.ranks, each) for each in GRID_DB]
    assert ranks == sorted(ranks) == layers.chosen(GRID_DB).tolist()
    assert (ranks[0], ranks[-1]) == (1, 4)
    assert rank_at(layers.ranks, 10 + 6.0) < 4


@pytest.mark.parametrize("cycles", [0.01, 0.4, 4.4])
def test_a_band_varies_as_much_as_one_made_of_many_delayed_paths(cycles):
    generator = np.random.default_rng(0)
    delays, paths = generator.exponential(cycles, (1500, 150, 1)), generator.normal(size=(1500, 1, 150, 2)) @ [1, 1j]
    power = abs(paths @ np.exp(-2j * np.pi * delays * (np.arange(40) + 0.5) / 40))[:, 0] ** 2 / 300
    assert 1 / power.mean(axis=1).var() == pytest.approx(frequency_branches(cycles), rel=0.15)
    assert 10 * np.log10(power).mean() == pytest.approx(mean_fade_db(1), abs=0.4)


def test_subbands_are_correlated_in_frequency_and_in_time_as_theory_says():
    power = 10 ** (subband_track_db("test", 2, 5, 0.1) / 10)
    assert [power.mean(), power.var()] == pytest.approx([1, 0.5], abs=0.04)
    assert np.corrcoef(power.T)[0] == pytest.approx(1 / (1 + (0.2 * np.pi * np.arange(5)) ** 2), abs=0.03)
    assert np.corrcoef(power[:-6, 2], power[6:, 2])[0, 1] == pytest.approx(special.j0(np.pi * 12 / 32) ** 2, abs=0.04)
