import gc
import subprocess
import sys
import tracemalloc

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from pettingzoo.test import parallel_api_test, parallel_seed_test

import bandwise
from bandwise.contract.actions import Shares
from bandwise.envs import Env, ParallelEnv, VectorEnv
from bandwise.envs.spaces import decoded
from bandwise.problems.slicing.engine import dropping

PRESETS = list(bandwise.scenarios())
SHORT = {
    "slicing": {"evaluation.steps": 4, "step": "20 ms"},
    "urllc": {"evaluation.steps": 30},
    "sharing": {"evaluation.steps": 1, "decision_period": "20 ms", "protection": False},
}
problems = pytest.mark.parametrize("problem", SHORT)


def name_of(preset):
    return f"bandwise:bandwise/{bandwise.load_scenario(preset).problem.capitalize()}-v0"


def make(problem, **options):
    return gymnasium.make(name_of(problem), overrides=SHORT[problem], **options)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("preset", PRESETS)
def test_gymnasium_accepts_every_built_in_scenario(preset):
    check_env(gymnasium.make(name_of(preset), scenario=preset).unwrapped, skip_render_check=preset not in SHORT)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("preset", PRESETS)
def test_pettingzoo_accepts_every_built_in_scenario(preset):
    parallel_api_test(ParallelEnv(preset), num_cycles=20)
    parallel_seed_test(lambda: ParallelEnv(preset), num_cycles=3)


@problems
def test_pettingzoo_agents_leave_when_the_episode_ends(problem):
    env = ParallelEnv(problem, overrides=SHORT[problem])
    parallel_api_test(env, num_cycles=10_000)
    assert env.agents == []
    with pytest.raises(ResetNeeded):
        env.step({})


@problems
def test_a_seed_repeats_and_another_differs(problem):
    def play(seed):
        env = make(problem)
        env.action_space.seed(0)
        return [env.reset(seed=seed)[0].tolist(), *(env.step(env.action_space.sample())[0].tolist() for _ in range(3))]

    assert play(1) == play(1) != play(2)


@problems
def test_the_native_vector_equals_single_environments_across_episode_ends(problem):
    native, singles = (
        gymnasium.make_vec(name_of(problem), 3, mode, overrides=SHORT[problem]) for mode in (None, "sync")
    )
    assert isinstance(native, VectorEnv)
    assert native.metadata["autoreset_mode"] == singles.metadata["autoreset_mode"]
    native.action_space.seed(0)
    np.testing.assert_equal(native.reset(seed=5), singles.reset(seed=5))
    ends = np.zeros(3)
    while ends.min() < 3:
        actions = native.action_space.sample()
        stepped = native.step(actions)
        np.testing.assert_equal(stepped, singles.step(actions))
        ends += stepped[2] | stepped[3]
    some = np.array([True, False, True])
    np.testing.assert_equal(*(each.reset(options={"reset_mask": some})[0] for each in (native, singles)))


def test_the_agents_of_the_parallel_view_are_parts_of_the_single_one():
    single, parallel = Env("sharing"), ParallelEnv("sharing")
    single.reset(seed=3), parallel.reset(seed=3), single.action_space.seed(0)
    for _ in range(30):
        action, mask = single.action_space.sample(), single.action_masks()[1::2]
        observation, reward, *_ = single.step(action)
        observations, rewards, *_, infos = parallel.step(dict(zip(parallel.agents, action.reshape(21, 3), strict=True)))
        assert np.concatenate(list(observations.values())).tolist() == observation.tolist()
        assert np.mean(list(rewards.values())) == pytest.approx(reward)
        assert [info["repaired"] for info in infos.values()] == (action > mask).reshape(21, 3).any(axis=1).tolist()


