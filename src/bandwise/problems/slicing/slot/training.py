"""Fitting `tuned-scheduler`, and then `slot-scorer` from it. Both search by evolution, on training traffic alone."""

import math
from collections.abc import Sequence

import numpy as np

from bandwise.contract.method import Fitting
from bandwise.core.arrays import Floats, Ints
from bandwise.core.checkpoints import Checkpoint
from bandwise.core.episodes import Episode, episodes
from bandwise.core.progress import progress
from bandwise.core.residual import Residual, formula_weights, with_random_units
from bandwise.core.workers import in_threads
from bandwise.learn.evolution import Evolution, Slope
from bandwise.problems.slicing.engine.building import Blueprint
from bandwise.problems.slicing.scenario import MOST_PACKETS_PER_STEP, SlicingScenario
from bandwise.problems.slicing.slot import between
from bandwise.problems.slicing.slot.policy import Fitted, SlotPolicy, coordinates
from bandwise.problems.slicing.slot.trips import FAILING, probe
from bandwise.ran.coordination import POWER
from bandwise.ran.scorer import INPUTS

_START_BY_INPUT = {  # in the priority, and in the log odds of the BLER target
    "gain": (6.1, 0.3),
    "strength": (1.3, -0.7),
    "age": (4.5, -0.9),
    "last_chance": (4.3, 0.6),
    "effort": (-2.2, 1.0),
    "hopeless": (-5.9, 0.0),
    "backlog": (-0.4, 2.0),
    "usage": (3.6, -1.0),
    "share": (-23.0, -0.5),
    "spent": (3.3, 0.0),
    "fragile": (0.0, -4.0),
    "tight": (2.4, 2.6),
    "best_effort": (1.3, 0.2),
    "one": (0.0, -1.2),
}
START = formula_weights(INPUTS, *({name: each[output] for name, each in _START_BY_INPUT.items()} for output in (0, 1)))
"""Where one long search on the training traffic of `slicing`, `network` and `xr` together ended, rounded.

The weight of "fragile" is the best of 0, -4 and -8 on their tuning traffic.
"""
SPREAD = formula_weights(INPUTS, dict.fromkeys(INPUTS[:-1], 0.5), dict.fromkeys(INPUTS, 0.25))

# As shares of `training.steps`.
_FORMULA_STEPS, _SCORER_STEPS, _FLUID_STEPS, _TRIAL_STEPS = 0.3, 0.2, 0.06, 0.025
_PROBES, _PAIRS = 30, 6  # in a round; and on each cell at the edge
_AIMED_FAILURES = 0.12
_LOADS = 1 / 64, 64.0
_CLEAR = 2.0  # standard errors
_HANDICAP = 1


def tune_formula(scenario: SlicingScenario, shares: Ints, seed: int) -> Fitted:
    """The scheduler's weights, and then those between cells. A lever is kept if a trial shows that it helps."""
    steps = scenario.training.steps
    fitted = _evolve(scenario, shares, Evolution(START, SPREAD), seed, 1.0, _FORMULA_STEPS * steps)
    if not coordinates(scenario):
        return fitted
    policy, blueprint = fitted.policy, fitted.policy.blueprint(scenario)
    both = between.evolve_between(blueprint, between.START, between.SPREAD, seed, fitted.load, _FLUID_STEPS * steps)
    offsets = both.copy()
    Residual.of(offsets).direct[POWER] = 0
    options = [policy, policy._replace(between=offsets), policy._replace(between=both)]
    costs = _trial_costs(scenario, shares, options, seed, fitted.load).mean(axis=1)
    best = options[costs.argmin()]
    ordered = best._replace(handicap=_HANDICAP)
    helps = _trial_costs(scenario, shares, [ordered], seed, fitted.load).mean() < costs.min()
    return fitted._replace(policy=ordered if helps else best)


