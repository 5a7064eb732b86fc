"""The files that each operator is offered in an episode, as rates."""

import numpy as np

from bandwise.core.arrays import Floats
from bandwise.core.episodes import Episode
from bandwise.core.settings import derived
from bandwise.core.units import DAY_S
from bandwise.problems.sharing.scenario import SharingScenario
from bandwise.traffic.windows import Load, Timetable, Window


@derived
def timetable_of(scenario: SharingScenario) -> Timetable:
    """The operators' profiles on one clock."""
    loads = [
        Load(name, each.profile, each.files_per_s * each.file_size_bits) for name, each in scenario.operators.items()
    ]
    return Timetable(scenario, 1.0, scenario.evaluation.episodes, loads)


def window_of(scenario: SharingScenario, episode: Episode, steps: int) -> Window | None:
    """Where an episode lies on the clock, if any operator has a profile."""
    return timetable_of(scenario).window(episode, steps) if scenario.has_profiles else None


def arrival_rates(scenario: SharingScenario, episode: Episode, steps: int) -> Floats:
    """Files a second in one cell [step, operator]."""
    rates = np.tile([each.files_per_s * scenario.traffic_scale for each in scenario.operators.values()], (steps, 1))
    if window := window_of(scenario, episode, steps):
        for number, name in enumerate(scenario.operators):
            rates[:, number] *= window.scales(number, 0, steps, f"load/{name}")
    return rates


def for_training(scenario: SharingScenario) -> SharingScenario:
    """Speed up the profiles so that a training episode spans about a day, since a learner sees only a few."""
    operators = dict(scenario.operators)
    for name, each in operators.items():
        if each.profile and not each.profile.steps_per_row:
            pace = {"steps_per_row": each.profile.row_s * scenario.training.steps / DAY_S}
            operators[name] = each.model_copy(update={"profile": each.profile.model_copy(update=pace)})
    return scenario.model_copy(update={"operators": operators})
