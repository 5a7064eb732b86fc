"""The traffic on which rules are tuned, and the load at which anything can be fitted."""

from contextlib import suppress

import numpy as np

from bandwise.core.episodes import episodes
from bandwise.core.errors import InputError
from bandwise.core.settings import derived
from bandwise.problems.urllc.baselines import rules
from bandwise.problems.urllc.engine.building import layout_of, scaled
from bandwise.problems.urllc.scenario import UrllcScenario

_LEAST_LOSS = 0.002
_PROBE_PACKETS = 30_000
_LOAD_STEP, _LIGHT_LOAD, _HIGHEST_LOAD = 1.1, 0.2, 1.5
_LONGEST_TUNING_STEPS = 10_000


def tuning_traffic(scenario: UrllcScenario, packets: int) -> tuple[UrllcScenario, int]:
    """A scenario for choosing among fits, and how many of its episodes hold about this many packets."""
    rate = layout_of(scenario).rate
    steps = min(scenario.evaluation.steps, _LONGEST_TUNING_STEPS, max(500, round(packets / rate / 4)))
    return scenario.lasting(steps), int(np.clip(packets / (rate * steps), 1, packets // 20))


def _greedy_loss(scenario: UrllcScenario) -> float:
    probe, count = tuning_traffic(scenario, _PROBE_PACKETS)
    layout, rewards = layout_of(probe), np.zeros(count)
    world, starts, arrived = layout.new_world(1), layout.starts(episodes(0, "tune", count)), 0
    for index in range(count):
        rules.simulate_rule(world, starts[index : index + 1], rules.GREEDY, rules.NO_TERMS, rewards[index:])
        arrived += int(world.states["arrivals"][0])
    return -float(rewards.sum()) / max(arrived, 1)


@derived
def with_visible_loss(scenario: UrllcScenario) -> UrllcScenario:
    """The scenario, with its load raised if need be until `greedy` loses one packet in 500.

    Rarer losses say almost nothing about which policy is better. They happen in rare bursts, which a higher load
    makes more frequent.
    """
    while scenario.drops and _greedy_loss(scenario) < _LEAST_LOSS:
        if (busier := _next_load(scenario)) is None:
            break
        scenario = busier
    return scenario


def _next_load(scenario: UrllcScenario) -> UrllcScenario | None:
    """The scenario at a higher load, unless no such load is both legal and useful."""
    load = layout_of(scenario).load
    for factor in (_LOAD_STEP,) if load > _LIGHT_LOAD else (2, _LOAD_STEP):
        if load * factor <= _HIGHEST_LOAD:
            with suppress(InputError):
                return scaled(scenario, factor)
    return None
