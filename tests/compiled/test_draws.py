import numpy as np
import pytest
from scipy import stats

from bandwise.compiled.draws import exponential, fork, random_bits, uniform
from bandwise.compiled.jit import inline
from bandwise.compiled.tabulated import EXPONENTIAL, draw, log2
from bandwise.core.episodes import Episode


@inline
def fill(exact, tabulated, key):
    for index in range(len(exact)):
        exact[index] = exponential(key, index)
        tabulated[index] = draw(EXPONENTIAL, random_bits(key, index))


def test_the_mixer_gives_splitmix64s_published_outputs():
    published = [6457827717110365317, 3203168211198807973, 9817491932198370423, 4593380528125082431]
    assert [random_bits(1234567, index) for index in range(4)] == published


def test_both_tails_of_exponential_draws_are_as_heavy_as_they_should_be():
    exact, tabulated = np.zeros((2, 4_000_000))
    fill(exact, tabulated, Episode(1, "test", 0).key("tails"))
    for draws in (exact, tabulated):
        for chance in (1e-2, 1e-4, 1e-5):
            low, high = stats.binom.interval(0.9999, len(draws), chance)
            assert low <= (draws > -np.log(chance)).sum() <= high
            assert low <= (draws < -np.log1p(-chance)).sum() <= high


def test_neighbouring_users_streams_are_unrelated():
    first, second = ([uniform(fork(7, user), index) for index in range(20_000)] for user in (0, 1))
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.03
    assert stats.kstest(first, "uniform").pvalue > 1e-3


def test_the_tabulated_exponential_keeps_its_stated_error_down_to_one_in_two_billion():
    for bits in np.unique(np.geomspace(1, 2**31, 3000).astype(np.uint64)) - np.uint64(1):
        assert draw(EXPONENTIAL, bits) == pytest.approx(-np.log((int(bits) + 1) / 2**31), abs=1e-5)


def test_the_tabulated_logarithm_keeps_its_stated_error():
    for x in np.geomspace(1, 1e18, 3000).astype(np.float32):
        assert log2(x) == pytest.approx(np.log2(float(x)), abs=2e-5)


def test_training_tuning_and_testing_never_share_a_stream():
    splits = ("train", "tune", "test")
    keys = {Episode(seed, split, n).key("x") for seed in range(20) for split in splits for n in range(20)}
    assert len(keys) == 20 * 3 * 20
