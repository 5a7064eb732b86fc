"""A reward and a traffic model of your own, for slicing.

Run this file, or name it with --plugin and use the same two keys with --set or in a scenario file.
"""

import numpy as np

import bandwise


@bandwise.register_reward
def urllc_first(step):
    """What the paper's learners and the environments are paid."""
    return step["qoe.embb"] - 10 * step["sla_miss.urllc"]


@bandwise.register_traffic
def bursts(generator, length=8, pause_s=0.05):
    """One UE's packets of 1500 B: bursts of `length` on average, 0.5 ms apart, with pauses between."""
    count = 50_000
    pauses = generator.random(count) < 1 / length
    return np.where(pauses, generator.exponential(pause_s, count), 0.0005), np.full(count, 12_000)


if __name__ == "__main__":
    mine = {
        "own_reward": "urllc_first",
        "slices.embb.traffic": {"model": "own", "name": "bursts", "settings": {"pause_s": 0.25}},
        "training.steps": 400,
        "training.seeds": 1,
    }
    print(bandwise.run("slicing", ["q-table"], overrides=mine, episodes=4, steps=12).verdict.sentence)
