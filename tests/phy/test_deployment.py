"""Antennas, buildings, the wrapped grid, and users' own sites and gains."""

from pathlib import Path

import numpy as np
import pytest

import bandwise
from bandwise import InputError
from bandwise.phy.antennas import Antenna
from bandwise.phy.buildings import Buildings, wall_loss_db
from bandwise.phy.deployment import Deployment
from bandwise.phy.geometry import Torus, as_points, hexagonal_sites, wrap_shifts
from bandwise.phy.pathloss import PathLoss, to_db
from bandwise.ran.interference import attach

SLICE = '[slices.all]\nusers = 6\ntraffic.model = "full-buffer"\n'


def gain_db(antenna, zenith_deg, azimuth_deg):
    return to_db(antenna.gains(np.array(zenith_deg, float), np.array(azimuth_deg, float)))


def test_an_element_and_a_column_have_the_gains_of_the_standard():
    element, column = Antenna(True, 1, 0.5, 90, False), Antenna(True, 10, 0.5, 102, False)
    assert gain_db(element, [90, 90, 122.5, 90], [0, 32.5, 0, 180]).ravel() == pytest.approx([8, 5, 5, -22])
    assert gain_db(column, 102, 0) == pytest.approx(18 - 12 * (12 / 65) ** 2, abs=1e-3)
    assert gain_db(column, np.degrees(np.arccos(np.cos(np.radians(102)) - 0.2 + 1e-6)), 0) < -40  # its first null


def test_each_beam_has_the_whole_panels_gain_where_it_points():
    zeniths, azimuths = np.repeat([112.5, 157.5], 6), np.tile(np.arange(-56.25, 60, 22.5), 2)
    gains_db = gain_db(Antenna(False, 4, 0.8, 112.5, True), zeniths, azimuths)
    assert np.diag(gains_db) == pytest.approx(10 * np.log10(32), abs=0.01)


def test_walls_floors_and_cars_are_as_the_standard_says():
    # At 6 GHz, glass is 3.2 dB, coated glass 24.8 and concrete 29.
    assert wall_loss_db(6e9) == pytest.approx([13.40, 30.69], abs=0.01)
    drawn = Buildings(0.8, 0.5, True, True, 25).draw(200_000, 6e9, np.random.default_rng(0))
    indoors = drawn.depth_m > 0
    assert indoors.mean() == pytest.approx(0.8, abs=0.005)
    assert drawn.height_m[indoors].mean() == pytest.approx(1.5 + 3 * 2.5, abs=0.05)
    assert drawn.loss_db[indoors].mean() == pytest.approx((13.40 + 30.69) / 2 + 0.5 * 25 / 3, abs=0.1)
    assert [drawn.loss_db[~indoors].mean(), drawn.loss_db[~indoors].std()] == pytest.approx([9, 5], abs=0.1)


def test_rural_path_loss_is_the_standards_worked_by_hand():
    law, at = PathLoss("rural-macro", 3.5e9, 35.0), np.array(1000.0)
    assert law.breakpoint_m == pytest.approx(3848.5, abs=0.1)
    assert law.los_db(at) == pytest.approx(103.328 + 1.434 - 0.701 + 1.399, abs=0.01)
    assert law.nlos_db(at) == pytest.approx(161.04 - 9.237 + 5.242 - 37.512 + 0.009 + 10.881 + 0.001, abs=0.01)
    assert law.los_probability(at) == pytest.approx(np.exp(-0.99))


@pytest.mark.parametrize("rings", [1, 2, 3])
def test_whole_rings_wrap_as_usual_and_any_count_wraps_somehow(rings):
    sites = as_points(hexagonal_sites(rings, 1.0))
    torus, shifts = Torus(len(sites)), as_points(wrap_shifts(rings, 1.0))
    assert sorted(torus.site_at(sites)) == list(range(len(sites)))
    assert not torus.site_at(shifts).any() or not torus.site_at(shifts.conj()).any()
    odd = Torus(60 * rings + 10)
    assert odd.site_at(odd.points).tolist() == list(range(60 * rings + 10))
    assert len(set(odd.site_at(sites))) == len(sites)


def test_a_sectors_ues_lie_before_it_and_it_points_at_a_neighbouring_site():
    layout, cells = Deployment().layout(3.5e9, 57), np.arange(57).repeat(300)
    links = layout.served_by(cells, np.random.default_rng(0))
    assert (links.strongest() == cells).all()
    toward = links.points_m - layout.points_m[cells]
    mean_deg = np.angle((toward / abs(toward)).reshape(19, 3, -1).mean(axis=(0, 2)), deg=True)
    assert mean_deg == pytest.approx([0, 120, -120], abs=3)
    assert layout.points_m[3] == pytest.approx(200)


def test_moving_the_grid_under_a_ue_gives_it_the_neighbours_that_its_place_has():
    """The plain way drops UEs everywhere, and keeps those that happen to hear this cell best."""
    layout, generator = Deployment().layout(3.5e9, 57), np.random.default_rng(0)
    everywhere = layout.at(layout.points_m[13] + generator.uniform(-300, 300, (40_000, 2)) @ [1, 1j], generator)
    heard = []
    for links in (everywhere.take(everywhere.strongest() == 13), layout.served_by(np.full(4000, 13), generator)):
        attached = attach(links, np.zeros(57))
        shares = attached.gains / attached.gains.sum(axis=1, keepdims=True)
        heard.append(np.bincount(attached.neighbours.ravel(), shares.ravel(), 57) / len(shares))
    assert heard[1] == pytest.approx(heard[0], abs=0.025)
    assert heard[0].max() > 0.1


