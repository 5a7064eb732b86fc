"""Each stack's reports, as the simulator forms them and as `control` reads them."""

import numpy as np
import pytest
import yaml

import bandwise
from bandwise.core.episodes import Episode
from bandwise.problems.slicing.engine.building import blueprint_of
from bandwise.problems.slicing.reports import DELAY, THROUGHPUT_BITS, USED
from bandwise.problems.slicing.simulator import LiveEpisode
from bandwise.study.fixed_quotas import fixed_quotas
from benchmarks.stack_quality import measurements

THP, PRBS, PERCENT, RLC = "DRB.UEThpDl", "RRU.PrbUsedDl", "RRU.PrbTotDl", "DRB.RlcSduDelayDl"
FIELDS = [THROUGHPUT_BITS, USED, DELAY]


def read(export, users, **options):
    reader = bandwise.Controller(export, users={"7": "urllc", "*": "embb"}, **options).reader
    return reader.read({"users": users})[:, FIELDS] * [1e-3, 1, 1]


def test_rounding_units_and_the_pattern_are_undone_by_arithmetic(altered):
    export = altered(downlink_share=0.8)
    rows = {
        1: {THP: 5000, PRBS: 5, RLC: 47.5},
        2: {THP: 54, PRBS: 0},
        3: {THP: 0, PRBS: 0},
        7: {THP: 900, PRBS: 1, RLC: 2.5},
    }
    np.testing.assert_allclose(read(export, rows, target="srsran"), [[5054, 5.5 * 0.8 + 0.1, 0.1], [900, 1.2, 0.25]])
    rows = {1: {THP: 5000, PERCENT: 12, RLC: 5000}, 7: {THP: 900, PERCENT: 2, RLC: 500}}
    np.testing.assert_allclose(read(export, rows, target="oai"), [[5000, 0.125 * 40.8, 0.1], [900, 0.025 * 40.8, 0.25]])


def test_lists_and_a_ue_with_no_value_do_not_void_a_report(oran):
    plain = {1: {THP: 5000, PRBS: 5, RLC: 30}, 7: {THP: 900, PRBS: 1, RLC: 5}}
    listed = {ue: {"measData": {key: [each] for key, each in row.items()}} for ue, row in plain.items()}
    listed |= {2: {"measData": {THP: [None], PRBS: [], RLC: [None]}}, 3: None, 4: {}}
    np.testing.assert_array_equal(read(oran, listed), read(oran, plain))
    assert read(oran, plain | {2: {THP: 5000, PRBS: None}})[0, 1] > 7
    assert "no UE has" in bandwise.Controller(oran).decide({"time": 0, "users": {1: {THP: None}}}).reason


def test_throughput_over_the_time_spent_sending_is_not_taken_for_a_volume(oran, report):
    rows = {1: {THP: 60_000, "DRB.RlcSduTransmittedVolumeDL": 5000, PRBS: 5}}
    assert read(oran, rows)[0, 0] == 5000
    reader = bandwise.Controller(oran).reader
    *_, last = (reader.read(report(time, embb=(60_000, 5, 30))) for time in range(3))
    assert 2e6 < last[0, THROUGHPUT_BITS] < 5 * 1.87e6  # five PRBs at the highest MCS


@pytest.mark.parametrize(
    ("embb", "reason"), [((40_000, 0, 30), "40000 kbit/s on 0 PRBs"), ((0, 20, None), "no traffic")]
)
@pytest.mark.parametrize("target", ["generic", "srsran"])
def test_traffic_without_prbs_and_prbs_without_traffic_are_bad_reports(oran, report, target, embb, reason):
    controller = bandwise.Controller(oran, target=target, hold=1)
    decisions = [controller.decide(each) for each in (report(0), report(1, embb=embb), report(2, embb=embb))]
    assert [each.source for each in decisions[1:]] == ["hold", "fallback"]
    assert reason in decisions[1].reason


@pytest.mark.parametrize("target", ["srsran", "oai"])
def test_training_sees_what_control_makes_of_the_stack_s_reports(altered, target):
    keys = {"quotas.target": target, "cell.pattern": "DDDSU"}
    live = LiveEpisode(blueprint_of(bandwise.load_scenario("slicing-oran", keys)), Episode(0, "test", 5), 1)
    users = {"0-19": "embb", "20-29": "urllc"}
    reader = bandwise.Controller(altered(downlink_share=0.8), target=target, users=users).reader
    seen, true = live.latest[0][:, FIELDS], live.cells[0].report[:, FIELDS]
    np.testing.assert_allclose(seen, reader.read(measurements(target, live.cells[0]))[:, FIELDS])
    assert seen[0, 1] != true[0, 1]
    np.testing.assert_allclose(seen[:, :2], true[:, :2], atol=2.5)


def test_prbs_are_estimated_from_the_json_metrics_within_a_tenth():
    blueprint = blueprint_of(bandwise.load_scenario("slicing-srsran"))
    lives = [LiveEpisode(blueprint, Episode(0, "test", number), 1) for number in range(8)]
    ratios = [each.latest[0, :, USED] / each.cells[0].report[:, USED] for each in lives]
    assert np.median(np.abs(np.subtract(ratios, 1))) < 0.1


@pytest.mark.usefixtures("clean_slate")
def test_fixed_quotas_that_are_as_good_are_printed_as_the_gnb_s_yaml(command, srsran, srsran_run):
    words = ["--policy=static:embb=70,urllc=30", "--policy=proportional", "--episodes=6", "--steps=2"]
    _, out, _ = command("compare", "slicing-srsran", *words, "--set=slices.urllc.priority=2", "--set=step=200 ms")
    assert "Fixed quotas are as good as a controller" in out
    assert yaml.safe_load(out[out.index("cell_cfg:") :])["cell_cfg"]["slicing"] == [
        {"sst": sst, "sched_cfg": {"min_prb_policy_ratio": least, "max_prb_policy_ratio": 100, "priority": sst - 1}}
        for sst, least in ((1, 70), (2, 30))
    ]
    starved = bandwise.compare("slicing-oran", ["static:embb=2,urllc=98", "proportional"], episodes=12, steps=3)
    assert fixed_quotas(starved) is None
    mine = bandwise.scheduler(lambda ue: -ue.slack_s)
    assert (
        fixed_quotas(bandwise.compare("slicing-oran", ["static:embb=70,urllc=30", mine], episodes=6, steps=2)) is None
    )
    settings = yaml.safe_load((srsran / "gnb.yaml").read_text())
    assert settings["metrics"]["periodicity"]["du_report_period"] == 200
    minimums = [each["sched_cfg"]["min_prb_policy_ratio"] for each in settings["cell_cfg"]["slicing"]]
    assert minimums == bandwise.open_run(srsran_run)["static"].models[0].arrays["split"].tolist()
