"""Simulating a rule, and the reference run with no sharing from which harm is measured."""

import numpy as np

from bandwise.core.arrays import Ints
from bandwise.core.settings import derived
from bandwise.problems.sharing.baselines import rules
from bandwise.problems.sharing.baselines.muting import new_muting_tables
from bandwise.problems.sharing.engine.state import State
from bandwise.problems.sharing.scenario import SharingScenario, slots
from bandwise.problems.sharing.scoring import lateness

_MOST_KEPT_BYTES = 2**25


def run_rule(scenario: SharingScenario, state: State, rule: int) -> State:
    """Simulate a new state to its end."""
    own_period = rule == rules.PROPORTIONAL
    period_slots = slots(scenario.proportional.period_s if own_period else scenario.decision_period_s)
    due = np.zeros(len(state.operators))
    reads_bits = rule in (rules.PROPORTIONAL, rules.PAIRWISE, rules.COORDINATED) or scenario.scheduler != "oldest-first"
    state.run["splits_bands"] = own_period
    state.run["books_late"] = not (reads_bits or state.run["capped"][0] or scenario.layout.moving)
    rules.simulate_rule(state, rule, period_slots, float(scenario.proportional.floor), new_muting_tables(state), due)
    return state


def copy_of(state: State) -> State:
    """A state that can be simulated without changing this one."""
    return State._make(array.copy() for array in state)


def lateness_alone(scenario: SharingScenario, state: State) -> Ints:
    """When the files of a new state would end if no one shared. Every policy asks that of the same episodes."""
    known, episode = _known_lateness(scenario), state.run[["fading_key", "end_slot"]].item()
    if episode in known:
        return known[episode]
    alone = copy_of(state)
    alone.run["protecting"] = alone.run["capped"] = False
    found = lateness(run_rule(scenario, alone, rules.FIXED))
    if len(known) * (found.nbytes + 1000) < _MOST_KEPT_BYTES:
        known[episode] = found
    return found


@derived
def _known_lateness(scenario: SharingScenario) -> dict[tuple[int, int], Ints]:
    return {}