def sinrs_db(cell, top=""):
    Path("own.toml").write_text(f'step = "5 ms"\n{top}\n[cell]\nneighbour_load = 1\n{cell}\n{SLICE}')
    found = bandwise.compare("own.toml", "round-robin", episodes=300, steps=1)
    return [found["round-robin"].means[f"sinr_p{each}_db"] for each in (5, 50, 95)], found


def test_a_list_of_the_grids_sites_with_azimuths_gives_the_grids_sinr(clean_slate):
    rows = [f"{x:.1f};{y:.1f};{azimuth}" for x, y in hexagonal_sites(3, 200.0) for azimuth in (90, 330, 210, 90)]
    Path("sites.csv").write_text("Site list\nX;Y;Azimuth\n" + "\n".join(rows))
    sites = 'sites = { file = "sites.csv", east = "x", north = "y", azimuth = "azimuth" }'
    (grid, _), (own, found) = sinrs_db("", "cells = 3"), sinrs_db(sites, "cells = 3")
    assert own == pytest.approx(grid, abs=0.8)
    ues = bandwise.tables(found, "round-robin", 0)["ues"]
    assert ues.filter(cell=1)["east_m"].median() > 0 > ues.filter(cell=3)["north_m"].median()
    assert (
        bandwise.load_scenario("slicing", {"cell": bandwise.load_scenario("own.toml").as_table()["cell"]}).cell_count
        == 111
    )


GAINS = {
    'ue = "place"': "place,north gate,dock,far\np,-70,-80,\nq,-90,-70,-90",
    'ue = "place", cell = "pci", value = "path loss"': (
        "place;pci;path loss\np;7;70,0\np;3;80,0\n\nq;3;70,0\nq;9;90,0\nq;7;90,0"
    ),
}


@pytest.mark.parametrize("keys", GAINS)
def test_a_table_of_gains_in_either_form_gives_the_sinr_worked_by_hand(clean_slate, keys):
    Path("gains.csv").write_text(GAINS[keys])
    found, _ = sinrs_db(f'gains = {{ file = "gains.csv", {keys} }}')
    assert found[::2] == pytest.approx([10, 20 - 3.01], abs=0.06)


@pytest.mark.parametrize(
    ("text", "keys", "words"),
    [
        ("id,a,b\n1,-70,-80\n2,-90,-70", "", 'line 2: 1 in "id" is no gain'),
        ("u,c,g\n1,a,-70\n1,a,-80", 'ue = "u", cell = "c", value = "g",', "line 3: this UE and cell have a row"),
        ("a,b\n1e-7,1e-9\n1e-8,1e-10", "", "Give dB"),
        ("a,b\n", "", "gains.csv"),
    ],
)
def test_a_bad_table_of_gains_is_named(clean_slate, text, keys, words):
    Path("gains.csv").write_text(text)
    with pytest.raises(InputError, match=words):
        sinrs_db(f'gains = {{ {keys} file = "gains.csv" }}')


@pytest.mark.parametrize(
    ("environment", "mast_m", "spacing_m", "power_dbm"),
    [("urban-macro", 25, 500, 49), ("urban-micro", 10, 200, 44), ("rural-macro", 35, 1732, 49)],
)
def test_an_environment_brings_its_own_sites_also_to_a_loaded_scenario(environment, mast_m, spacing_m, power_dbm):
    usual = bandwise.load_scenario(bandwise.load_scenario("slicing"), {"cell.environment": environment}).cell.usual
    assert (usual.mast_height_m, usual.site_distance_m, usual.power_dbm) == (mast_m, spacing_m, power_dbm)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"cell.tilt": "6 deg"}, "from the zenith"),
        ({"cell.sectors": 1, "cell.beams": True}, "sectors = 3"),
        ({"cell.subcarrier_spacing": "120 kHz", "cell.bandwidth": "100 MHz"}, "in FR1, which has no"),
        ({"cell.carrier": "28 GHz"}, "60 or 120 kHz"),
        ({"cell.carrier": "28 GHz", "cell.subcarrier_spacing": "60 kHz"}, "50, 100, 200 MHz"),
        ({"cell.sites": [[0, 0], [300, 0]], "cells": 7}, "only 6"),
        ({"hot_spots.a.share": 0.1}, "Set cells"),
        ({"cells": 3, "attachment_offsets.4": "3 dB"}, "no cell 4"),
        ({"cells": 3000, "slices.embb.users": 500}, "over the limit"),
    ],
)
def test_a_network_that_cannot_be_is_refused(keys, words):
    with pytest.raises(InputError, match=words):
        bandwise.load_scenario("slicing", keys)


def test_a_campus_may_list_each_sector_in_a_row(tmp_path):
    rows = [f"{east},0,{azimuth}" for east in (0, 80) for azimuth in (0, 120, 240)]
    (file := tmp_path / "sites.csv").write_text("\n".join(["x,y,azimuth", *rows]))
    deployment = Deployment(sites={"file": file, "east": "x", "north": "y", "azimuth": "azimuth"})
    assert (deployment.own_cells, len(deployment.sites.read().points_m)) == (6, 2)


def test_a_factory_has_one_sector_whether_a_name_or_a_loaded_scenario_is_overridden():
    hall = {"cell.environment": "factory-dense-high"}
    sources = "slicing", bandwise.load_scenario("slicing")
    assert [bandwise.load_scenario(each, hall).cell.sector_count for each in sources] == [1, 1]
