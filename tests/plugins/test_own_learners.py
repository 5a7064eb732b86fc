"""A user's learner, which the product trains; and what safe and offline learning need of an environment."""

import importlib.util
import sys
import types
from pathlib import Path

import numpy as np
import pytest

import bandwise
from bandwise import InputError
from bandwise.envs import Env, Learner, Observed, ParallelEnv, Repaired

pytestmark = pytest.mark.usefixtures("clean_slate")

DAYS = 9
CELL = """
step = "100 ms"
inter_slice = "isolated"
cell = { neighbour_load = 0, site_distance = "30 m", blocks = 20 }
training = { steps = 16, seeds = 2 }
evaluation = { episodes = 9, steps = 2 }
slices.a = { users = 1, deadline = "9 ms", traffic = { model = "periodic", rate = "1 Mbit/s", size = "125 B" } }

[slices.b]
users = 1
deadline = "9 ms"
traffic = { model = "periodic", size = "125 B" }
profile = { file = "load.csv", step = "1 d", unit = "Mbit/s" }
"""
SMALL = {
    "slicing": {"step": "50 ms", "inter_slice": "isolated", "traffic_scale": 0.7, "evaluation.steps": 12},
    "urllc": {"evaluation.steps": 300},
    "sharing": {"cells": 1, "traffic_scale": 20, "evaluation.steps": 2},
}


@pytest.fixture
def cell():
    """On day d, slice b offers d Mbit/s, so each observation tells its day."""
    Path("load.csv").write_text("".join(f"{day + 1}\n" for day in range(DAYS)))
    Path("cell.toml").write_text(CELL)
    return "cell.toml"


def spy(trainings):
    """A learner that notes, for each training, the days that it saw then and those that it was tested on."""

    def fit(env, seed):
        at, mean_bps = env.features.index("b.arrived"), env.scenario.slices["b"].load[1]
        seen, tested = set(), set()
        for split in (env, env.vector(2)):
            for _ in range(25):
                seen |= set(np.rint(np.atleast_2d(split.reset()[0])[:, at] * mean_bps / 1e6).tolist())
        trainings.append((seed, seen, tested))

        def act(observation, mask):
            tested.add(round(float(observation[at]) * mean_bps / 1e6))
            return [-0.6, 0.6]

        return act

    return fit


def test_run_trains_each_seed_and_shows_one_row(cell):
    trainings = []
    found = bandwise.run(cell, {"mine": spy(trainings)})
    assert (found["mine"].role, len(found["mine"].samples), found.verdict.policy) == ("learner", 2, "mine")
    assert len({seed for seed, _, _ in trainings}) == len(trainings) == 2
    assert all(seen == {1, 2, 4, 5, 7, 8} and tested >= {3, 6, 9} for _, seen, tested in trainings)


@pytest.mark.parametrize("study", ["plan", "sweep"])
def test_a_learner_from_outside_never_sees_a_held_out_row_in_any_fold(cell, study):
    learner = spy(trainings := [])
    if study == "plan":
        bandwise.plan(cell, {"mine": learner}, sla_miss=0.3)
    else:
        bandwise.sweep(cell, {"holdout": [1, 2, 3]}, learners={"mine": learner}, policies=["equal"], jobs=1)
    assert {tuple(sorted(tested)) for _, _, tested in trainings} == {(1, 4, 7), (2, 5, 8), (3, 6, 9)}
    assert all(seen == set(range(1, DAYS + 1)) - tested for _, seen, tested in trainings)


@pytest.mark.slow
def test_the_interval_covers_the_training_seeds(cell):
    def widths(*actions):
        turns = iter(actions)

        def fit(env, seed):
            action = next(turns)
            return lambda observation, mask: action

        found = bandwise.run(cell, [fit], overrides={"training.seeds": 2}).policies["fit"]["quota.a"]
        return found.low, found.high

    assert widths([0, 0], [0, 0]) == (10, 10)
    low, high = widths([-1, 1], [1, -1])
    assert low < 1 < 19 < high


