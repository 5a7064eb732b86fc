"""The floors that a scenario states: a share of the cell, or the PRBs that carry a guaranteed rate."""

import math
from typing import TYPE_CHECKING

import numpy as np

from bandwise.core.episodes import Episode
from bandwise.problems.slicing.engine.dropping import sample_locations
from bandwise.problems.slicing.link_budget import logged_sinr_db, prb_rate_bps, reception_of, shannon_prb_rate_bps
from bandwise.problems.slicing.radios import PaperCell

if TYPE_CHECKING:
    from bandwise.problems.slicing.scenario import Slice, SlicingScenario

_DROPS, _MOST_UES = 400, 25
_SURE = 0.95


def prbs_for_rate(scenario: SlicingScenario, each: Slice, rate_bps: float) -> int:
    """The PRBs a slot that carry a rate, shared equally by the UEs in coverage, in 95 of 100 drops of those UEs.

    Simulated neighbours may come to any load, so they are taken to be full.
    """
    cell, shape = scenario.cell.in_direction(each.uplink), (_DROPS, min(each.users, _MOST_UES))
    generator = Episode(0, "train", 0).generator("guaranteed rate")
    if log := each.channel:
        sinr_db = generator.choice(logged_sinr_db(log, log.loops().training), shape)
    else:
        sinr_db = (
            sample_locations(scenario, math.prod(shape), 1.0, each.uplink)
            .usable_db(scenario.bler_target(each))
            .reshape(shape)
        )
    if isinstance(cell, PaperCell):
        prb_bps = shannon_prb_rate_bps(cell, sinr_db)
    else:
        prb_bps = prb_rate_bps(cell, reception_of(cell, log, each.packet_bits), scenario.timing(each), sinr_db)
    prbs = rate_bps * (1 / prb_bps).sum(axis=1) / np.maximum(np.isfinite(prb_bps).sum(axis=1), 1)
    return max(math.ceil(np.quantile(prbs, _SURE)), 1)
