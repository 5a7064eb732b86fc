import numpy as np
import pytest

from bandwise.contract.method import Model
from bandwise.contract.outcome import Metric
from bandwise.core.errors import InputError
from bandwise.evaluate.entries import Entry
from bandwise.evaluate.goals import goal_answer, result_under
from bandwise.evaluate.samples import Sample
from bandwise.evaluate.statistics import Estimate
from bandwise.evaluate.verdict import judge, ranked

BASE = np.array([100, 140, 90, 120, 110, 130.0])
WOBBLE = np.array([2, -2, 1, -1, 3, -3])


def entry(name, role, values, better="lower", blocks=range(6)):
    sample = Sample(np.array(blocks), {"cost": np.column_stack([values, np.ones(len(values))])}, {}, {})
    return Entry(name, name, role, "no slices", {"cost": Metric("Cost", "", better)}, [Model()], [sample])


@pytest.mark.parametrize(
    ("shift", "better", "result"),
    [(-10, "lower", "better"), (10, "lower", "worse"), (10, "higher", "better"), (-1, "lower", "no clear difference")],
)
def test_the_verdict_follows_the_paired_interval(shift, better, result):
    entries = [entry("net", "learner", BASE + shift + WOBBLE, better), entry("rule", "rule", BASE, better)]
    assert judge(entries, "cost", []).result == result


def test_the_learner_meets_the_best_rule_and_a_winning_rule_is_named_first():
    entries = [entry("net", "learner", BASE), entry("weak", "rule", 2 * BASE), entry("strong", "rule", BASE / 2)]
    verdict = judge([*entries, entry("seer", "bound", BASE / 9), entry("pool", "reference", BASE / 4)], "cost", [])
    assert verdict.against == "strong"
    assert verdict.sentence.startswith("The rule wins")
    assert "pool reaches" in verdict.sentence
    assert "seer" not in verdict.sentence


def test_meeting_the_sla_outranks_any_score():
    entries = [entry("cheat", "rule", BASE / 2), entry("net", "learner", BASE)]
    assert [each.name for each in ranked(entries, "cost", ["cheat"])] == ["net", "cheat"]
    assert judge(entries, "cost", ["cheat"]).result == "better"
    assert judge(entries, "cost", ["net"]).result == "worse"


def test_repeating_a_block_does_not_narrow_its_interval():
    once, often = (entry("x", "rule", np.tile(BASE, times), blocks=[*range(6)] * times) for times in (1, 50))
    assert often.estimates["cost"] == pytest.approx(once.estimates["cost"])


@pytest.mark.parametrize(
    ("low", "high", "answer"), [(0, 9e-6, "yes"), (2e-5, 4e-5, "no"), (0, 3e-5, "more packets needed")]
)
def test_a_goal_is_answered_by_the_whole_interval(low, high, answer):
    assert goal_answer(result_under({"loss": Estimate(low, low, high)}, [("loss", 1e-5)])) == answer


@pytest.mark.parametrize("role", ["bound", "reference"])
def test_only_a_contestant_can_win(role):
    verdict = judge([entry("rule", "rule", BASE), entry("seer", role, BASE / 2 + WOBBLE)], "cost", [])
    assert (verdict.result, verdict.winner) == ("worse", "rule")


def test_a_mistyped_metric_is_named():
    with pytest.raises(InputError, match='Did you mean "cost"'):
        entry("rule", "rule", BASE).tallies("cots")
