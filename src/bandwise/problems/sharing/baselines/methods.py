"""The rules as methods."""

import functools
from collections.abc import Sequence

from bandwise.contract.method import Fitting, Method, Model
from bandwise.contract.outcome import Outcome
from bandwise.core.episodes import Episode
from bandwise.core.errors import InputError, suggest
from bandwise.problems.sharing.baselines import rules
from bandwise.problems.sharing.baselines.running import lateness_alone, run_rule
from bandwise.problems.sharing.engine.building import new_state
from bandwise.problems.sharing.scenario import SharingScenario
from bandwise.problems.sharing.scoring import lateness, score

_RULES = {
    "fixed": (rules.FIXED, "Each operator uses its own band and no other."),
    "proportional": (rules.PROPORTIONAL, "Each cell's spectrum is split by queued bits, every 100 ms by default."),
    "grab": (rules.GRAB, "Everyone takes every band whose owner is idle in the cell, and accepts collisions."),
    "lend": (rules.LEND, "An idle owner's band goes to the operator with the most files in the cell."),
    "pooled": (rules.POOLED, "One queue in each cell uses all the bands."),
    "pairwise": (rules.PAIRWISE, "Pooled, and a cell stays silent when that helps one neighbour more."),
    "coordinated": (rules.COORDINATED, "Pooled, and only the best subset of the busy cells transmits."),
}


def _simulate(rule: int, protecting: bool, scenario: SharingScenario, episodes: Sequence[Episode]) -> list[Outcome]:
    outcomes = []
    for episode in episodes:
        state = new_state(scenario, episode, scenario.evaluation.steps, protecting)
        alone = None if rule == rules.FIXED else lateness_alone(scenario, state)
        run_rule(scenario, state, rule)
        outcomes.append(score(scenario, episode, state, lateness(state) if alone is None else alone))
    return outcomes


def _simulate_plain(rule: int, scenario: SharingScenario, model: Model, batch: Sequence[Episode]) -> list[Outcome]:
    return _simulate(rule, False, scenario, batch)


def _choose_masked_rule(scenario: SharingScenario, fitting: Fitting) -> Model:
    name = fitting.argument or "lend"
    if name not in _RULES:
        raise InputError(f'"{name}" is not a rule that the protection mask can cover. {suggest(name, _RULES)}')
    return Model(settings={"rule": name})


def _simulate_masked(scenario: SharingScenario, model: Model, episodes: Sequence[Episode]) -> list[Outcome]:
    return _simulate(_RULES[model.settings.get("rule", "lend")][0], True, scenario, episodes)


def _require_guarantee(scenario: SharingScenario) -> None:
    if flaw := scenario.guarantee_flaw():
        raise InputError(f'The policy "protected" guarantees nothing with {flaw}. Use "best-effort", the same mask.')


def _choose_protected_rule(scenario: SharingScenario, fitting: Fitting) -> Model:
    _require_guarantee(scenario)
    return _choose_masked_rule(scenario, fitting)


def _simulate_protected(scenario: SharingScenario, model: Model, episodes: Sequence[Episode]) -> list[Outcome]:
    _require_guarantee(scenario)
    return _simulate_masked(scenario, model, episodes)


BASELINES: dict[str, Method[SharingScenario]] = {
    name: Method("rule", summary, functools.partial(_simulate_plain, rule)) for name, (rule, summary) in _RULES.items()
} | {
    "protected": Method(
        "rule",
        "Lend, or the rule named after a colon, but only while the owner is idle in every cell.",
        _simulate_protected,
        _choose_protected_rule,
        takes_argument=True,
    ),
    "best-effort": Method(
        "rule",
        "The mask of protected, under settings that void its guarantee.",
        _simulate_masked,
        _choose_masked_rule,
        takes_argument=True,
    ),
}
