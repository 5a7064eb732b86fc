"""What `plan` says about one slice, on a perfect link where the answers are arithmetic."""

import json
from pathlib import Path

import pytest

import bandwise
from bandwise import InputError
from bandwise.phy.nr import transport_block_table

PRB_BPS = 2000 * float(transport_block_table(126, 1)[27, 20]) / 20
CELL = """
step = "100 ms"
cell = {{ neighbour_load = 0, site_distance = "30 m", blocks = 40 }}
training = {{ seeds = 1, steps = 64 }}
evaluation = {{ episodes = 4, steps = 4 }}
slices.a = {{ users = 1, deadline = "5 ms", traffic = {{ model = "periodic", rate = "{a} bit/s", size = "200 B" }} }}
slices.b = {{ users = 1, deadline = "5 ms", traffic = {{ model = "periodic", rate = "{b} bit/s", size = "200 B" }} }}
"""


@pytest.fixture
def cell(clean_slate):
    """Slice a needs 11.6 PRBs, and b 20.4."""
    Path("cell.toml").write_text(CELL.format(a=11.6 * PRB_BPS, b=20.4 * PRB_BPS))
    return "cell.toml"


def test_the_reserve_is_the_slices_own_need_and_holds_under_a_flood(cell, command):
    code, printed, _ = command("plan", cell, "--find", "reserve", "--slice", "a", "--json")
    found = json.loads(printed)
    answer = found["policies"]["guaranteed"]
    assert (code, answer["blocks"]["mean"], answer["min_share"]["mean"]) == (0, 12, 0.3)
    assert answer["others_with"]["mean"] == 0
    assert "min_share = 0.3." in found["answer"]
    for share, holds in ((0.3, True), (0.275, False)):
        keys = {"slices.a.min_share": share, "slices.b.min_share": 1 - share}
        means = bandwise.compare(cell, "guaranteed", flood="b", overrides=keys)["guaranteed"].means
        assert (means["sla_miss.a"] == 0) == holds


def test_a_reserve_that_the_cell_cannot_spare_shows_its_cost(cell):
    found = bandwise.plan(
        cell, "guaranteed", find="reserve", slice="a", overrides={"cell.blocks": 28, "slices.b.priority": 2}
    )
    cost = found.policies["guaranteed"]
    assert (cost["others_without"].mean, cost["others_with"].mean) == (0, 1)


@pytest.mark.parametrize(("prbs", "words"), [(40, "be admitted"), (26, "not be admitted")])
def test_a_slice_can_grow_into_what_the_other_leaves(cell, prbs, words):
    found = bandwise.plan(cell, "guaranteed", find="traffic", slice="a", overrides={"cell.blocks": prbs})
    assert found.policies["guaranteed"]["rate_bps"].mean == pytest.approx((prbs - 20.6) * PRB_BPS, rel=0.1)
    assert words in found.answer
    assert ("not be admitted" in found.answer) == (prbs == 26)


def test_a_plan_prints_its_quotas_and_its_policies_can_be_played_and_exported(cell, command):
    walls = ["--set", "inter_slice=isolated"]
    code, printed, _ = command("plan", cell, *walls, "--policy", "static", "--policy", "tuned", "--out", "plan")
    quotas = bandwise.open_plan("plan").quotas["static"]
    assert (code, sum(quotas.values())) == (0, bandwise.open_plan("plan").policies["static"]["blocks"].mean)
    assert f"a {quotas['a']:g}, b {quotas['b']:g}" in printed
    assert "isolated" in bandwise.open_plan("plan").answer
    found = bandwise.compare("plan/scenario.toml", "plan:static", overrides={"cell.blocks": int(sum(quotas.values()))})[
        "plan:static"
    ]
    assert (found.means["quota.a"], found.means["sla_miss"]) == (quotas["a"], 0)
    assert (
        json.loads((bandwise.export("plan:tuned", "export") / "export.json").read_text())["settings"]["share_blocks"][
            -1
        ]
        == bandwise.open_plan("plan").policies["tuned"]["blocks"].mean
    )
    with pytest.raises(InputError, match="It has: static, tuned"):
        bandwise.compare(cell, "plan:equal")


def test_the_narrowest_cell_tried_holds_the_guaranteed_rates(cell):
    keys = {"slices.a.guaranteed_rate": f"{30 * PRB_BPS} bit/s", "traffic_scale": 0.1}
    floor = bandwise.load_scenario(cell, keys).shares.least[0]
    assert bandwise.plan(cell, "guaranteed", overrides=keys).policies["guaranteed"]["blocks"].mean == floor


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"find": "reserve"}, "one of: a, b"),
        ({"slice": "a"}, "--find reserve or --find traffic"),
        ({"find": "traffic", "slice": "A"}, 'Did you mean "a"'),
        ({"find": "reserve", "slice": "a", "overrides": {"slices.a.best_effort": True}}, "no target"),
        ({"find": "reserve", "slice": "a", "overrides": {"slices.b.min_share": 1}}, "nothing to reserve"),
    ],
)
def test_a_question_that_cannot_be_asked_is_refused(cell, options, words):
    with pytest.raises(InputError, match=words):
        bandwise.plan(cell, **options)
