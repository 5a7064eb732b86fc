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
    # The same seed gives the same first weights. Even those may beat a rule, so only a gain on them is learning.
    models = {"untrained": PPO("MlpPolicy", env, seed=0), "trained": PPO("MlpPolicy", env, seed=0).learn(steps)}
    # PPO ignores masks. The environment repaired what it chose, and `compare` would refuse it unless told to do so too.
    policies = {name: model if problem == "slicing" else Repaired(model) for name, model in models.items()}
    comparison = bandwise.compare(problem, [policies, *rules], **sizes)
    headline = comparison.columns[0]
    print(f"{problem}: trained has {headline} = {comparison.policies['trained'][headline].mean:.3g}")
    for other in "untrained", *rules:
        change = comparison.relative_change("trained", other)
        print(
            f"  against {other}, {comparison.policies[other][headline].mean:.3g}: "
            f"{change.mean:+.0%} ({change.low:+.0%} to {change.high:+.0%})"
        )
