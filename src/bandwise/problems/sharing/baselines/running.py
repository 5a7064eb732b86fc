"""Simulating a rule, and the reference run with no sharing from which harm is measured."""

import numpy as np

from bandwise.core.arrays import Ints
from bandwise.problems.sharing.baselines import rules
from bandwise.problems.sharing.baselines.muting import new_muting_tables
from bandwise.problems.sharing.engine.state import State
from bandwise.problems.sharing.scenario import SharingScenario, slots
from bandwise.problems.sharing.scoring import lateness


def run_rule(scenario: SharingScenario, state: State, rule: int) -> State:
    """Simulate a new state to its end."""
    own_period = rule == rules.PROPORTIONAL
    period_slots = slots(scenario.proportional.period_s if own_period else scenario.decision_period_s)
    due = np.zeros(len(state.operators))
    rules.simulate_rule(state, rule, period_slots, float(scenario.proportional.floor), new_muting_tables(state), due)
    return state


def copy_of(state: State) -> State:
    """A state that can be simulated without changing this one."""
    return State._make(array.copy() for array in state)


def lateness_alone(scenario: SharingScenario, state: State) -> Ints:
    """When the files of a new state would end if no one shared."""
    alone = copy_of(state)
    alone.run["protecting"] = alone.run["capped"] = False
    return lateness(run_rule(scenario, alone, rules.FIXED))
