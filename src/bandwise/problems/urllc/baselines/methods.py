"""The rules as methods, and the search that fits the tuned one."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from bandwise.contract.method import Fitting, Method, Model
from bandwise.contract.outcome import Outcome
from bandwise.core.arrays import Floats, Ints, Records
from bandwise.core.episodes import Episode, episodes
from bandwise.core.errors import InputError
from bandwise.core.workers import in_batches, in_threads
from bandwise.problems.urllc.baselines import rules
from bandwise.problems.urllc.baselines.tuning import tuning_traffic, with_visible_loss
from bandwise.problems.urllc.engine.building import layout_of
from bandwise.problems.urllc.scenario import UrllcScenario
from bandwise.problems.urllc.scoring import outcomes_of
from bandwise.problems.urllc.simulator import UrllcSimulator

_CANDIDATES, _ELITE = 32, 6
_PACKETS_A_ROUND = 30_000
_PACKETS_TO_CONFIRM = 120_000
_MOST_STEPS_A_PACKET = 10
# Shortest first and oldest first, holding nothing back; then two that hold long packets back.
_FIRST_GUESSES = np.array([[0, 0.5, 0, 5, 3, 0], [0, 0.5, 12, 5, 3, 0], [0, 0.5, 0, 3, 4, 0], [0, 0.5, 2, 3, 4, 0]])
_FIRST_SPREAD = np.array([0.7, 0.7, 2, 2, 3, 1])
_PLAIN_RULES = {
    "random": (rules.RANDOM, "Any packet that fits, with equal chances."),
    "sff": (rules.SFF, "Shortest first."),
    "greedy": (rules.GREEDY, "Earliest deadline first, skipping what does not fit."),
    "least-slack": (rules.LEAST_SLACK, "The packet that can wait least."),
    "tetris": (rules.TETRIS, "The packet and band whose demand best matches the free room."),
}


def _rule_and_terms(name: str, model: Model) -> tuple[int, Floats]:
    """The tuned rule may have given way to a plain one."""
    kept = model.settings.get("rule", name)
    return (_PLAIN_RULES[kept][0], rules.NO_TERMS) if kept in _PLAIN_RULES else (rules.TUNED, tuned_terms(model))


def _simulate(name: str, scenario: UrllcScenario, model: Model, batch: Sequence[Episode]) -> list[Outcome]:
    layout, (rule, terms) = layout_of(scenario), _rule_and_terms(name, model)
    world = layout.new_world(len(batch))
    rules.simulate_rule(world, layout.starts(batch), rule, terms, np.zeros(len(batch)))
    return outcomes_of(scenario, world, batch)


def rule_actions(name: str, model: Model, simulator: UrllcSimulator) -> Ints:
    """What a rule does next in each environment."""
    (rule, terms), moves = _rule_and_terms(name, model), np.zeros(len(simulator.orders), np.int64)
    rules.rule_moves(simulator.world, rule, terms, moves)
    slots = (simulator.orders == moves[:, None] >> 1).argmax(axis=1)
    return np.where(moves < 0, simulator.actions.count - 1, 2 * slots + moves % 2)


def tuned_terms(model: Model) -> Floats:
    """The tuned rule's weights, in the order of `rules.TUNED_TERMS`."""
    if set(rules.TUNED_TERMS) - set(model.settings):
        raise InputError("This model is not a tuned URLLC rule. Give a run folder that `bandwise run urllc` wrote.")
    return np.array([model.settings[name] for name in rules.TUNED_TERMS], np.float64)


def _fit_tuned(scenario: UrllcScenario, fitting: Fitting) -> Model:
    """The searched weights, or the name of a plain rule that does better on fresh tuning traffic."""
    seed, fitted = fitting.seed, with_visible_loss(scenario)
    terms = _search(fitted, seed)
    plain_costs = _costs(fitted, [rule for rule, _ in _PLAIN_RULES.values()], terms, seed, _PACKETS_A_ROUND)
    rival = list(_PLAIN_RULES)[int(np.argmin(plain_costs))]
    its_cost, cost = _costs(fitted, [_PLAIN_RULES[rival][0], rules.TUNED], terms, seed, _PACKETS_TO_CONFIRM)
    if its_cost < cost:
        return Model(settings={"rule": rival})
    return Model(settings=dict(zip(rules.TUNED_TERMS, terms.tolist(), strict=True)))


def _costs(scenario: UrllcScenario, rivals: list[int], terms: Floats, seed: int, packets: int) -> list[float]:
    """The negative reward of each rule on about this many packets.

    Episodes are as long as those of the test, if they can be: a rule that holds packets back may do well in a
    short one and fall ever further behind in a long one.
    """
    all_steps = math.ceil(min(packets / layout_of(scenario).rate, packets * _MOST_STEPS_A_PACKET))
    steps = min(scenario.evaluation.steps, all_steps)
    layout, count = layout_of(scenario.lasting(steps)), min(round(all_steps / steps), packets // 20)
    starts = layout.starts(episodes(seed, "tune", count, first=-count))  # the search counts up from 0

    def cost(rule: int) -> float:
        rewards = np.zeros(count)
        rules.simulate_rule(layout.new_world(1), starts, rule, terms, rewards)
        return -float(rewards.sum())

    return in_threads(cost, rivals)


def _search(scenario: UrllcScenario, seed: int) -> Floats:
    """Cross-entropy search (Rubinstein, 1999). A round's candidates all meet the same fresh traffic."""
    tuning, count = tuning_traffic(scenario, _PACKETS_A_ROUND)
    layout, generator = layout_of(tuning), Episode(seed, "tune", 0).generator("search")

    def totals(starts: Records, candidates: Sequence[Floats]) -> list[float]:
        world, rewards, found = layout.new_world(1), np.zeros(count), []
        for terms in candidates:
            rules.simulate_rule(world, starts, rules.TUNED, terms, rewards)
            found.append(float(rewards.sum()))
        return found

    def ranked(candidates: Floats, round_number: int) -> Floats:
        starts = layout.starts(episodes(seed, "tune", count, round_number * count))
        rewards = in_batches(functools.partial(totals, starts), list(candidates))
        return candidates[np.argsort(-np.array(rewards), kind="stable")]

    mean, spread = ranked(_FIRST_GUESSES, 0)[0], _FIRST_SPREAD
    for round_number in range(scenario.training.search_rounds):
        candidates = np.vstack([mean, generator.normal(mean, spread, (_CANDIDATES - 1, len(mean)))])
        elite = ranked(candidates, round_number + 1)[:_ELITE]
        # Measured from the old mean, the spread stays wide along a direction in which the search is moving.
        spread = 0.6 * spread + 0.4 * np.sqrt(((elite - mean) ** 2).mean(axis=0))
        mean = elite.mean(axis=0)
    terms: Floats = mean
    return terms


BASELINES: dict[str, Method[UrllcScenario]] = {
    name: Method("rule", summary, functools.partial(_simulate, name)) for name, (_, summary) in _PLAIN_RULES.items()
} | {
    "tuned": Method(
        "rule",
        "A six-term score that may hold packets back, searched for each load; or a plain rule, if that does better.",
        functools.partial(_simulate, "tuned"),
        _fit_tuned,
    ),
}
