"""Stable-Baselines3's PPO and SAC as contestants: each is trained for every seed, and has one row.

Needs `pip install stable-baselines3`. Give a problem's name to train on that one alone.
"""

import sys

from stable_baselines3 import PPO, SAC

import bandwise

# For each problem: PPO's steps of training, and the scenario's keys.
PLANS = {
    "slicing": (40_000, {"inter_slice": "isolated", "step": "200 ms", "traffic_scale": 0.6}),
    "urllc": (200_000, {"window": 10, "evaluation.episodes": 8, "evaluation.steps": 5000}),
    "sharing": (100_000, {"cells": 1, "traffic_scale": 2, "evaluation.episodes": 8, "evaluation.steps": 30}),
}


def ppo(env, seed):
    return PPO("MlpPolicy", env.for_sb3(16), n_steps=128, seed=seed).learn(PLANS[env.scenario.problem][0])


def sac(env, seed):
    return SAC("MlpPolicy", env.for_sb3(8), seed=seed).learn(20_000)


def untrained(env, seed):
    """PPO's own first weights. Even those may beat a rule, so only a gain on them is learning."""
    return PPO("MlpPolicy", env, seed=seed)


def untrained_sac(env, seed):
    return SAC("MlpPolicy", env, seed=seed)


for problem in sys.argv[1:] or PLANS:
    pairs = [(ppo, untrained), (sac, untrained_sac)] if problem == "slicing" else [(ppo, untrained)]
    comparison = bandwise.run(problem, [each for pair in pairs for each in pair], overrides=PLANS[problem][1])
    print(comparison)
    for trained, start in pairs:
        change = comparison.relative_change(trained.__name__, start.__name__)
        print(f"{trained.__name__} against its start: {change.mean:+.0%} ({change.low:+.0%} to {change.high:+.0%})")
