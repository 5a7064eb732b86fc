import gc
import io
import json
import re
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bandwise
from bandwise import Controller, InputError
from bandwise.deploy.ratios import RC_IDS, Cell, Quota, check_quotas

THP, PRBS, DELAY = "DRB.UEThpDl", "RRU.PrbUsedDl", "DRB.RlcSduDelayDl"
RATIOS = ("rRMPolicyDedicatedRatio", "rRMPolicyMinRatio", "rRMPolicyMaxRatio")


def assert_keeps_the_rules(policies):
    """TS 28.541's rules for the attributes of one cell's RRMPolicyRatio objects."""
    members = [json.dumps(member) for each in policies for member in each["rRMPolicyMemberList"]]
    assert len(set(members)) == len(members) == len(policies) == 2
    for each in policies:
        assert set(each) == {"resourceType", "rRMPolicyMemberList", *RATIOS}
        assert each["resourceType"] == "PRB_DL"
        dedicated, minimum, maximum = (each[key] for key in RATIOS)
        assert {type(dedicated), type(minimum), type(maximum)} == {int}
        assert 0 <= dedicated <= minimum <= maximum <= 100
        assert minimum * 51 // 100 >= 1
        (member,) = each["rRMPolicyMemberList"]
        assert re.fullmatch(r"\d{3} \d{2,3}", "{mcc} {mnc}".format(**member["plmnId"]))
        assert 0 <= member["snssai"]["sst"] <= 255
        assert re.fullmatch(r"[0-9A-Fa-f]{6}", member["snssai"]["sd"])
    assert sum(each["rRMPolicyMinRatio"] for each in policies) <= 100
    assert sum(each["rRMPolicyDedicatedRatio"] for each in policies) <= 100


def leaves(parameter):
    inner = parameter.get("list") or parameter.get("structure")
    if not inner:
        return {parameter["id"]: parameter.get("octets", parameter.get("integer"))}
    return {key: value for each in inner for key, value in leaves(each).items()}


def policies_in(message, form):
    if form == "rrm":
        return [each["attributes"] for each in message]
    if form == "ccc":
        (cell,) = message["controlMessageFormat"]["listOfCellsControlled"]
        return [
            each["newValuesOfAttributes"]["ranConfigurationStructure"] for each in cell["listOfConfigurationStructures"]
        ]
    policies = []
    for group in map(leaves, message["parameters"][0]["list"]):
        member = {"plmnId": {"mcc": "001", "mnc": "01"}, "snssai": {"sst": int(group[9], 16), "sd": group[10]}}
        ratios = dict(zip(RATIOS, (group[13], group[11], group[12]), strict=True))
        policies.append({"resourceType": "PRB_DL", "rRMPolicyMemberList": [member], **ratios})
    return policies


anything = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers(-(10**400), 10**400) | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["time", "slices", "embb", THP]), inner)
    ),
    max_leaves=4,
)
possible = st.fixed_dictionaries(
    {THP: st.floats(0, 1.8e6), PRBS: st.floats(0, 52), DELAY: st.none() | st.floats(0, 1e6)}
)
rows = st.one_of(possible, possible, possible, st.fixed_dictionaries({THP: anything, PRBS: anything, DELAY: anything}))
by_slice = st.fixed_dictionaries({"slices": st.fixed_dictionaries({"embb": rows, "urllc": rows})})
good = st.fixed_dictionaries({"slices": st.fixed_dictionaries({"embb": possible, "urllc": possible})})
by_user = st.fixed_dictionaries({"users": st.dictionaries(st.sampled_from("123"), rows)})
streams = st.lists(
    st.tuples(
        st.one_of(st.none(), st.none(), st.floats(), anything), good | by_slice | by_user | anything | st.binary()
    ),
    min_size=5,
    max_size=25,
)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("policy", "form"), [("demand-model", "rrm"), ("q-table", "rc"), ("tuned-plus", "ccc")])
@settings(max_examples=30)
@given(stream=streams)
def test_any_stream_gets_one_valid_answer_a_line(oran_run, exported, policy, form, stream):
    lines = []
    for number, (time, content) in enumerate(stream):
        timed = {"time": number if time is None else time, **content} if isinstance(content, dict) else content
        lines.append(timed if isinstance(timed, bytes) else json.dumps(timed))
    output = io.StringIO()
    bandwise.control(exported(oran_run, policy), lines, output, format=form, users={"1": "urllc", "2": "embb"})
    assert len(output.getvalue().splitlines()) == len(lines)
    for line in output.getvalue().splitlines():
        assert_keeps_the_rules(policies_in(json.loads(line), form))


@pytest.mark.parametrize(
    "quotas", [[(0, 60, 70), (0, 41, 70)], [(5, 4, 9)], [(0, 50, 49)], [(0, 50, 101)], [(-1, 5, 9)], [(0, 5.0, 9)]]
)
def test_the_last_check_stops_each_kind_of_invalid_quota(quotas):
    with pytest.raises(ValueError, match=r"has Quota|over 100"):
        check_quotas({str(number): Quota(*each) for number, each in enumerate(quotas)})


