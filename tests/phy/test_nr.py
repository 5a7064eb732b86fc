import numpy as np
import pytest
from scipy import special, stats

from bandwise.compiled.draws import random_bits
from bandwise.phy import nr
from bandwise.phy.fading import SAMPLES_PER_CYCLE, fading_db, fading_track_db
from bandwise.phy.link import MCS_THRESHOLD_DB, cqi_at, decoding_fails, mcs_at, sinr_of_cqi_db


@pytest.mark.parametrize(("order", "rate", "bits"), [(2, 120, 1864), (6, 948, 43032), (8, 948, 57376)])
def test_fifty_prbs_carry_the_sizes_of_ts_38_214(order, rate, bits):
    assert nr.transport_block_bits(50, order, rate / 1024) == bits


def test_transport_blocks_match_sionnas():
    # From sionna.phy.nr.utils.calculate_tb_size, version 2.2: MCS of table 2, PRBs of 156 resource elements, bits.
    sionna = [(1, 24, 1416), (4, 3, 552), (6, 51, 13576), (7, 13, 3840), (7, 106, 31752), (13, 2, 1032)]
    sionna += [(17, 5, 3624), (21, 8, 6912), (22, 1, 928), (23, 273, 262376)]
    table = nr.transport_block_table(156, 1)
    assert [(mcs, prbs, table[mcs, prbs]) for mcs, prbs, _ in sionna] == sionna


def test_the_tables_span_the_standards_efficiencies():
    assert nr.CQI_EFFICIENCY[[0, 6, 14]] == pytest.approx([0.1523, 2.7305, 7.4063], abs=1e-4)
    assert nr.MCS_EFFICIENCY[[0, 11, 27]] == pytest.approx([0.2344, 2.7305, 7.4063], abs=1e-4)


def test_no_channel_has_more_prbs_than_fit_nor_wastes_over_a_quarter():
    for spacing_khz, channels in (each for table in nr.CHANNEL_PRBS.values() for each in table.items()):
        for width_mhz, prbs in channels.items():
            assert 0.75 < prbs * 12 * spacing_khz / 1e3 / width_mhz < 1


def test_thresholds_are_within_two_decibels_of_ldpc_link_simulations():
    # Where Sionna 2.2's PDSCH table 2 crosses 10% for code blocks of 2000 bits. Its grid is 1.6 dB wide.
    sionna_db = {2: -0.7, 5: 4.3, 8: 7.5, 11: 10.6, 14: 13.6, 17: 15.6, 20: 18.6, 23: 21.7, 26: 24.8}
    assert MCS_THRESHOLD_DB[list(sionna_db)] == pytest.approx(list(sionna_db.values()), abs=2)


def test_an_mcs_is_chosen_just_above_its_threshold_and_not_below():
    assert [mcs_at(each + 0.07) for each in MCS_THRESHOLD_DB] == list(range(28))
    assert [mcs_at(each - 0.01) for each in MCS_THRESHOLD_DB[1:]] == list(range(27))
    assert [cqi_at(each) for each in sinr_of_cqi_db(np.arange(1, 16), "256QAM")] == list(range(1, 16))


@pytest.mark.parametrize("target", [0.5, 0.1, 0.002])
def test_transport_blocks_fail_at_the_bler_of_their_sinr(target):
    sinr_db, count = MCS_THRESHOLD_DB[9] + np.log((1 / target - 1) / 9) / 3.5, 60_000
    low, high = stats.binom.interval(0.9999, count, target)
    assert low <= sum(decoding_fails(sinr_db, 9, np.uint64(random_bits(5, n))) for n in range(count)) <= high


@pytest.mark.parametrize("branches", [1, 4])
def test_fading_is_gamma_distributed_and_correlated_as_clarke_says(branches):
    power = 10 ** (fading_track_db("test", branches) / 10)
    chances = [0.01, 0.1, 0.5, 0.9]
    assert np.quantile(power, chances) == pytest.approx(stats.gamma.ppf(chances, branches) / branches, rel=0.1)
    for lag in (2, 6, 12, 20):
        expected = special.j0(2 * np.pi * lag / SAMPLES_PER_CYCLE) ** 2
        assert np.corrcoef(power, np.roll(power, lag))[0, 1] == pytest.approx(expected, abs=0.04)


def test_fading_is_read_between_samples_and_round_the_loop():
    assert fading_db(np.array([0, 4, 8, 2], np.float32), 7.25) == pytest.approx(1.5)
