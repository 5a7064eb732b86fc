import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bandwise.contract.actions import Shares, apportion
from bandwise.contract.method import Fitting
from bandwise.core.episodes import Episode, episodes
from bandwise.core.errors import DivergedError, InputError
from bandwise.core.executor import using_jobs
from bandwise.evaluate.contest import hold_contest
from bandwise.problems.loading import changed, load_scenario
from bandwise.problems.slicing import reports
from bandwise.problems.slicing.control.demand import best_split
from bandwise.problems.slicing.control.guard import Guard
from bandwise.problems.slicing.control.signals import SIGNALS
from bandwise.problems.slicing.fitting.flat import all_splits
from bandwise.problems.slicing.fitting.lines import Needs, fit_line
from bandwise.problems.slicing.hindsight import least_that
from bandwise.problems.slicing.problem import PROBLEM
from bandwise.problems.slicing.scoring import Scorer
from bandwise.problems.slicing.simulator import SlicingSimulator
from bandwise.ran.counters import COUNTS
from bandwise.study.candidates import find_candidates


def contest(scenario, *names):
    return hold_contest(PROBLEM, scenario, find_candidates(PROBLEM, names), 0)


@pytest.fixture(scope="module")
def moving(cell_with):
    traffic = {"model": "poisson", "rate": "12 Mbit/s", "size": "1500 B"}
    slices = ({"traffic": traffic, "profile": {"shape": shape, "steps_per_row": 1}} for shape in ("office", "evening"))
    return cell_with(*slices, training={"steps": 4000, "seeds": 1}, evaluation={"episodes": 96, "steps": 36})


@pytest.fixture(scope="module")
def results(moving):
    return contest(moving, "demand-model", "foresight", *PROBLEM.baselines(moving))


def test_adapting_beats_a_fixed_split_and_knowing_more_helps(results):
    miss = {name: found["sla_miss"].mean for name, found in results.policies.items()}
    assert (
        miss["pooled"] < miss["clairvoyant"] < miss["foresight"] < miss["tuned"] < miss["static"] <= miss["equal"] * 1.1
    )
    assert miss["clairvoyant"] < miss["demand-model"] < 1.05 * miss["tuned"]


def test_steps_given_95_percent_pass_about_that_often(results):
    assert results.policies["demand-model"]["kept"].mean == pytest.approx(0.95, abs=0.04)


def test_the_guard_hands_over_on_links_unlike_those_of_training_and_only_then(moving, results):
    (model,) = results["demand-model"].models
    assert results.policies["demand-model"]["handed_over"].mean < 0.05
    other, some = (
        changed(moving, {"cell.layers": 4, "cell.neighbour_load": 0, "evaluation.steps": 5}),
        episodes(0, "test", 1),
    )
    (guarded,) = PROBLEM.methods["demand-model"].play(other, model, some)
    (ruled,) = PROBLEM.methods["tuned"].play(other, results["tuned"].models[0], some)
    (unguarded,) = PROBLEM.methods["demand-model"].play(changed(other, {"control.guard": False}), model, some)
    assert (guarded.tallies["handed_over"], unguarded.tallies["handed_over"]) == ((5, 5), (0, 5))
    assert guarded.timeline["granted"].tolist() == ruled.timeline["granted"].tolist()


@pytest.mark.parametrize(("rule_prbs", "objects"), [(20, True), (5, False)])
def test_the_guard_objects_to_misses_only_if_the_rule_offered_more(rule_prbs, objects):
    guard = Guard(np.array([0, 10]).reshape(2, 1, 1), lag_steps=0)
    report = np.zeros((1, 1, len(reports.FIELDS)))
    report[..., reports.MISSED], report[..., reports.GRANTED] = 1, 10
    said = [
        guard.objects(report, np.ones((1, 1, len(SIGNALS))), np.array([[rule_prbs]]), np.array([0.99]))[0]
        for _ in range(9)
    ]
    assert (said[0], said[-1]) == (False, objects)


def test_a_model_refuses_other_slices(cell_with, results):
    with pytest.raises(InputError, match="fitted with slices"):
        PROBLEM.methods["demand-model"].play(cell_with({}), results["demand-model"].models[0], episodes(0, "test", 1))


def test_results_do_not_depend_on_the_number_of_threads(cell_with):
    found = []
    for jobs in (1, 3):
        # The unused key makes it another scenario, so that nothing is shared between the two.
        sizes = {
            "training": {"steps": 300, "seeds": 1},
            "evaluation": {"episodes": 5, "steps": 9},
            "borrowing_floor": jobs,
        }
        with using_jobs(jobs):
            found.append(contest(cell_with({}, {}, traffic_scale=4, **sizes), "demand-model", "tuned").episode_table())
    assert found[0].equals(found[1])


