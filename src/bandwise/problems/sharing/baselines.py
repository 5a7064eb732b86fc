"""The rules as methods, and the run with no sharing against which harm is judged."""

import functools
from collections.abc import Sequence

import numpy as np

from bandwise.contract.method import Fitting, Method, Model
from bandwise.contract.outcome import Outcome
from bandwise.core.arrays import Ints
from bandwise.core.episodes import Episode
from bandwise.core.errors import InputError, suggest
from bandwise.problems.sharing import rules
from bandwise.problems.sharing.muting import new_contest
from bandwise.problems.sharing.scenario import SharingScenario, slots
from bandwise.problems.sharing.scoring import lateness, score
from bandwise.problems.sharing.state import State
from bandwise.problems.sharing.world import new_state

_RULES = {
    "fixed": (rules.FIXED, "Each operator uses its own band and no other."),
    "proportional": (rules.PROPORTIONAL, "Each cell's spectrum is split by queued bits, every 100 ms by default."),
    "grab": (rules.GRAB, "Everyone takes every band whose owner is idle in the cell, and accepts collisions."),
    "lend": (rules.LEND, "An idle owner's band goes to the operator with the most files in the cell."),
    "pooled": (rules.POOLED, "One queue in each cell uses all the bands."),
    "pairwise": (rules.PAIRWISE, "Pooled, and a cell stays silent when that helps one neighbour more."),
    "coordinated": (rules.COORDINATED, "Pooled, and only the best subset of the busy cells transmits."),
}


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


def _play(rule: int, protecting: bool, scenario: SharingScenario, episodes: Sequence[Episode]) -> list[Outcome]:
    outcomes = []
    for episode in episodes:
        state = new_state(scenario, episode, scenario.evaluation.steps, protecting)
        alone = None if rule == rules.FIXED else lateness_alone(scenario, state)
        run_rule(scenario, state, rule)
        outcomes.append(score(scenario, episode, state, lateness(state) if alone is None else alone))
    return outcomes


def _play_as_named(rule: int, scenario: SharingScenario, model: Model, episodes: Sequence[Episode]) -> list[Outcome]:
    return _play(rule, False, scenario, episodes)


def _choose_masked_rule(scenario: SharingScenario, fitting: Fitting) -> Model:
    name = fitting.argument or "lend"
    if name not in _RULES:
        raise InputError(f'"{name}" is not a rule that the protection mask can cover. {suggest(name, _RULES)}')
    return Model(settings={"rule": name})


def _play_masked(scenario: SharingScenario, model: Model, episodes: Sequence[Episode]) -> list[Outcome]:
    return _play(_RULES[model.settings.get("rule", "lend")][0], True, scenario, episodes)


def _play_protected(scenario: SharingScenario, model: Model, episodes: Sequence[Episode]) -> list[Outcome]:
    if flaw := scenario.guarantee_flaw():
        raise InputError(f'The policy "protected" guarantees nothing with {flaw}. Use "best-effort", the same mask.')
    return _play_masked(scenario, model, episodes)


BASELINES: dict[str, Method[SharingScenario]] = {
    name: Method("rule", summary, functools.partial(_play_as_named, rule)) for name, (rule, summary) in _RULES.items()
} | {
    "protected": Method(
        "rule",
        "Lend, or the rule named after a colon, but only while the owner is idle in every cell.",
        _play_protected,
        _choose_masked_rule,
        takes_argument=True,
    ),
    "best-effort": Method(
        "rule",
        "The mask of protected, under settings that void its guarantee.",
        _play_masked,
        _choose_masked_rule,
        takes_argument=True,
    ),
}