def train_scorer(scenario: SlicingScenario, shares: Ints, formula: Fitted, fitting: Fitting) -> Fitted:
    """Add hidden units to the formula. Each of the two networks is kept only if it does better on tuning traffic."""
    seed, steps, kept = fitting.training_seed, scenario.training.steps, formula.policy
    generator = Episode(seed, "train", 0).generator("hidden units")
    evolution = Evolution(with_random_units(kept.scheduler, generator), _for_units(SPREAD))
    fitted = _evolve(scenario, shares, evolution, seed, formula.load, _SCORER_STEPS * steps)
    kept = _better_of(
        scenario, shares, kept, kept._replace(scheduler=fitted.policy.scheduler), fitting.seed, formula.load
    )
    if coordinates(scenario):
        start = with_random_units(kept.between if kept.between.any() else between.START, generator)
        weights = between.evolve_between(
            kept.blueprint(scenario), start, _for_units(between.SPREAD), seed, formula.load, _FLUID_STEPS * steps
        )
        kept = _better_of(scenario, shares, kept, kept._replace(between=weights), fitting.seed, formula.load)
    return fitted._replace(policy=kept)


def _for_units(spread: Floats) -> Floats:
    """A hidden unit's own weights stay as they were drawn, since the search's noise grows with what it moves."""
    spread = spread.copy()
    layers = Residual.of(spread)
    layers.direct[:] /= 2
    layers.outputs[:] = layers.direct.max(axis=1, keepdims=True)
    return spread


def _evolve(
    scenario: SlicingScenario, shares: Ints, evolution: Evolution, seed: int, load: float, steps: float
) -> Fitted:
    """Search a scheduler's weights in about `steps` steps. The load follows, so that enough steps are at the edge."""
    probed = min(_PROBES, math.ceil(steps / 8))
    count, used, curve = max(probed // scenario.cell_count, 1), 0, list[tuple[int, float]]()
    most = min(_LOADS[1], max(MOST_PACKETS_PER_STEP / 20 / (scenario.packets_per_step * scenario.cell_count + 1), 1))
    pairs, most_cells = min(_PAIRS, math.ceil(probed / 5)), math.ceil(probed / count)
    checkpoint = Checkpoint(scenario, shares, evolution.weights, seed, load, steps)
    used, load, curve, _ = checkpoint.resumed(used, load, curve, evolution)
    with progress("Trying schedulers", math.ceil(steps)) as advance:
        advance(used)
        while used < steps:
            checkpoint.keep(used, load, curve, evolution)
            blueprint = SlotPolicy(evolution.weights).blueprint(scenario)

            def visit(
                episode: Episode, blueprint: Blueprint = blueprint, load: float = load
            ) -> tuple[Floats, list[Slope]]:
                costs, _, trips = probe(blueprint, shares, episode, load)
                generator = episode.generator("trials")
                return costs, [evolution.slope(each, generator) for each in trips[:most_cells] for _ in range(pairs)]

            found = in_threads(visit, episodes(seed, "train", count, len(curve) * count))
            slopes, costs = [each for _, own in found for each in own], np.concatenate([each for each, _ in found])
            evolution.step(slopes, used / steps)
            advance(min(spent := 2 * len(slopes) + len(costs), math.ceil(steps) - used))
            used += spent
            curve.append((used, load))
            failures = float(np.mean(costs > FAILING)) if scenario.has_sla else _AIMED_FAILURES
            pace = 0.5 + 3 / len(curve)
            load = float(np.clip(load * math.exp(pace * max(_AIMED_FAILURES - failures, -0.3)), _LOADS[0], most))
    done, loads = np.transpose(curve)
    return Fitted(
        SlotPolicy(evolution.result()), load, {"steps": done, "traffic_at_the_edge": loads * scenario.traffic_scale}
    )


def _trial_costs(
    scenario: SlicingScenario, shares: Ints, options: Sequence[SlotPolicy], seed: int, load: float
) -> Floats:
    """[option, tuning episode]. Each option plays from the start, and so meets its own OLLA offsets."""
    trial = episodes(seed, "tune", max(round(_TRIAL_STEPS * scenario.training.steps / scenario.cell_count), 2))
    blueprints = [each.blueprint(scenario) for each in options]
    costs = in_threads(lambda episode: [probe(each, shares, episode, load).verdict for each in blueprints], trial)
    return np.transpose(costs)


def _better_of(
    scenario: SlicingScenario, shares: Ints, old: SlotPolicy, new: SlotPolicy, seed: int, load: float
) -> SlotPolicy:
    """The new one only if it is clearly better."""
    (changes,) = np.diff(_trial_costs(scenario, shares, [old, new], seed, load), axis=0)
    return new if changes.mean() + _CLEAR * changes.std(ddof=1) / len(changes) ** 0.5 < 0 else old
