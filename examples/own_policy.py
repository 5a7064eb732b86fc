"""A slicing policy of your own, against two of the built-in rules.

Run this file, or: bandwise compare slicing --policy examples/own_policy.py:Headroom --policy proportional
"""

import bandwise


class Headroom:
    """Shares follow the PRBs that each slice needed in the last step, plus a margin. Made anew for each episode."""

    def __init__(self, task):
        self.shares = task.actions
        self.needed = [task.features.index(f"{name}.needed") for name in task.actions.parts]

    def act(self, observation, mask):
        return self.shares.repair(observation[self.needed] + 0.1)  # whole PRBs, in proportion


if __name__ == "__main__":
    comparison = bandwise.compare("slicing", [Headroom, "equal", "proportional"], episodes=8, steps=48)
    print(comparison.verdict.sentence)
