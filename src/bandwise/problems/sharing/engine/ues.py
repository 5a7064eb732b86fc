"""Where UEs stand or walk, and their gains to each site."""

import numpy as np

from bandwise.core.arrays import Floats, Ints, Records
from bandwise.core.episodes import Episode
from bandwise.phy.geometry import drop_ues, ground_distances
from bandwise.phy.layouts import Layout
from bandwise.phy.pathloss import PathLoss, from_db, noise_dbm
from bandwise.phy.sites import LEAST_UE_DISTANCE_M
from bandwise.problems.sharing.engine.state import UE
from bandwise.problems.sharing.scenario import SharingScenario

_POWER_BANDWIDTH_HZ = 9e6  # what 10 MHz leaves after guards


def median_snr(scenario: SharingScenario, ground_m: Floats) -> Floats:
    radio = scenario.radio
    law = PathLoss("urban-macro", radio.carrier_hz, scenario.layout.site_height_m)
    loss_db = law.los_db if radio.propagation == "line-of-sight" else law.nlos_db
    budget_db = radio.power_dbm + radio.antenna_gain_db - noise_dbm(_POWER_BANDWIDTH_HZ, radio.noise_figure_db)
    return from_db(budget_db - loss_db(np.maximum(ground_m, LEAST_UE_DISTANCE_M)))


def cell_widths_m(scenario: SharingScenario, sites_m: Floats) -> Floats:
    """The width of the hexagon in which each site's UEs stand: the distance to the nearest other site."""
    if (scenario.layout.sites is None and scenario.deployment is None) or len(sites_m) == 1:
        return np.full(len(sites_m), scenario.layout.spacing_m)
    return np.sort(ground_distances(sites_m, sites_m), axis=1)[:, 1]


def draw_ues(
    scenario: SharingScenario, episode: Episode, sites_m: Floats, shifts_m: Floats
) -> tuple[Records, Floats, Floats]:
    """UEs, operator by operator and cell by cell, with their gains and, if they move, their shadowing."""
    generator, widths_m = episode.generator("users"), cell_widths_m(scenario, sites_m)
    homes: Ints = np.concatenate([np.arange(len(sites_m)).repeat(op.users) for op in scenario.operators.values()])
    if scenario.deployment:
        return _deployed(scenario, scenario.deployed(), homes, generator)

    def median_at(positions_m: Floats) -> Floats:
        return median_snr(scenario, ground_distances(positions_m, sites_m, shifts_m))

    def gains_at(positions_m: Floats) -> Floats:
        shadowing_db = generator.normal(0, scenario.radio.shadowing_db, (len(positions_m), len(sites_m)))
        return median_at(positions_m) * from_db(shadowing_db)

    positions_m, gains = drop_ues(sites_m, homes, widths_m, LEAST_UE_DISTANCE_M, gains_at, generator)
    ues = np.zeros(len(homes), UE)
    ues["cell"] = homes
    if not scenario.layout.moving:
        return ues, gains.astype(np.float32), np.zeros((0, 0), np.float32)
    angles = generator.uniform(0, 2 * np.pi, len(homes))
    headings = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    behind_m, ahead_m = (_reach_m(positions_m, way, sites_m, widths_m / np.sqrt(3)) for way in (-headings, headings))
    ues["from_east_m"], ues["from_north_m"] = (positions_m - behind_m[:, None] * headings).T
    ues["heading_east"], ues["heading_north"] = headings.T
    ues["length_m"], ues["first_along_m"] = behind_m + ahead_m, behind_m
    return ues, gains.astype(np.float32), (gains / median_at(positions_m)).astype(np.float32)


def _deployed(
    scenario: SharingScenario, layout: Layout, homes: Ints, generator: np.random.Generator
) -> tuple[Records, Floats, Floats]:
    """On a small wrapped grid a UE hears several copies of a cell, and their gains add up."""
    radio, links, rows = scenario.radio, layout.served_by(homes, generator), np.arange(len(homes))
    gains = np.zeros((len(homes), len(layout.points_m)), np.float32)
    np.add.at(gains, (rows[:, None], links.cells), links.interfering)
    gains[rows, homes] = links.serving.max(axis=1)
    ues = np.zeros(len(homes), UE)
    ues["cell"], budget_db = homes, radio.power_dbm - noise_dbm(_POWER_BANDWIDTH_HZ, radio.noise_figure_db)
    return ues, gains[:, : homes.max() + 1] * np.float32(from_db(budget_db)), np.zeros((0, 0), np.float32)


def coupling(homes: Ints, gains: Floats) -> Floats:
    """How loudly each cell's UEs hear each cell, against their own: [cell, cell]. Its own comes out highest."""
    sums = np.diag(np.full(gains.shape[1], np.inf))
    np.add.at(sums, homes, gains / gains[np.arange(len(homes)), homes, None])
    return sums


def _reach_m(positions_m: Floats, headings: Floats, sites_m: Floats, radii_m: Floats) -> Floats:
    """How far each UE can go straight on before leaving the discs that the sites cover."""
    to_sites_m = sites_m - positions_m[:, None]
    along_m = (to_sites_m * headings[:, None]).sum(axis=-1)
    half_chords_m2 = radii_m**2 - (to_sites_m**2).sum(axis=-1) + along_m**2
    half_chords_m = np.sqrt(np.maximum(half_chords_m2, 0))
    reach_m = np.zeros(len(positions_m))
    while True:
        entered = (half_chords_m2 > 0) & (along_m - half_chords_m <= reach_m[:, None])
        further_m = np.where(entered, along_m + half_chords_m, 0).max(axis=1, initial=0)
        if (further_m <= reach_m).all():
            return reach_m
        reach_m = further_m
