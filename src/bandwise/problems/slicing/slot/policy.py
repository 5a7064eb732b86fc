"""`tuned-scheduler` and `slot-scorer` as data, and the cells that run them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bandwise.contract.method import Model
from bandwise.core.arrays import Array, Floats, Ints
from bandwise.core.errors import InputError
from bandwise.core.residual import Residual, weight_count
from bandwise.problems.slicing.controllers import within_limits
from bandwise.problems.slicing.engine.building import Blueprint
from bandwise.problems.slicing.playing import kept_floors, scheduled_by, under
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.problems.slicing.slot.radios import with_subbands
from bandwise.ran import coordination, scorer
from bandwise.ran.coordination import Coordination
from bandwise.ran.hook import Compiled
from bandwise.ran.state import GUARANTEED, THIRDS


class SlotPolicy(NamedTuple):
    """Nothing in it depends on the number of UEs, slices or cells."""

    scheduler: Floats
    """The weights of `ran.scorer`."""
    between: Floats = np.zeros(weight_count(len(coordination.INPUTS)), np.float32)
    """Those of `ran.coordination`."""
    handicap: int = 0

    @staticmethod
    def of(model: Model) -> SlotPolicy:
        """The one that `as_model` stored. Its sizes are checked here, as compiled code will not."""
        found = SlotPolicy(model.arrays["scheduler"], model.arrays["between"], int(model.arrays["handicap"]))
        for weights, inputs in ((found.scheduler, scorer.INPUTS), (found.between, coordination.INPUTS)):
            if weights.shape != (weight_count(len(inputs)),) or not np.isfinite(weights).all():
                raise InputError(
                    "The stored weights of a scheduler are damaged. Restore its run folder, or train again."
                )
        return found

    @property
    def has_units(self) -> bool:
        """Whether it is more than a formula."""
        return any(Residual.of(each).hidden.any() for each in (self.scheduler, self.between))

    def blueprint(self, scenario: SlicingScenario) -> Blueprint:
        """A scenario under this policy."""
        resolved, function = (
            with_subbands(scenario),
            scorer.network if Residual.of(self.scheduler).hidden.any() else scorer.formula,
        )
        blueprint = under(GUARANTEED, scheduled_by(Compiled.of(function), resolved))
        seen, slices = blueprint.seen.copy(), blueprint.slices.copy()
        seen["weights"][0, : len(self.scheduler)] = self.scheduler
        found = [not each.has_floor and each.has_deadline for each in scenario.slices.values()]
        slices["patient"] = (slices["priority_class"] == 0) & found
        handicap = self.handicap * (
            getattr(resolved.cell, "subband_count", 1) >= THIRDS and bool(blueprint.gnb["subband_cqi"][0])
        )
        between = (
            Coordination(self.between, handicap) if coordinates(scenario) and (handicap or self.between.any()) else None
        )
        return blueprint._replace(seen=seen, slices=slices, coordination=between)


class Fitted(NamedTuple):
    """What training found."""

    policy: SlotPolicy
    load: float
    """The multiple of the scenario's traffic at which it ended."""
    curve: Mapping[str, Array]


def coordinates(scenario: SlicingScenario) -> bool:
    """Whether there are levers between cells. They act on the downlink, and cannot change a measured channel."""
    return scenario.cell_count > 1 and not any(each.uplink or each.channel for each in scenario.slices.values())


def as_model(scenario: SlicingScenario, fitted: Fitted, shares: Ints) -> Model:
    """With the floors, or the walls, that it keeps on this scenario."""
    arrays = {name: np.asarray(each) for name, each in fitted.policy._asdict().items()}
    return Model(arrays | {"prbs": scenario.share_prbs[shares]}, {"cell": _outline(scenario)}, fitted.curve)


def stored_shares(scenario: SlicingScenario, model: Model) -> Ints | None:
    """A model's floors or walls, if they were found for a cell like this one."""
    if model.settings["cell"] != _outline(scenario):
        return None
    prbs = model.arrays["prbs"]
    return (
        kept_floors(scenario, prbs)
        if scenario.lends
        else within_limits(scenario.share_prbs.searchsorted(prbs), scenario)
    )


def _outline(scenario: SlicingScenario) -> list[object]:
    return [scenario.cell.total_prbs, scenario.lends, *([name, each.users] for name, each in scenario.slices.items())]