def test_a_learner_in_a_file_is_named_and_a_second_call_resumes_without_training(cell, command):
    Path("agent.py").write_text(
        "def fit(env, seed):\n    open('trained', 'a').write('x')\n    return lambda observation, mask: [0, 0]\n"
    )
    for _ in range(2):
        code, out, _ = command("run", cell, "--learner", "Ours=agent.py:fit", "--out", "run")
        assert (code, "Ours (learner)" in out, Path("trained").read_text()) == (0, True, "xx")


def test_mistakes_with_a_learner_are_named(cell):
    with pytest.raises(InputError, match="returned int from fit"):
        bandwise.run(cell, [lambda env, seed: 3])
    with pytest.raises(InputError, match="compare does not train"):
        bandwise.compare(cell, [lambda env, seed: 3])
    with pytest.raises(InputError, match='A baseline is called "static"'):
        bandwise.run(cell, {"static": lambda env, seed: 3})


def test_any_row_can_be_named_and_a_rule_marked(cell):
    mine = bandwise.rule(lambda observation, mask: [5, 15])
    found = bandwise.compare(cell, [{"Halves": "equal", "Mine": mine}, "Fitted=static"])
    assert {each.name: each.role for each in found.entries} == dict.fromkeys(("Halves", "Mine", "Fitted"), "rule")
    page = bandwise.open_report(found.folder, {"Halves": "Today"})
    assert {row[0] for row in page.tables["summary"].rows} == {"Today", "Mine", "Fitted"}
    assert found.renamed({"Halves": "Today"}).policies["Today"] == found.policies["Halves"]
    with pytest.raises(InputError, match="same name"):
        found.renamed({"Halves": "Mine"})


def test_an_observation_hook_holds_in_training_and_in_the_test(cell):
    shapes = set()

    def fit(env, seed):
        assert env.reset()[0].tolist() == [pytest.approx(1), 100]
        return lambda observation, mask: shapes.add(observation.shape) or [0, 0]

    bandwise.run(cell, [Learner(fit, observation=lambda features: [features["a.arrived"], np.inf])])
    assert shapes == {(2,)}
    with pytest.raises(InputError, match="NaN"):
        Env(cell, observation=lambda features: [np.nan]).reset()


def test_observations_stay_within_finite_bounds_in_an_overload():
    env = Env(
        "slicing",
        overrides={"step": "1 ms", "traffic_scale": 30, "evaluation.steps": 60, "slices.embb.deadline": "1 s"},
    )
    seen = [env.reset(seed=0)[0], *(env.step([-1, 1, 1])[0] for _ in range(60))]
    assert all(each in env.observation_space for each in seen)
    assert np.max(seen) == env.observation_space.high.max() == 100


@pytest.mark.parametrize("problem", SMALL)
def test_costs_add_up_to_each_parts_failures(problem):
    env, costs, ended = Env(problem, overrides=SMALL[problem], seed=1), 0, False
    env.action_space.seed(0)
    env.reset()
    while not ended:
        *_, terminated, truncated, info = env.step(env.action_space.sample())
        costs, ended = costs + info["cost"], terminated or truncated
    tallies = env.batch.simulator.outcome(0).tallies
    metric = {"slicing": "sla_miss", "urllc": "loss", "sharing": "drop"}[problem]
    assert costs.tolist() == [tallies[f"{metric}.{name}"].total for name in env.cost_names]
    assert costs.sum() > 0


def test_pettingzoo_gives_costs_too():
    env = ParallelEnv("sharing", overrides=SMALL["sharing"])
    env.reset(seed=0)
    infos = env.step({agent: [0, 0, 0] for agent in env.agents})[-1]
    assert all(each["cost"].shape == (3,) for each in infos.values())


@pytest.mark.parametrize(
    ("scenario", "keys", "headline", "sign"),
    [
        ("slicing", SMALL["slicing"], "sla_miss", -1),
        ("slicing", SMALL["slicing"] | {"objective": "utility"}, "utility", 1),
        (
            "slicing",
            SMALL["slicing"] | {f"slices.{name}.best_effort": True for name in ("embb", "urllc", "video")},
            "throughput_bps",
            1,
        ),
    ],
)
def test_slicings_return_is_a_straight_line_in_its_headline_metric(scenario, keys, headline, sign):
    env, returns, scores = Env(scenario, overrides=keys), [], []
    for action in np.random.default_rng(0).uniform(-1, 1, (12, 3)):
        env.reset(seed=3)
        returns.append(sum(env.step(action)[1] for _ in range(12)))
        scores.append(env.metrics()[headline])
    assert len(set(scores)) > 2
    assert np.corrcoef(returns, scores)[0, 1] == pytest.approx(sign)


