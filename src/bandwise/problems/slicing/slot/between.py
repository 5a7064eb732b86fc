"""Fitting the levers between cells. Their weights are searched on the fluid, where a trial takes milliseconds."""

import numpy as np

from bandwise.core.arrays import Floats
from bandwise.core.checkpoints import Checkpoint
from bandwise.core.episodes import Episode
from bandwise.core.residual import formula_weights
from bandwise.learn.evolution import Evolution, Slope
from bandwise.problems.slicing.engine.building import Blueprint
from bandwise.problems.slicing.engine.dropping import drop_ues
from bandwise.problems.slicing.engine.offering import load_scales
from bandwise.problems.slicing.engine.steady import mean_ue_bps, settled
from bandwise.ran.coordination import INPUTS

START = formula_weights(INPUTS, {"need": -3, "heard": 3, "offset": -2}, {"need": 1, "harmed": -1, "power": -2})
"""A busy cell sheds UEs to idler neighbours, and an idle one lowers its power for busier ones."""
SPREAD = formula_weights(INPUTS, *[dict.fromkeys(INPUTS, 0.4)] * 2)
_PAIRS = 8
_BUSIEST_NEED, _POWER = 1.0, 4
_EPISODES_APART = 10**6


def evolve_between(blueprint: Blueprint, start: Floats, spread: Floats, seed: int, load: float, steps: float) -> Floats:
    """Weights under which the busiest cells need the least. It takes about as long as `steps` steps of one cell."""
    evolution, cells = Evolution(start, spread), blueprint.scenario.cell_count
    rounds = max(round(steps / (cells + 4)), 1)
    checkpoint = Checkpoint(blueprint.scenario, start, spread, seed, load, steps)
    for number in range(checkpoint.resumed(0, evolution)[0], rounds):
        checkpoint.keep(number, evolution)
        evolution.step(
            _slopes(blueprint, evolution, Episode(seed, "train", _EPISODES_APART + number), load), number / rounds
        )
    return evolution.result()


def _slopes(blueprint: Blueprint, evolution: Evolution, episode: Episode, load: float) -> list[Slope]:
    scenario, generator = blueprint.scenario, episode.generator("between")
    drop, window = drop_ues(scenario, episode, movable=True), blueprint.offer.timetable.window(episode, 1, True)
    ue_bps = mean_ue_bps(scenario, load * load_scales(scenario, window, 1)[0])
    # Every hour is raised to about where its busiest cells fail.
    needs = settled(blueprint, drop, ue_bps, evolution.weights)[2]
    ue_bps = ue_bps * (_BUSIEST_NEED / (np.quantile(needs, 0.9) + 1e-3)) ** 0.7

    def cost(weights: Floats) -> float:
        return float(np.log(np.linalg.norm(settled(blueprint, drop, ue_bps, weights)[2], _POWER) + 1e-9))

    return [evolution.slope(cost, generator) for _ in range(_PAIRS)]
