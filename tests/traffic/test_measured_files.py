"""The facts that the data folder's README states for each public trace."""

import tomllib

import pytest

from bandwise.study.tracing.trace import trace


@pytest.mark.parametrize("time", [None, "time", "time_ms", 4])
@pytest.mark.parametrize(
    ("square", "total", "mean", "minimum", "peak"),
    [
        (4159, 2454134.489, 274.8807, 47.263763, 940.8912),
        (4556, 4574671.379, 512.3960, 80.24717, 1868.742),
        (5161, 12740060.352, 1426.9781, 55.795033, 8044.0703),
    ],
)
def test_milan_squares_match_their_facts_on_either_time_column(shared, square, total, mean, minimum, peak, time):
    found = trace(shared / "data" / f"milan_square_{square}.csv", time=time)
    assert (found.rows, found.missing, found.duration_s, found.step_s) == (8928, 0, 5356200, 600)
    assert (round(found.total, 3), round(found.mean, 4), found.minimum, found.maximum) == (total, mean, minimum, peak)


def test_the_hourly_square_matches_its_facts(shared):
    found = trace(shared / "data" / "milan_square_950_hourly.csv", step="1 h")
    assert (found.rows, found.duration_s, found.total, found.minimum, found.maximum) == (1488, 5353200, 35082, 6, 52)


@pytest.mark.parametrize(
    ("name", "whole", "down", "up"),
    [
        ("embb", (11025, 294.943264, 24.979832), (9160, 11498052, 1255.246, 2760), (1865, 495644, 265.761, 1752)),
        ("urllc", (24000, 116.795691, 0.066399), (11491, 6252844, 544.151, 1308), (12509, 6471836, 517.374, 1184)),
        ("mmtc", (2075, 1254.569541, 360.288715), (1075, 744572, 692.625, 10048), (1000, 466904, 466.904, 10048)),
    ],
)
def test_packet_captures_match_their_facts_in_each_direction(shared, name, whole, down, up):
    path = shared / "data" / f"tractor_{name}_packets.csv"
    found = trace(path, "packets")
    assert (found.rows, found.duration_s, round(found.longest_step_s, 6)) == whole
    assert found.problem.index("Source=172.30.1.250") < found.problem.index('Source=172.30.1.1"')
    for sender, facts in (("172.30.1.250", down), ("172.30.1.1", up)):
        found = trace(path, "packets", where={"Source": sender})
        assert (found.rows, found.total, round(found.mean, 3), found.maximum) == facts
        assert found.problem is None


@pytest.mark.parametrize(
    ("name", "times", "cqi", "sinr", "down", "up"),
    [
        ("embb", (10021, 3661.75, 411.25), (6.7100, 0.1, 7.16667), 6.4713, (0.202264, 3.60941), (0.139269, 14.9592)),
        ("urllc", (4194, 1144.75, 96.75), (6.4251, 0.1, 12.0), 24.6709, (1.840260, 5.15475), (1.354167, 4.50013)),
    ],
)
def test_base_station_reports_match_their_facts(shared, name, times, cqi, sinr, down, up):
    path = shared / "data" / f"tractor_{name}_gnb_kpi.csv"
    found = trace(path, "channel", value="dl_cqi")
    assert (found.rows, found.duration_s, found.longest_step_s, found.step_s) == (*times, 0.25)
    assert (round(found.mean, 4), found.minimum, found.maximum) == cqi
    assert round(trace(path, "channel", value="ul_sinr").mean, 4) == sinr
    for column, facts in (("tx_brate downlink [Mbps]", down), ("rx_brate uplink [Mbps]", up)):
        found = trace(path, value=column)
        assert (round(found.mean, 6), found.maximum, found.unit, found.problem) == (*facts, "Mbps", None)


@pytest.mark.parametrize(
    ("name", "times", "missing", "means", "totals"),
    [
        ("download_static", (2143, 2281, 160), 0, (10.6533, 3.7172, -95.9991), (107968860, 304048)),
        ("download_driving", (1338, 1351, 157), 346, (11.3871, 5.9929, -84.0067), (32799181, 126968)),
        ("video_driving", (3173, 3203, 210), 0, (11.5219, 5.6429, -91.6004), (2700032, 70328)),
    ],
)
def test_handset_logs_match_their_facts(shared, name, times, missing, means, totals):
    path = shared / "data" / f"ucc_{name}.csv"
    cqi, snr, rsrp = (trace(path, "channel", value=column) for column in ("CQI", "SNR", "RSRP"))
    assert (cqi.rows, cqi.duration_s, cqi.repeated, cqi.longest_step_s) == (*times, 3)
    assert (cqi.missing, snr.missing, rsrp.missing) == (missing, missing, 0)
    assert tuple(round(found.mean, 4) for found in (cqi, snr, rsrp)) == means
    loads = [trace(path, value=column) for column in ("DL_bitrate", "UL_bitrate")]
    assert tuple(found.total for found in loads) == totals
    assert "quantity" not in tomllib.loads(rsrp.scenario_line)["channel"]
    assert [found.problem for found in (cqi, snr, *loads)] == [None] * 4


def test_the_driving_log_has_967_rows_on_5g(shared):
    path = shared / "data" / "ucc_download_driving.csv"
    assert trace(path, "channel", value="cqi", where=["networkmode=5g"]).rows == 967


def test_each_cell_of_an_operators_counters_is_read_and_they_add_up(shared):
    path, volume = shared / "data" / "lte_counters.csv", "DL Data Total Volume"
    names = [f"Site{site}_{number:02}" for site in "AB" for number in range(1, 13)]
    cells = [trace(path, value=volume, where={"Cell Name": name}) for name in names]
    assert {(cell.rows, cell.problem) for cell in cells} == {(168, None)}
    assert sum(cell.total for cell in cells) == pytest.approx(9992.78)
    assert trace(path, value=volume, combine="sum").mean_bps == pytest.approx(9992.78 * 8e9 / (168 * 3600))