@pytest.mark.parametrize(
    ("problem", "policy"), [("slicing", "proportional"), ("urllc", "sff"), ("urllc", "tetris"), ("sharing", "fixed")]
)
def test_recorded_transitions_replay_in_the_environment(problem, policy):
    data = bandwise.transitions(problem, policy, episodes=2, seed=4, overrides=SMALL[problem])
    env, starts = Env(problem, overrides=SMALL[problem], seed=4), True
    for at, action in enumerate(data["actions"]):
        observation = env.reset()[0] if starts else data["next_observations"][at - 1]
        assert np.array_equal(observation, data["observations"][at])
        observation, reward, terminated, truncated, info = env.step(action)
        assert np.array_equal(observation, data["next_observations"][at])
        assert (reward, terminated, truncated) == (
            pytest.approx(data["rewards"][at]),
            data["terminals"][at],
            data["timeouts"][at],
        )
        assert np.array_equal(info["cost"], data["costs"][at])
        starts = terminated or truncated
    assert (data["terminals"] | data["timeouts"]).sum() == 2


def test_a_recorded_rule_loses_what_it_loses_in_a_comparison():
    from bandwise.contract.method import Model
    from bandwise.core.episodes import episodes
    from bandwise.problems.catalog import find_problem

    scenario = bandwise.load_scenario("urllc", SMALL["urllc"] | {"load": 1.3})
    for rule in ("sff", "greedy", "least-slack", "tetris"):
        outcomes = find_problem("urllc").methods[rule].play(scenario, Model(), episodes(4, "train", 2))
        lost = sum(each.tallies["loss"].total for each in outcomes)
        assert bandwise.transitions(scenario, rule, episodes=2, seed=4)["costs"].sum() == lost > 0


def test_a_scheduler_has_no_transitions_and_says_where_its_grants_are():
    with pytest.raises(InputError, match="bandwise tables"):
        bandwise.transitions("slicing", "m-lwdf", overrides=SMALL["slicing"])


def test_the_sb3_form_restarts_within_the_step_and_keeps_the_last_observation(monkeypatch):
    if not importlib.util.find_spec("stable_baselines3"):
        # The library brings PyTorch, so its base class is stood in for.
        class VecEnv:
            def __init__(self, count, *spaces):
                self._seeds = [None] * count

            def _reset_seeds(self):
                pass

        monkeypatch.setitem(sys.modules, "stable_baselines3.common.vec_env", types.SimpleNamespace(VecEnv=VecEnv))
    one = Env("slicing", overrides=SMALL["slicing"] | {"evaluation.steps": 1}, seed=5)
    many = one.for_sb3(2)
    assert np.array_equal(many.reset()[0], one.reset()[0])
    many.step_async(np.zeros((2, 3)))
    observations, rewards, ended, infos = many.step_wait()
    last, reward, *_ = one.step(np.zeros(3))
    assert (rewards[0], ended.tolist(), infos[0]["TimeLimit.truncated"]) == (reward, [True, True], True)
    assert np.array_equal(infos[0]["terminal_observation"], last)
    assert np.array_equal(observations[0], one.reset()[0])


@pytest.mark.parametrize("wrapped", [Repaired, Observed, lambda act: Observed(Repaired(act))])
def test_a_learner_may_return_its_policy_in_a_wrapper(cell, wrapped):
    def act(observation, mask):
        return [-0.6, 0.6]

    learners = {"plain": lambda env, seed: act, "wrapped": lambda env, seed: wrapped(act)}
    found = bandwise.sweep(cell, {"seed": [0]}, learners=learners, policies="equal", jobs=1).comparisons[0]
    assert found["wrapped"].means["quota.b"] == found["plain"].means["quota.b"] > found["equal"].means["quota.b"]