@pytest.mark.parametrize("learner", ["q-table", "dqn", "double-dqn", "dueling-dqn"])
def test_each_of_the_papers_learners_finds_that_one_slice_needs_most_of_the_cell(cell_with, learner):
    heavy, light = (
        {"traffic": {"model": "periodic", "rate": rate, "size": "500 B"}} for rate in ("11 Mbit/s", "0.1 Mbit/s")
    )
    cell = {"blocks": 8, "neighbour_load": 0, "site_distance": "30 m"}
    sizes = {"training": {"steps": 1200, "seeds": 1}, "evaluation": {"episodes": 4, "steps": 20}}
    scenario = cell_with(heavy | {"deadline": "5 ms"}, light, cell=cell, step="20 ms", **sizes)
    found = contest(scenario, learner, "equal").policies
    assert found[learner]["sla_miss"].mean < 0.1 < 0.9 < found["equal"]["sla_miss"].mean


@pytest.mark.filterwarnings("ignore:overflow")
def test_a_diverging_learner_says_so(cell_with):
    scenario = cell_with({}, {}, training={"steps": 200, "learning_rate": 1e6})
    with pytest.raises(DivergedError, match="learning_rate"):
        PROBLEM.methods["q-table"].fit(scenario, Fitting(0))


def test_flat_learners_count_splits_and_name_the_way_out(cell_with):
    assert len(all_splits(cell_with({}, {}, {}), "dqn")) == 1225
    with pytest.raises(InputError, match=r"230,300 ways.*demand-model"):
        all_splits(cell_with({}, {}, {}, {}, {}), "dqn")


@pytest.mark.parametrize(
    ("efficiency", "embb", "urllc", "reward"),
    [(430, 1, 0.9, -4), (430, 0.9, 0.99, -1), (370, 1, 1, 3.7), (430, 0.98, 0.98, 10)],
)
def test_the_clipped_reward_takes_each_of_the_papers_branches(efficiency, embb, urllc, reward):
    counts = np.zeros((2, len(COUNTS)))
    counts[:, COUNTS.index("delivered")], counts[:, COUNTS.index("too_slow")] = (
        100,
        (100 - 100 * embb, 100 - 100 * urllc),
    )
    counts[0, COUNTS.index("granted_bits")] = efficiency * 20e6
    found = Scorer(load_scenario("slicing-paper")).score(counts)
    assert found[:3] == pytest.approx((efficiency, 0.01 * efficiency + embb + 3 * urllc, reward))


@pytest.mark.parametrize(
    ("name", "mend"), [("static:a=1", "a=N,b=N"), ("static:a=40,b=40", "there are 51"), ("static:a=1,bb=2", 'mean "b"')]
)
def test_a_bad_fixed_split_is_explained(cell_with, name, mend):
    with pytest.raises(InputError, match=mend):
        contest(cell_with({}, {}), name)


def test_reports_age_and_decisions_wait_by_whole_steps(cell_with):
    simulator = SlicingSimulator(cell_with({}, {}, control={"report_age": "200 ms", "actuation_delay": "100 ms"}), 1)
    simulator.reset([Episode(0, "test", 0)])
    granted = []
    for share in range(10, 16):
        simulator.step(np.array([[share, 20]]))
        granted.append(simulator.reports[0, 0, reports.GRANTED])
    assert granted == [0, 0, 0, 10, 11, 12]


def test_the_line_search_finds_a_rule_that_the_labels_allow(cell_with):
    """Labels that leave 3 blocks of slack around shares proportional to (5 + 2x, 20 + y)."""
    needs = np.random.default_rng(0).uniform(0, 20, (2000, 2))
    weights = np.array([5, 20]) + np.array([2, 1]) * needs
    blocks = np.floor(48 * weights / weights.sum(axis=1, keepdims=True)).astype(int)
    scenario = cell_with({}, {})
    a, w = fit_line(scenario, needs, Needs(needs[..., None], blocks, np.ones(len(needs))), seed=0)
    assert (scenario.shares.repair(a + w * needs) < blocks).any(axis=1).mean() < 0.005


@given(st.integers(0, 10**6), st.integers(1, 4))
def test_dynamic_programming_finds_the_split_that_trying_them_all_does(seed, slices):
    generator = np.random.default_rng(seed)
    values, most = generator.normal(size=(2, slices, 10)), generator.integers(3, 10, slices)
    split, _ = best_split(values, Shares(("x",) * slices, 9, np.ones(slices, int), most))
    every = [each for each in itertools.product(*(range(1, m + 1) for m in most)) if sum(each) == min(9, most.sum())]
    for env in range(2):
        assert tuple(split[env]) == max(every, key=lambda each: values[env, range(slices), each].sum())


@given(st.integers(1, 61), st.integers(-5, 80))
def test_the_search_finds_the_least_share_from_any_guess(answer, guess):
    assert least_that(lambda share: share >= answer, guess, 1, 60) == answer


@given(st.lists(st.floats(0, 1e9), min_size=1, max_size=8), st.integers(8, 300), st.integers(1, 300))
def test_apportioned_shares_keep_their_limits_their_total_and_their_order(weights, total, cap):
    weights, ones = np.array(weights), np.ones(len(weights), int)
    shares = apportion(weights, total, ones, cap * ones)
    assert shares.sum() == min(total, cap * len(weights))
    assert 1 <= shares.min() <= shares.max() <= cap
    assert (np.diff(shares[np.argsort(weights)]) >= -1).all()


def test_largest_remainders_get_the_odd_blocks():
    assert apportion(np.array([1.0, 2, 4]), 10, np.zeros(3, int), np.full(3, 10)).tolist() == [1, 3, 6]
