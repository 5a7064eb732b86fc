import numpy as np
import pytest

from bandwise.core.errors import InputError
from bandwise.phy.geometry import (
    drop_ues,
    ground_distances,
    hexagonal_site_count,
    hexagonal_sites,
    points_in_hexagon,
    wrap_shifts,
)


@pytest.mark.parametrize(("rings", "count"), [(1, 7), (2, 19), (4, 61)])
def test_with_wrap_around_every_site_has_the_surroundings_of_the_centre(rings, count):
    sites = hexagonal_sites(rings, 200)
    assert len(sites) == hexagonal_site_count(rings) == count
    wrapped = np.sort(ground_distances(sites, sites, wrap_shifts(rings, 200)), axis=1)
    assert wrapped[:, 1:7] == pytest.approx(200)
    assert wrapped == pytest.approx(np.tile(np.sort(np.hypot(*sites.T)), (count, 1)))


def test_points_fill_their_own_hexagon_evenly():
    points = points_in_hexagon(100_000, 200, 0, np.random.default_rng(0))
    assert (ground_distances(points, hexagonal_sites(1, 200)).argmin(axis=1) == 0).all()
    assert (np.hypot(*points.T) < 100).mean() == pytest.approx(np.pi / (2 * np.sqrt(3)), abs=0.003)
    assert points.mean(axis=0) == pytest.approx([0, 0], abs=0.5)


def test_points_keep_their_least_distance():
    assert 35 <= np.hypot(*points_in_hexagon(10_000, 200, 35, np.random.default_rng(0)).T).min() < 35.2


def test_a_least_distance_that_leaves_no_room_is_refused():
    with pytest.raises(InputError, match="Increase the spacing"):
        points_in_hexagon(1, 10, 35, np.random.default_rng(0))


def test_dropped_users_hear_their_own_site_best_despite_shadowing():
    sites, homes, generator = hexagonal_sites(1, 200), np.repeat(np.arange(7), 50), np.random.default_rng(0)

    def gains_db(positions):
        return generator.normal(-22 * np.log10(ground_distances(positions, sites)), 8)

    users = drop_ues(sites, homes, 200, 10, gains_db, generator)
    assert (users.gains.argmax(axis=1) == homes).all()
    assert (ground_distances(users.positions_m, sites).argmin(axis=1) == homes).all()


def test_a_site_that_is_never_the_strongest_is_named():
    with pytest.raises(InputError, match="Site 2"):
        drop_ues(np.zeros((2, 2)), np.array([1]), 200, 10, lambda at: np.array([[1, 0]]), np.random.default_rng(0))
