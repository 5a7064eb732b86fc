"""Turning a scenario into the constants and arrays that compiled code works on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import ValidationError

from bandwise.core.arrays import Records
from bandwise.core.episodes import Episode
from bandwise.core.errors import InputError
from bandwise.core.settings import derived
from bandwise.problems.urllc.engine import state
from bandwise.problems.urllc.engine.replay import Replay, replay_of
from bandwise.problems.urllc.scenario import WIDEST_WINDOW, UrllcScenario

LONGEST_QUEUE = 2**16
_FEWEST_SLOTS = 64
_SHORTEST_RING = 32
_OBJECTIVES = {"slowdown": state.SLOWDOWN, "delay": state.DELAY, "loss": state.LOSS}


@dataclass(frozen=True)
class Layout:
    """All that is the same for every episode of a scenario."""

    system: Records
    queue_places: int
    ring_steps: int
    load: float
    rate: float
    """Mean packets a step."""
    replay: Replay | None

    @property
    def slots(self) -> int:
        """The most packets that a policy sees."""
        return int(self.system["window"][0])

    def new_world(self, envs: int) -> state.World:
        """The arrays for this many environments."""
        return state.World(
            self.system,
            self.replay.packets if self.replay else np.zeros(0, state.TRACED),
            np.zeros(envs, state.STATE),
            np.zeros((envs, 2 * self.queue_places), state.PACKET),
            np.zeros((envs, self.ring_steps, 4), np.int32),
        )

    def starts(self, episodes: Sequence[Episode]) -> Records:
        """What `begin` needs to know of each episode."""
        starts = np.zeros(len(episodes), state.START)
        starts["key"] = [episode.key("urllc") for episode in episodes]
        if self.replay:
            self.replay.place(starts, episodes)
        return starts


def _power_of_two(least: float) -> int:
    return 1 << (math.ceil(least) - 1).bit_length()


def most_waiting(scenario: UrllcScenario, rate: float, deviations: float) -> int:
    """A bound on the arrivals during the longest possible wait: their mean plus `deviations` standard deviations."""
    if scenario.trace is not None:
        return LONGEST_QUEUE
    steps = scenario.evaluation.steps
    mean = rate * (steps if not scenario.drops else min(steps, scenario.whole_steps(scenario.deadline_s) + 1))
    return _power_of_two(1 + mean + deviations * math.sqrt(mean) + deviations**2 / 6)


def _set_packets(system: Records, scenario: UrllcScenario, mean_length: float, longest: int) -> None:
    packets = scenario.packets
    ranges = (packets.short, packets.long, packets.width, packets.power)
    system["least"] = [least for least, _ in ranges]
    system["choices"] = [most - least + 1 for least, most in ranges]
    system["short_share"], system["swap_share"] = packets.short_share, packets.swap_share
    system["longest_short"] = packets.short[1]
    system["per_mean"] = 1 / np.array([mean_length, packets.mean_width, packets.mean_power])
    system["log_per_length"], system["narrowest"] = -math.log(mean_length), packets.least_width
    system["per_crowd"] = 0.5 * scenario.load_of(packets.mean_width, packets.mean_power)
    system["per_most"] = 1 / np.array([longest, packets.most_width, packets.most_power])


def _set_background(system: Records, scenario: UrllcScenario) -> None:
    background = scenario.background
    system["background_prbs"] = prbs = math.ceil(background.band_share * scenario.pools.unlicensed - 1e-9)
    if prbs and background.share:
        present = max(background.hold_s / scenario.step_s, 1.0)
        system["background_share"] = background.share
        system["background_steps"] = present * (1 - background.share) / background.share, present


@derived
def layout_of(scenario: UrllcScenario) -> Layout:
    """The constants and sizes of a scenario."""
    pools, packets, decisions = scenario.pools, scenario.packets, scenario.decisions
    replay = replay_of(scenario, scenario.trace) if scenario.trace else None
    rate = replay.rate if replay else scenario.drawn_rate
    system = np.zeros(1, state.SYSTEM)
    system["capacity"] = pools.unlicensed, pools.licensed, pools.power
    system["per_capacity"] = 1 / np.maximum(system["capacity"], 1)
    system["steps"] = scenario.evaluation.steps
    system["deadline"] = scenario.whole_steps(scenario.deadline_s) if scenario.drops else state.NEVER
    system["late_after"] = scenario.whole_steps(scenario.late_after_s)
    system["patience"] = system["deadline"] if scenario.drops else np.maximum(system["late_after"], 1)
    system["window"] = scenario.window or min(max(most_waiting(scenario, rate, 7), _FEWEST_SLOTS), WIDEST_WINDOW)
    system["objective"] = _OBJECTIVES[scenario.resolved_objective]
    system["one_a_step"] = one_a_step = packets.arrivals == "bernoulli"
    # The whole part of an exponential time at this scale is geometric, as the wait for a Bernoulli arrival is.
    system["gap"] = (-1 / math.log1p(-rate) if rate < 1 else 0) if one_a_step else 1 / rate
    system["by_length"], system["masked"] = decisions.order == "length", decisions.masked
    system["may_wait"], system["ties_by_seat"] = decisions.may_wait, decisions.ties == "slot"
    longest = replay.longest if replay else max(packets.short[1], packets.long[1])
    # These two scale what learners see, so held-out packets must have no part in them.
    lengths = (replay.mean_length, replay.longest_in_training) if replay else (packets.mean_length, longest)
    _set_packets(system, scenario, *lengths)
    _set_background(system, scenario)
    queue_places = min(most_waiting(scenario, rate, 12), LONGEST_QUEUE)
    return Layout(
        system,
        queue_places,
        _power_of_two(max(longest + 1, _SHORTEST_RING)),
        replay.load if replay else scenario.load,
        rate,
        replay,
    )


def scaled(scenario: UrllcScenario, factor: float) -> UrllcScenario:
    """The scenario with its load multiplied, even if a trace sets the pace. An illegal load is refused."""
    table = scenario.as_table()
    if scenario.trace:
        table["trace"]["pace"] = "load"
    try:
        busier = UrllcScenario.model_validate(table | {"load": factor * layout_of(scenario).load})
    except ValidationError as error:
        reason = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise InputError(f"The load cannot be multiplied by {factor:g}: {reason}") from None
    layout_of(busier)  # checks a trace's rate
    return busier
