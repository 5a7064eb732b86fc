import numpy as np
import pytest

from bandwise.core.episodes import Episode, episodes
from bandwise.core.errors import InputError
from bandwise.problems.loading import changed, load_scenario
from bandwise.problems.urllc.engine.packets import packets_of
from bandwise.problems.urllc.problem import PROBLEM
from bandwise.problems.urllc.scenario import UrllcScenario


def test_the_defaults_are_the_first_preset():
    assert load_scenario("urllc") == UrllcScenario()


def test_words_for_no_deadline_and_no_window_survive_being_stored():
    scenario = load_scenario("urllc", ["deadline=none", "window=all", "pools=tight"])
    assert changed(scenario, {}) == scenario
    assert (scenario.resolved_objective, scenario.pools.power) == ("slowdown", 40)


@pytest.mark.parametrize(
    ("override", "fix"),
    [
        ("packets.width=[2,13]", "raise pools.licensed"),
        ("pools.power=39", "raise pools.power"),
        ("packets.short=[9,2]", "least value first"),
        ("deadline=1 us", "shorter than one step"),
        ("objective=slowdown", 'deadline = "none"'),
        ("pools=huge", "tight, wide"),
        ("window=everything", '"all"'),
        ("deadline=never", '"none"'),
    ],
)
def test_a_scenario_that_cannot_work_is_refused_with_the_fix(override, fix):
    with pytest.raises(InputError, match=fix):
        load_scenario("urllc", [override])


def test_bernoulli_arrivals_cannot_be_scaled_past_one_a_step():
    with pytest.raises(InputError, match="bernoulli"):
        PROBLEM.scale_traffic(load_scenario("urllc-deeprm"), 2)


@pytest.mark.parametrize(("name", "regime"), [("urllc", "Steady regime"), ("urllc-paper", "Burst regime: 200 steps")])
def test_every_result_names_its_regime(name, regime):
    assert PROBLEM.notes(load_scenario(name))[0].startswith(regime)


@pytest.fixture
def traced(tmp_path):
    """A packet a millisecond: 126 bytes in the ninths that train, and twice that in those held out."""
    sizes = np.where(np.arange(900) // 100 % 3 == 2, 252, 126)
    rows = [f"{index + 0.5},{size}" for index, size in enumerate(sizes)]
    (tmp_path / "packets.csv").write_text("\n".join(["ms,bytes", *rows]))
    trace = {"file": str(tmp_path / "packets.csv"), "time": "ms", "time_unit": "ms", "value": "bytes", "unit": "B"}
    return load_scenario("urllc", {"trace": trace, "packets.width": [2, 2], "evaluation.steps": 6400})


def test_a_trace_at_its_own_pace_keeps_its_times_and_tests_on_held_out_sizes(traced):
    scenario = changed(traced, {"trace.pace": "measured"})
    training, test = (packets_of(scenario, Episode(0, split, 0)) for split in ("train", "test"))
    assert np.diff(training["arrival"]).mean() == pytest.approx(64, rel=0.02)
    # 126 bytes are six PRBs of 168 bits, two at a time.
    assert (np.median(training["length"]), np.median(test["length"])) == (3, 6)


def test_a_trace_is_sped_up_until_its_training_part_makes_the_load(traced):
    packets = packets_of(traced, Episode(0, "train", 0))
    assert (packets["length"] * packets["power"]).sum() / 100 / 6400 == pytest.approx(0.86, rel=0.03)


def test_episodes_on_one_held_out_period_count_as_one_sample(traced, play):
    assert [outcome.block for outcome in play(traced, "sff", 5)] == [0, 1, 2, 0, 1]


def test_scaling_a_measured_pace_multiplies_its_packets(traced):
    scenario = changed(traced, {"trace.pace": "measured"})
    (episode,) = episodes(0, "train", 1)
    assert len(packets_of(PROBLEM.scale_traffic(scenario, 3), episode)) == pytest.approx(300, abs=3)
