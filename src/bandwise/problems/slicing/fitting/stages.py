"""Each policy's fit, as a graph of stages. Policies share the stages that they have in common."""

import functools
import math
from collections.abc import Callable

import numpy as np

from bandwise.contract.method import Fitting, Model
from bandwise.core.arrays import Array, Floats, Ints
from bandwise.core.executor import Stage
from bandwise.core.settings import derived
from bandwise.core.workers import result_of, stage
from bandwise.problems.slicing.controllers import Make, demand_controller, tuned_controller
from bandwise.problems.slicing.fitting.demand import fit_network
from bandwise.problems.slicing.fitting.floors import found_floors, limits_for
from bandwise.problems.slicing.fitting.labels import labelled_scenario, labels_stage, needs_stage
from bandwise.problems.slicing.fitting.lending import adaptive_weight, best_minimums, tilt_of, tilted
from bandwise.problems.slicing.fitting.lines import Needs
from bandwise.problems.slicing.fitting.rules import best_line, best_walls, fit_tuned_plus, named_split
from bandwise.problems.slicing.fitting.stamp import stamp
from bandwise.problems.slicing.playing import kept_floors
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.problems.slicing.slot.policy import as_model
from bandwise.problems.slicing.slot.radios import as_gnb, as_subband_gnb, require_nr
from bandwise.problems.slicing.slot.training import train_scorer, tune_formula

_GNB_EFFORTS = (0.6, 0.3)  # on a wideband link, and with sub-bands
_LOADS_APART = 16.0


def static(scenario: SlicingScenario, fitting: Fitting) -> Stage[Model]:
    """The split named after the colon, or else the best one."""
    named = fitting.argument
    split = stage(named_split, scenario, named) if named else _split(_as_fitted(scenario), fitting.seed)
    return stage(_with, scenario, stage(Model), "split", split)


def gnb(scenario: SlicingScenario, fitting: Fitting, by_subband: bool) -> Stage[Model]:
    """The best fixed split under proportional fair."""
    require_nr(scenario)
    cell, seed = _as_fitted(scenario), fitting.seed
    if not (cell.lends and cell.objective == "sla"):
        return stage(_with, scenario, stage(Model), "split", _walls(as_gnb(cell), seed))
    labelled = labelled_scenario(cell)
    own, walls = (as_subband_gnb if by_subband else as_gnb)(labelled), _walls(labelled, seed)
    tilt = stage(
        tilt_of, stage(best_minimums, own, walls, _floors(labelled, seed), seed, _GNB_EFFORTS[by_subband]), walls
    )
    split = stage(tilted, cell, _walls(cell, seed), tilt, _floors(cell, seed))
    return stage(_with, scenario, stage(Model), "split", split)


def slot_policy(scenario: SlicingScenario, fitting: Fitting, learns: bool) -> Stage[Model]:
    """The tuned formula or, if it `learns`, the network that starts from it.

    Training finds its own load, so nearby widths and loads share their weights.
    """
    require_nr(scenario)
    anchor = _LOADS_APART ** round(math.log(scenario.traffic_scale, _LOADS_APART))
    home = labelled_scenario(scenario).model_copy(update={"traffic_scale": anchor})
    shares = _kept_shares(home, fitting.seed)
    fitted = stage(tune_formula, home, shares, fitting.seed)
    if learns:
        fitted = stage(train_scorer, home, shares, fitted, fitting)
    return stage(as_model, scenario, fitted, _kept_shares(_as_fitted(scenario), fitting.seed))


@derived
def found_shares(scenario: SlicingScenario) -> Ints:
    """What a slot policy keeps for each slice, on a scenario that it was not fitted on."""
    return result_of(_kept_shares(_as_fitted(scenario), 0))


def _kept_shares(cell: SlicingScenario, seed: int) -> Stage[Ints]:
    return stage(kept_floors, cell, _floors(cell, seed)) if cell.lends else _walls(cell, seed)


def guaranteed(scenario: SlicingScenario, fitting: Fitting) -> Stage[Model]:
    """It has only the floors."""
    return stage(_with, scenario, stage(Model), "floors", _floors(_as_fitted(scenario), fitting.seed))


def proportional(scenario: SlicingScenario, fitting: Fitting) -> Stage[Model]:
    """It has only its limits."""
    known = needs_stage(scenario, fitting.seed, brief=True)
    return stage(_limited, scenario, stage(Model), known, _floors(_as_fitted(scenario), fitting.seed))


def tuned(scenario: SlicingScenario, fitting: Fitting) -> Stage[Model]:
    """Shares follow a + w x the last step's need."""
    seed = fitting.seed
    return _adaptive(
        scenario, seed, lambda cell: stage(_with, cell, stage(Model), "line", _line(cell, seed)), tuned_controller
    )