def test_bad_reports_are_held_then_fall_back_and_a_good_one_ends_that(oran_run, oran, report, caplog):
    controller = Controller(oran, hold=2)
    stream = [None, report(0), report(1, embb=(3000, 3, 9), urllc=(9000, 11, 8)), "{", report(1), None, None, report(6)]
    decisions = [controller.decide(each) for each in stream]
    sources = [each.source.replace("guard", "policy") for each in decisions]
    assert sources == ["fallback", "policy", "policy", "hold", "hold", "fallback", "fallback", "policy"]
    assert decisions[2].quotas == decisions[3].quotas == decisions[4].quotas != decisions[5].quotas
    static = bandwise.open_run(oran_run)["static"].models[0].arrays["split"].tolist()
    assert [quota.minimum for quota in decisions[5].quotas.values()] == static
    for said in (
        "Report 4: the line is not JSON; holding",
        "Report 5: it is stale",
        "6: the report is missing; falling",
    ):
        assert said in caplog.text
    assert "Report 7" not in caplog.text
    assert "Report 8 is good again" in caplog.text


@pytest.mark.parametrize(
    ("embb", "reason"),
    [
        ((-1, 5, 5), "DRB.UEThpDl = -1, outside"),
        ((1e12, 5, 5), "outside"),
        ((float("nan"), 5, 5), "DRB.UEThpDl = NaN"),
        ((None, 5, 5), "has no DRB.UEThpDl"),
        ((900, 106, 5), "RRU.PrbUsedDl = 106, outside 0 to 52"),
        ((900, "5", 5), "not a number"),
        ((900, True, 5), "not a number"),
        ((900, 5, float("inf")), "DRB.RlcSduDelayDl = Infinity"),
    ],
)
def test_an_absurd_measurement_is_named_and_leaves_no_trace(oran, report, embb, reason):
    controller, twin = Controller(oran), Controller(oran)
    assert controller.decide(report(0)) == twin.decide(report(0))
    decision = controller.decide(report(1, embb=embb))
    assert decision.source == twin.decide(None).source == "hold"
    assert decision.reason.startswith('slice "embb"')
    assert reason in decision.reason
    assert controller.decide(report(2)) == twin.decide(report(2))


@pytest.mark.parametrize("first_time", [1e18, 5000])
def test_a_clock_that_was_set_back_is_believed_after_the_fallback(oran, report, first_time):
    controller = Controller(oran, hold=1)
    reasons = [controller.decide(report(time)).reason for time in (first_time, 1, 2, 3, 4, 4, 4, 4, 4)]
    assert ["stale" in reason for reason in reasons] == [False, True, True, False, False, True, True, True, True]


def test_a_missing_delay_is_the_last_known_one_and_not_zero(altered, report):
    def minimums(later_delay):
        controller = Controller(altered(guard=False))
        stream = [report(time, urllc=(4000, 5, later_delay if time else 9)) for time in range(9)]
        return [controller.decide(each).quotas["urllc"].minimum for each in stream]

    assert minimums(None) == minimums(float("nan")) == minimums(9) != minimums(0)


def test_users_add_up_to_their_slices_with_delays_weighed_by_throughput(altered, report):
    folder = altered(guard=False)
    users = {
        "1": {THP: 9000, PRBS: 8, DELAY: 20},
        "2": {THP: 3000, "RRU.PrbTotDl": 100 * 5 / 51, DELAY: 60},
        "3": {THP: 0, PRBS: 0},
        "7": {THP: 1000, PRBS: 1, DELAY: 6},
        "8": {THP: 3000, PRBS: 4, DELAY: None, "slice": "urllc"},
    }
    by_user = Controller(folder, users={7: "urllc", "*": "embb"}).decide({"time": 0, "users": users})
    assert by_user == Controller(folder).decide(report(0, embb=(12_000, 13, 30), urllc=(4000, 5, 6)))
    assert 'UE "1" is in no known slice' in Controller(folder).decide({"time": 0, "users": users}).reason


def test_use_above_the_maximum_shows_that_quotas_are_not_applied(altered, report, caplog):
    controller = Controller(altered(caps_percent=[100, 30], most=[98, 30], fallback_shares=[70, 30]))
    for time in range(8):
        assert ("Are the quotas being applied?" in caplog.text) == (time == 7)
        controller.decide(report(time, urllc=(9000, 25, 6)))


def test_memory_does_not_grow_with_the_reports(oran, report):
    controller = Controller(oran)

    def play(times):
        for time in times:
            controller.decide(report(time, embb=(9000 + time % 7 * 900, 9 + time % 7, 30)))
        gc.collect()
        return sys.getallocatedblocks()

    before, after = play(range(600)), play(range(600, 1600))
    assert before
    assert after - before < 300  # one object kept for each report would be 1000


