"""Train an unmodified Stable-Baselines3 agent on each environment, then judge it on unseen traffic.

Needs `pip install stable-baselines3`. Give a problem's name to train on that one alone.
"""

import sys

import gymnasium
from stable_baselines3 import PPO

import bandwise
from bandwise.envs import Repaired

# For each problem: steps of training, rules to face, and the size of the test.
PLANS = {
    "slicing": (20_000, ["equal"], {}),
    "urllc": (20_000, ["random", "greedy"], {"episodes": 8, "steps": 5000}),
    "sharing": (10_000, ["fixed", "lend"], {"episodes": 4, "steps": 3}),
}

for problem in sys.argv[1:] or PLANS:
    steps, rules, sizes = PLANS[problem]
    env = gymnasium.make(f"bandwise:bandwise/{problem.capitalize()}-v0")
    model = PPO("MlpPolicy", env, seed=0).learn(steps)
    # PPO ignores masks. The environment repaired what it chose, and `compare` would refuse it unless told to do so too.
    policy = model if problem == "slicing" else Repaired(model)
    print(bandwise.compare(problem, [policy, *rules], **sizes).verdict.sentence)