def tuned_plus(scenario: SlicingScenario, fitting: Fitting) -> Stage[Model]:
    """The same rule, on a least-squares forecast from every signal that `demand-model` sees."""
    seed, known = fitting.seed, needs_stage(scenario, fitting.seed)
    return _adaptive(
        scenario, seed, lambda cell: stage(fit_tuned_plus, cell, known, _line(cell, seed), seed), tuned_controller
    )


def demand_model(scenario: SlicingScenario, fitting: Fitting, foresight: bool = False) -> Stage[Model]:
    """The network, and `tuned` for its guard. With `foresight`, it is also told how the mean load will change."""
    seed = fitting.seed
    network = stage(fit_network, labelled_scenario(scenario), labels_stage(scenario, seed), fitting, foresight)
    make = None if foresight else demand_controller
    return _adaptive(scenario, seed, lambda cell: stage(_with, cell, network, "line", _line(cell, seed)), make)


def _as_fitted(scenario: SlicingScenario) -> SlicingScenario:
    """Without the settings that no fit depends on. It is `labelled_scenario` if the labels are of this width."""
    labelled, prbs = labelled_scenario(scenario), scenario.cell.total_prbs
    if labelled.cell.total_prbs == prbs:
        return labelled
    training = labelled.training.model_copy(update={"label_blocks": labelled.cell.total_prbs})
    return labelled.model_copy(update={"cell": scenario.cell, "training": training})


def _known(cell: SlicingScenario, seed: int) -> Stage[Needs] | None:
    return needs_stage(cell, seed) if cell.objective == "sla" else None


def _floors(cell: SlicingScenario, seed: int) -> Stage[Ints]:
    """They are the same for every policy, and whatever else is fitted."""
    all_stated = all(each.has_floor or not each.judged for each in cell.slices.values())
    return stage(found_floors, cell, None if all_stated else needs_stage(cell, seed, brief=True))


def _walls(cell: SlicingScenario, seed: int) -> Stage[Ints]:
    return stage(best_walls, cell, _known(cell, seed), seed)


def _line(cell: SlicingScenario, seed: int) -> Stage[Floats]:
    return stage(best_line, cell, _known(cell, seed), _walls(cell, seed), seed)


def _minimums(cell: SlicingScenario, seed: int) -> Stage[tuple[Ints, Floats]]:
    """Trials cost much, so nearby widths share those of the width at which they were labelled."""
    labelled = labelled_scenario(cell)
    return stage(best_minimums, labelled, _walls(labelled, seed), _floors(labelled, seed), seed)


def _tilt(cell: SlicingScenario, seed: int) -> Stage[Floats]:
    return stage(tilt_of, _minimums(cell, seed), _walls(labelled_scenario(cell), seed))


def _split(cell: SlicingScenario, seed: int) -> Stage[Ints]:
    if not (cell.lends and cell.objective == "sla"):
        return _walls(cell, seed)
    return stage(tilted, cell, _walls(cell, seed), _tilt(cell, seed), _floors(cell, seed))


def _adaptive(
    scenario: SlicingScenario, seed: int, model_for: Callable[[SlicingScenario], Stage[Model]], make: Make | None
) -> Stage[Model]:
    """A model with its limits. Where slices lend, `make` lets it be tried against the best fixed minimums."""
    cell, labelled = _as_fitted(scenario), labelled_scenario(scenario)

    def limited(own: SlicingScenario) -> Stage[Model]:
        return stage(_limited, own, model_for(own), needs_stage(own, seed), _floors(own, seed))

    def mixed(model: Stage[Model], own: SlicingScenario) -> Stage[Model]:
        return stage(_with, own, stage(_with, own, model, "tilt", _tilt(own, seed)), "fixed", _split(own, seed))

    if cell.objective != "sla":
        return model_for(cell)
    if not (make and cell.lends):
        return limited(cell)
    weight = result_of(stage(_weight, labelled, mixed(limited(labelled), labelled), make, _minimums(cell, seed), seed))
    # A model that has no weight need not be fitted again at each width.
    return stage(_with, cell, mixed(limited(cell if weight else labelled), cell), "weight", weight)


def _with(scenario: SlicingScenario, model: Model, name: str, value: Array | float) -> Model:
    return Model({**model.arrays, name: np.asarray(value)}, stamp(scenario), model.curve)


def _limited(scenario: SlicingScenario, model: Model, known: Needs, floors: Ints) -> Model:
    return Model({**model.arrays, **limits_for(known, floors)}, stamp(scenario), model.curve)


def _weight(scenario: SlicingScenario, model: Model, make: Make, minimums: tuple[Ints, Floats], seed: int) -> float:
    return adaptive_weight(scenario, functools.partial(make, scenario, model.arrays), model.arrays, minimums[1], seed)
