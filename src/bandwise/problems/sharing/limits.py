"""The limits on a scenario's size, which are checked before any work, and those of a short episode."""

import math
from collections.abc import Sequence

from pydantic import ValidationError

from bandwise.contract.problem import STEADY_STATE_DEADLINES
from bandwise.core.episodes import Episode, episodes
from bandwise.core.errors import InputError
from bandwise.core.units import format_quantity
from bandwise.problems.sharing.engine.building import check_size
from bandwise.problems.sharing.scenario import SharingScenario


def check_training(scenario: SharingScenario, training: Sequence[Episode]) -> None:
    """Refuse a scenario if an episode that a fit would train on is too large."""
    for episode in _of_distinct_size(scenario, training):
        check_size(scenario, episode, scenario.training.steps)


def check_tests(scenario: SharingScenario, tests: Sequence[Episode]) -> None:
    """The same for its test episodes."""
    for episode in _of_distinct_size(scenario, tests):
        check_size(scenario, episode, scenario.evaluation.steps)


def _of_distinct_size(scenario: SharingScenario, batch: Sequence[Episode]) -> Sequence[Episode]:
    """Only a load profile makes one episode expect more files than another."""
    return batch if scenario.has_profiles else batch[:1]


def scaled(scenario: SharingScenario, factor: float) -> SharingScenario:
    """The scenario with all its traffic multiplied, if that is within the limits."""
    table = scenario.as_table() | {"traffic_scale": scenario.traffic_scale * factor}
    try:
        busier = SharingScenario.model_validate(table)
    except ValidationError as error:
        raise InputError(f"The traffic cannot be multiplied by {factor:g}: {error.errors()[0]['msg']}") from None
    check_tests(busier, episodes(0, "test", busier.evaluation.episodes))
    return busier


def short_episode_notes(scenario: SharingScenario) -> list[str]:
    """A warning if episodes are too short to show the long run."""
    steps, least_steps = scenario.evaluation.steps, math.ceil(STEADY_STATE_DEADLINES * scenario.deadline_s)
    if steps >= least_steps:
        return []
    return [
        f"Episodes of {steps:,} s start with empty queues and end with no new arrivals. With a deadline of "
        f"{format_quantity(scenario.deadline_s, 'time')} that is too short for a steady state, so a long run has "
        f"more drops and delay. Use --steps {least_steps} or more."
    ]
