"""Playing a rule, and the run with no sharing against which harm is judged."""

import numpy as np

from bandwise.core.arrays import Ints
from bandwise.problems.sharing.baselines import rules
from bandwise.problems.sharing.baselines.muting import new_contest
from bandwise.problems.sharing.engine.state import State
from bandwise.problems.sharing.scenario import SharingScenario, slots
from bandwise.problems.sharing.scoring import lateness


def run_rule(scenario: SharingScenario, state: State, rule: int) -> State:
    """Play a new state to its end."""
    own_period = rule == rules.PROPORTIONAL
    period_slots = slots(scenario.proportional.period_s if own_period else scenario.decision_period_s)
    due = np.zeros(len(state.operators))
    rules.play_rule(state, rule, period_slots, float(scenario.proportional.floor), new_contest(state), due)
    return state


def copy_of(state: State) -> State:
    """A state that can be played without touching this one."""
    return State._make(array.copy() for array in state)


def lateness_alone(scenario: SharingScenario, state: State) -> Ints:
    """When the files of a new state would end if no one shared."""
    alone = copy_of(state)
    alone.run["protecting"] = alone.run["capped"] = False
    return lateness(run_rule(scenario, alone, rules.FIXED))
