"""Environments in other processes, as copies, before their first reset, and with odd seeds and actions."""

import copy
import pickle
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded

import bandwise
from bandwise.envs import Env, ParallelEnv, Repaired, VectorEnv

SHORT = {
    "slicing": {"evaluation.steps": 4, "step": "20 ms"},
    "urllc": {"evaluation.steps": 30},
    "sharing": {"evaluation.steps": 1, "decision_period": "100 ms"},
}
FORMS = {"single": Env, "vector": lambda problem, **options: VectorEnv(2, problem, **options), "parallel": ParallelEnv}
COPIERS = {"deepcopy": copy.deepcopy, "pickle": lambda env: pickle.loads(pickle.dumps(env))}
IN_PROCESSES = """
import gymnasium, numpy as np
from bandwise.core.workers import in_threads

def play(problem, mode):
    envs = gymnasium.make_vec(f"bandwise/{problem.capitalize()}-v0", 2, mode, overrides=SHORT[problem])
    envs.action_space.seed(0)
    seen = envs.reset(seed=[np.int64(1), np.int64(2)]), envs.step(envs.action_space.sample())
    envs.close()
    return seen

in_threads(lambda mode: play("urllc", mode), ["sync", "sync"])
for problem in SHORT:
    np.testing.assert_equal(play(problem, "async"), play(problem, "sync"))
"""
problems = pytest.mark.parametrize("problem", SHORT)
forms = pytest.mark.parametrize("form", FORMS)


def make(form, problem, **options):
    return FORMS[form](problem, overrides=SHORT[problem], **options)


def play(env, steps):
    """All that an environment shows under its own random actions, across the ends of episodes."""
    seen = []
    for _ in range(steps):
        if isinstance(env, ParallelEnv):
            seen.append(env.step({agent: env.action_space(agent).sample() for agent in env.agents}))
            ended = not env.agents
        else:
            seen.append(env.step(env.action_space.sample()))
            ended = isinstance(env, Env) and any(seen[-1][2:4])
        seen += [env.metrics(), env.reset()] if ended else []
    return seen


@pytest.mark.slow
def test_environments_in_forked_processes_equal_those_in_this_one(tmp_path):
    load = tmp_path / "load.csv"
    load.write_text("time,load\n" + "".join(f"{600 * n},{3 + n % 20}\n" for n in range(270)))
    profile = {"file": str(load), "time": "time", "time_unit": "s", "value": "load"}
    short = SHORT | {"slicing": SHORT["slicing"] | {"slices.embb.profile": profile}}
    subprocess.run([sys.executable, "-c", f"SHORT = {short}\n{IN_PROCESSES}"], check=True, timeout=900)


@forms
@pytest.mark.parametrize("copier", COPIERS)
@pytest.mark.parametrize("problem", ["slicing", "urllc", "sharing"])
def test_a_copy_goes_on_exactly_as_the_original_does(problem, form, copier):
    env = make(form, problem)
    unstarted = COPIERS[copier](env)
    np.testing.assert_equal(unstarted.reset(seed=2), env.reset(seed=2))
    play(env, 2)
    twin = COPIERS[copier](env)
    np.testing.assert_equal(play(twin, 30), play(env, 30))


@problems
def test_a_step_limit_in_the_native_vector_equals_gymnasiums_own(problem):
    options = {"overrides": SHORT[problem], "max_episode_steps": 3, "disable_env_checker": True}
    both = [gymnasium.make_vec(f"bandwise/{problem.capitalize()}-v0", 2, mode, **options) for mode in (None, "sync")]
    seen = []
    for envs in both:
        envs.action_space.seed(0)
        envs.reset(seed=0)
        before = play(envs, 2)
        envs.reset(options={"reset_mask": np.array([True, False])})
        seen.append([*before, *play(envs, 10)])
    np.testing.assert_equal(*seen)
    assert seen[0][2][3].tolist() == [False, True]


def test_a_reset_of_many_environments_makes_no_fading_track_again(monkeypatch):
    envs = VectorEnv(32, "slicing", overrides=SHORT["slicing"])
    envs.reset(seed=0)
    monkeypatch.delattr(np.fft, "ifft")
    envs.reset()


@pytest.mark.parametrize("limit", [0, 2.5])
def test_an_impossible_step_limit_is_refused(limit):
    with pytest.raises(bandwise.InputError, match="max_episode_steps"):
        VectorEnv(2, "urllc", max_episode_steps=limit)


@forms
def test_a_numpy_seed_is_the_same_as_a_python_one(form):
    env = make(form, "urllc")
    for seed in np.int64(3), np.uint8(255), np.array(3):
        np.testing.assert_equal(env.reset(seed=seed), env.reset(seed=int(seed)))
    with pytest.raises(bandwise.InputError, match=r"seed is 2\.5"):
        env.reset(seed=2.5)


@problems
@forms
def test_results_need_a_reset_first(form, problem):
    env = make(form, problem, render_mode="rgb_array")
    for ask in env.render, lambda: env.metrics(0) if form == "vector" else env.metrics():
        with pytest.raises(ResetNeeded):
            ask()


def test_metrics_of_a_copy_that_is_not_there_are_refused():
    envs = make("vector", "urllc")
    envs.reset(seed=0)
    with pytest.raises(bandwise.InputError, match="Give 0 to 1"):
        envs.metrics(2)


def test_a_choice_that_is_not_a_number_becomes_the_last_open_one():
    odd, last = make("single", "urllc"), make("single", "urllc")
    odd.reset(seed=0)
    *shown, info = odd.step(np.nan)
    np.testing.assert_equal(shown, last.step(np.flatnonzero(last.reset(seed=0)[1]["action_mask"])[-1])[:4])
    assert info["repaired"]


@problems
@forms
@pytest.mark.parametrize("action", [None, "a", [1, [2]], np.zeros((5, 5, 5))], ids=["none", "text", "ragged", "cube"])
def test_an_action_that_cannot_be_repaired_is_refused(form, problem, action):
    env = make(form, problem)
    env.reset(seed=0)
    with pytest.raises(bandwise.InputError, match="Give numbers of shape"):
        env.step(dict.fromkeys(env.agents, action) if form == "parallel" else action)


def compare(problem, policies):
    return bandwise.compare(problem, policies, overrides=SHORT[problem], episodes=2)


@problems
@pytest.mark.filterwarnings("error:invalid value")
def test_a_repaired_policy_may_answer_with_any_float(clean_slate, problem):
    def always(number):
        return Repaired(lambda observation, mask: number if problem == "urllc" else np.full(mask.shape, number))

    like_nan = 10**6 if problem == "urllc" else 0.0
    found = compare(problem, {str(each): always(each) for each in (np.nan, like_nan, np.inf, -np.inf)}).policies
    if problem != "slicing":  # there, all zeros is feasible as it stands
        np.testing.assert_equal(found["nan"], found[str(like_nan)])


@problems
@pytest.mark.parametrize("action", [None, "a", [1, [2]], [0.5] * 7], ids=["none", "text", "ragged", "long"])
def test_a_policy_whose_action_cannot_be_repaired_is_named_with_the_decision(clean_slate, problem, action):
    class Agent:
        def predict(self, observation, deterministic):
            return action, None

    for policy in Repaired(lambda observation, mask: action), Agent():
        with pytest.raises(bandwise.InputError, match=r"^odd chose .* at decision 0 .*Return numbers of shape"):
            compare(problem, {"odd": policy})