def test_a_masked_choice_is_repaired_and_flagged():
    env = make("urllc")
    _, info = env.reset(seed=0)
    closed = info["action_mask"].argmin()
    observation, *_, info = env.step(closed)
    assert info["repaired"]
    _, info = env.reset(seed=0)
    expected, *_, info = env.step(np.flatnonzero(info["action_mask"])[-1])
    assert not info["repaired"]
    assert observation.tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("action", "prbs", "repaired"),
    [
        ([0, 0, 0], [17, 17, 17], False),
        ([-1, -1, -1], [17, 17, 17], False),
        ([1, 0, 0], [25, 13, 13], False),
        ([1, -1, -1], [49, 1, 1], False),
        ([7, 0, np.nan], [33, 17, 1], True),
    ],
)
def test_weights_divide_the_prbs_beyond_each_slices_one(action, prbs, repaired):
    applied = []
    env = make("slicing", reward=lambda step: applied.append(step.action.tolist()) or 0).unwrapped
    env.reset(seed=0)
    assert env.step(action)[4]["repaired"] is repaired
    assert applied == [prbs]


@given(st.lists(st.floats(), min_size=3, max_size=3), st.integers(4, 300), st.integers(2, 300))
def test_any_weights_give_feasible_shares_that_use_every_prb(action, total, cap):
    kind = Shares(("a", "b", "c"), total, np.array([2, 1, 1]), np.array([cap, total, total]))
    (shares,), _ = decoded(kind, np.array([action]), np.ones((1, 3), bool))
    assert kind.fault(shares, None) is None
    assert shares.sum() == total


def test_an_own_reward_sees_features_by_name():
    usual, own = make("slicing"), make("slicing", reward=lambda step: step.reward - step.features["embb.used"])
    usual.reset(seed=0), own.reset(seed=0)
    observation, reward, *_ = usual.step(np.zeros(3))
    assert own.step(np.zeros(3))[1] == pytest.approx(reward - observation[usual.unwrapped.features.index("embb.used")])


def test_episodes_are_for_training_and_empty_ones_are_skipped():
    env, numbers = Env("urllc", overrides={"evaluation.steps": 2, "load": 0.5}), []
    for seed in (4, *[None] * 9):
        assert env.reset(seed=seed)[1]["action_mask"][:-1].any()
        numbers.append(env.batch.episodes[0].number)
        assert env.batch.episodes[0][:2] == (4, "train")
    assert numbers == sorted(set(numbers)) != list(range(10))


@problems
def test_the_picture_changes_as_the_episode_goes_on(problem):
    env = make(problem, render_mode="rgb_array")
    env.reset(seed=0)
    first = env.render()
    while not any(env.step(env.action_space.sample())[2:4]):
        pass
    assert (first.shape, first.dtype) == ((480, 800, 3), np.uint8)
    assert (env.render() != first).any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "test"}, "test episodes are kept"),
        ({"scenario": "urllc"}, "Give this environment a slicing one"),
        ({"scenario": "slicng"}, 'Did you mean "slicing"'),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(bandwise.InputError, match=message):
        gymnasium.make(name_of("slicing"), **options)


def test_misshapen_actions_and_huge_vectors_are_refused():
    env = Env("slicing")
    with pytest.raises(ResetNeeded):
        env.step([0, 0, 0])
    env.reset(seed=0)
    with pytest.raises(bandwise.InputError, match=r"Give numbers of shape \(3,\)"):
        env.step([0, 0])
    with pytest.raises(bandwise.InputError, match="num_envs"):
        VectorEnv(10**9)


@pytest.mark.slow
def test_ten_thousand_resets_leak_nothing():
    """The slower problems take fewer here, and their ten thousand in benchmarks/resets.py."""
    for problem, resets in (("urllc", 10_000), ("slicing", 200), ("sharing", 200)):
        env = make(problem)
        env.reset(seed=0)
        tracemalloc.start()
        held = []
        for count in (100, resets):
            for _ in range(count):
                env.reset()
            dropping._batch.cache_clear()  # it is bounded, but takes thousands of resets to fill
            gc.collect()
            sys._clear_internal_caches()  # Python's own bounded cache of attribute names
            held.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
        assert held[1] - held[0] < 20_000, problem


@pytest.mark.parametrize("imports", ["gymnasium", "bandwise, gymnasium", "bandwise.envs, gymnasium"])
def test_ids_work_in_any_order_of_imports_without_jax(imports):
    names = [name_of(problem) for problem in SHORT] if imports == "gymnasium" else ["bandwise/Urllc-v0"]
    code = f"import sys, {imports}\nfor name in {names}: gymnasium.make(name).reset()\nassert 'jax' not in sys.modules"
    subprocess.run([sys.executable, "-W", "error", "-c", code], check=True)