def test_the_command_answers_every_line_and_a_silence(oran, report):
    command = [sys.executable, "-m", "bandwise", "control", oran, "--format", "plain", "--timeout", "0.5"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert json.loads(process.stdout.readline())["reason"] == "the report is missing"
        lines = [json.dumps(report(0)).encode() + b"\r", b"\xff\x00", b"[" * 100_000, b"1" * 3_000_000, b"7"]
        output, messages = process.communicate(b"\n".join(lines))
    reasons = [json.loads(line)["reason"] for line in output.splitlines()]
    reasons = [reason for reason in reasons if reason != "the report is missing"]
    assert reasons[1:4] == ["the line is not JSON", "the line is not JSON", "the line is over 1 MiB"]
    assert (process.returncode, len(reasons)) == (0, 5)
    assert b"Traceback" not in messages


def test_a_policy_trained_on_plain_slicing_is_refused_with_a_fix_that_works(trained, exported):
    with pytest.raises(InputError, match=r"no gNB sends.*slicing-oran") as refusal:
        Controller(exported(trained("slicing", "tuned"), "tuned"))
    mended = bandwise.load_scenario("slicing", re.findall(r"--set ([^ ,]+)", str(refusal.value)))
    assert mended.quotas
    assert mended.control.observations == "standard"


@pytest.mark.parametrize(
    ("quotas", "options", "message"),
    [
        ({"dedicated": 0.5}, {"target": "srsran"}, "srsRAN ignores"),
        ({"dedicated": 0.5}, {"format": "ccc"}, "srsRAN ignores"),
        ({"target": "srsran"}, {"format": "rc"}, "one UE's grants.*--format ccc"),
        ({}, {"max_move": 0}, "--max-move"),
        ({}, {"target": "srs"}, 'Did you mean "srsran"'),
        ({}, {"format": "xml"}, "not a format"),
        ({}, {"hold": -1}, "--hold"),
        ({}, {"plmn": "1-1"}, "--plmn"),
        ({}, {"cell": "1234567890"}, "--cell"),
        ({}, {"snssai": {"embb": "256"}}, "SST from 0 to 255"),
        ({}, {"snssai": {"embb": "1", "urllc": "1:ffffff"}}, "the same S-NSSAI"),
        ({}, {"snssai": {"emb": "1"}}, 'Did you mean "embb"'),
        ({}, {"users": {"4": "voice"}}, 'no slice "voice"'),
    ],
)
def test_what_a_target_cannot_honour_is_refused_at_start(altered, quotas, options, message):
    with pytest.raises(InputError, match=message):
        Controller(
            altered(quotas={"target": "generic", "dedicated": 0.0, "headroom": 10, "max_move": 100} | quotas), **options
        )


def test_srsran_gets_no_dedicated_ratio_of_zero_and_is_told_the_old_values(oran, report):
    controller = Controller(oran, format="ccc", plmn="310-260", cell="0x19b", snssai={"urllc": "2:00000a"})
    first, second = controller.decide(report(0)), controller.decide(report(1, embb=(30_000, 30, 90)))
    (cell,) = second.message["controlMessageFormat"]["listOfCellsControlled"]
    assert cell["cellGlobalId"] == {"plmnIdentity": {"mcc": "310", "mnc": "260"}, "nRCellIdentity": "00000019B"}
    old = [each["oldValuesOfAttributes"]["ranConfigurationStructure"] for each in cell["listOfConfigurationStructures"]]
    assert old == policies_in(first.message, "ccc") != policies_in(second.message, "ccc")
    assert [each["rRMPolicyDedicatedRatio"] for each in old] == [1, 1]
    assert old[1]["rRMPolicyMemberList"][0]["snssai"] == {"sst": 2, "sd": "00000A"}


def test_the_rc_tree_has_the_ids_and_nesting_of_style_2_action_6(oran, report):
    def shape(parameter):
        inner = parameter.get("list") or parameter.get("structure")
        return {parameter["id"]: [shape(each) for each in inner]} if inner else parameter["id"]

    decision = Controller(oran, format="rc").decide(report(0))
    group = {2: [{3: [{5: [{6: [7, {8: [9, 10]}]}]}]}, 11, 12, 13]}
    assert [shape(each) for each in decision.message["parameters"]] == [{1: [group, group]}]
    assert list(RC_IDS.values()) == [1, 2, 3, 5, 6, 7, 8, 9, 10, 11, 12, 13]
    dedicated, minimum, maximum = decision.quotas["urllc"]
    expected = {7: "00F110", 9: "02", 10: "FFFFFF", 11: minimum, 12: maximum, 13: dedicated}
    assert leaves(decision.message["parameters"][0]["list"][1]) == expected


def test_a_plmn_is_bcd_and_unnamed_slices_get_identities_of_their_own():
    cell = Cell.named(["video", "embb", "URLLC", "games"], "310410", "1", {"games": "1:000001"})
    assert cell.plmn_octets == "134001"  # TS 38.413, 9.3.3.5
    assert list(cell.snssai.values()) == [(1, "000002"), (1, "FFFFFF"), (2, "FFFFFF"), (1, "000001")]
