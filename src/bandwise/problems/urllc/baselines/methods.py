"""The rules as methods, and the search that fits the tuned one."""

import functools
from collections.abc import Sequence

import numpy as np

from bandwise.contract.method import Fitting, Method, Model
from bandwise.contract.outcome import Outcome
from bandwise.core.arrays import Floats, Records
from bandwise.core.episodes import Episode, episodes
from bandwise.core.errors import InputError
from bandwise.core.workers import in_batches
from bandwise.problems.urllc.baselines import rules
from bandwise.problems.urllc.baselines.tuning import tuning_traffic, with_visible_loss
from bandwise.problems.urllc.engine.building import layout_of
from bandwise.problems.urllc.scenario import UrllcScenario
from bandwise.problems.urllc.scoring import outcomes_of

_CANDIDATES, _ELITE = 32, 6
_PACKETS_A_ROUND = 30_000
# Shortest first and oldest first, holding nothing back; then two that hold long packets back.
_FIRST_GUESSES = np.array([[0, 0.5, 0, 5, 3, 0], [0, 0.5, 12, 5, 3, 0], [0, 0.5, 0, 3, 4, 0], [0, 0.5, 2, 3, 4, 0]])
_FIRST_SPREAD = np.array([0.7, 0.7, 2, 2, 3, 1])


def _play(rule: int, scenario: UrllcScenario, model: Model, batch: Sequence[Episode]) -> list[Outcome]:
    layout = layout_of(scenario)
    world = layout.new_world(len(batch))
    terms = tuned_terms(model) if rule == rules.TUNED else rules.NO_TERMS
    rules.play_rule(world, layout.starts(batch), rule, terms, np.zeros(len(batch)))
    return outcomes_of(scenario, world, batch)


def tuned_terms(model: Model) -> Floats:
    """The tuned rule's weights, in the order of `rules.TUNED_TERMS`."""
    if set(rules.TUNED_TERMS) - set(model.settings):
        raise InputError("This model is not a tuned URLLC rule. Give a run folder that `bandwise run urllc` wrote.")
    return np.array([model.settings[name] for name in rules.TUNED_TERMS], np.float64)


def _search(scenario: UrllcScenario, fitting: Fitting) -> Model:
    """Cross-entropy search (Rubinstein, 1999). A round's candidates all meet the same fresh traffic."""
    seed = fitting.seed
    tuning, count = tuning_traffic(with_visible_loss(scenario), _PACKETS_A_ROUND)
    layout, generator = layout_of(tuning), Episode(seed, "tune", 0).generator("search")

    def totals(starts: Records, candidates: Sequence[Floats]) -> list[float]:
        world, rewards, found = layout.new_world(1), np.zeros(count), []
        for terms in candidates:
            rules.play_rule(world, starts, rules.TUNED, terms, rewards)
            found.append(rewards.sum())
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
    return Model(settings=dict(zip(rules.TUNED_TERMS, mean.tolist(), strict=True)))


def _rule(rule: int, summary: str) -> Method[UrllcScenario]:
    return Method("rule", summary, functools.partial(_play, rule))


BASELINES = {
    "random": _rule(rules.RANDOM, "Any packet that fits, with equal chances."),
    "sff": _rule(rules.SFF, "Shortest first."),
    "greedy": _rule(rules.GREEDY, "Earliest deadline first, skipping what does not fit."),
    "least-slack": _rule(rules.LEAST_SLACK, "The packet that can wait least."),
    "tetris": _rule(rules.TETRIS, "The packet and band whose demand best matches the free room."),
    "tuned": Method(
        "rule",
        "A six-term score that may hold packets back, searched for each load.",
        functools.partial(_play, rules.TUNED),
        _search,
    ),
}
