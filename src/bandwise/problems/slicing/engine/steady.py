"""Many cells as a fluid: the PRBs that mean rates need, with no slot simulated."""

import numpy as np

from bandwise.core.arrays import Floats, Ints
from bandwise.problems.slicing.engine.building import Blueprint
from bandwise.problems.slicing.engine.dropping import Drop, stated_offsets_db
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.ran.coordination import inputs_of, moved_db, reattached
from bandwise.ran.interference import Attached, Heard
from bandwise.ran.link_adaptation import SINRS_DB

_ROUNDS = 10
_SUBBAND_GAIN = 1.3  # about what a PRB carries where sub-bands are chosen, over a wideband link


def mean_ue_bps(scenario: SlicingScenario, factors: Floats) -> Floats:
    """What a UE of each slice is offered, when its slice's mean is multiplied by `factors`."""
    mean_bps = [np.inf if each.full_buffer else each.load[1] / each.users for each in scenario.slices.values()]
    return np.asarray(np.minimum(np.multiply(mean_bps, np.maximum(factors, 1e-9) * scenario.traffic_scale), 1e15))


def needed_prbs(blueprint: Blueprint, slices: Ints, heard: Heard, ue_bps: Floats, hopeful: bool = False) -> Floats:
    """By UE. One that is out of coverage needs none or, if `hopeful`, as many as at the lowest MCS."""
    prbs = np.zeros(len(slices))
    for number, rates_bps in enumerate(blueprint.prb_rates_bps):
        own = slices == number
        covered = hopeful or heard.sinr_db[own] >= blueprint.slices["coverage_db"][number]
        usable_db = heard.usable_db(blueprint.slices["bler_target"][number])[own]
        prbs[own] = covered * ue_bps[number] / np.interp(usable_db, SINRS_DB, rates_bps)
    return prbs


def cell_needs(blueprint: Blueprint, slices: Ints, attached: Attached, loads: Floats, ue_bps: Floats) -> Floats:
    """The share of its PRBs that each cell needs in the downlink. Pushing a UE out of coverage saves none."""
    cell = blueprint.scenario.cell
    heard = attached.heard(loads, cell.neighbour_load, cell.noise_share, cell.bursty_neighbours)
    prbs = needed_prbs(blueprint, slices, heard, ue_bps, hopeful=True)
    gain = 1.0 if blueprint.gnb["exact_demands"][0] else _SUBBAND_GAIN
    return np.asarray(np.bincount(attached.cells, prbs, len(loads)) / (cell.total_prbs * gain))


def coordinated(
    blueprint: Blueprint, drop: Drop, weights: Floats, needs: Floats, levers_db: Floats
) -> tuple[Floats, Attached]:
    """One step of coordination: the new levers, and the UEs under them.

    A UE that has no time for a retransmission keeps its strongest cell. On a weaker one it would miss its target.
    """
    assert drop.links
    levers_db = moved_db(weights, inputs_of(drop.attached, needs, levers_db))
    movable = (blueprint.slices["most_transmissions"] > blueprint.slices["repetitions"])[drop.slices]
    return levers_db, reattached(
        drop.links, drop.attached.cells, movable, stated_offsets_db(blueprint.scenario), levers_db
    )


def settled(blueprint: Blueprint, drop: Drop, ue_bps: Floats, weights: Floats) -> tuple[Floats, Attached, Floats]:
    """Where coordination leads in some steps of steady traffic: the levers, the UEs, and each cell's need."""
    levers_db: Floats = np.zeros((len(drop.counts), 2))
    needs = cell_needs(blueprint, drop.slices, drop.attached, np.full(len(drop.counts), 0.5), ue_bps)
    for _ in range(_ROUNDS):
        levers_db, attached = coordinated(blueprint, drop, weights, needs, levers_db)
        drop = drop._replace(attached=attached)
        needs = cell_needs(blueprint, drop.slices, attached, np.minimum(needs, 1), ue_bps)
    return levers_db, attached, needs
