"""Shortest legal paths against a full visibility graph, and the arithmetic of paths."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import shapely
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from pyproj import Geod
from scipy.sparse.csgraph import dijkstra

from radiomap_ros import Grid, RadiomapError
from radiomap_ros.sim.drone import flight_time_s
from radiomap_ros.site.airspace import Airspace, shrunk
from radiomap_ros.site.datum import Datum
from radiomap_ros.site.fence import Outline, Role
from radiomap_ros.site.polyline import length_m, locate, stretch, turns_rad
from radiomap_ros.vehicle.fence_reader import _Download
from radiomap_ros.vehicle.geofence import Geofence


@pytest.mark.parametrize("seed", range(8))
def test_paths_are_legal_and_shortest(seed):
    rng, grid = np.random.default_rng(seed), Grid((9, 12), (7.0, 5.0))
    blocked = rng.random(grid.shape) < 0.2
    blocked[:2, :2] = False
    airspace = Airspace.of_free_cells(grid, blocked).part_at((1, 1))
    ends = rng.uniform(0, (84, 45), (16, 2))
    ends = ends[airspace.contains(ends)]
    points = np.vstack([ends, shapely.get_coordinates(airspace.region)])
    seen = np.linalg.norm(points - points[:, None], axis=-1) * airspace.allows(points, points[:, None])
    for end, shortest_m in zip(ends, dijkstra(seen, indices=0), strict=False):
        path = airspace.path(ends[0], end)
        assert length_m(path) == pytest.approx(shortest_m, abs=0.06 * len(path))
        assert not blocked.flat[grid.cells(np.linspace(path[:-1], path[1:], 500))].any()


def test_an_island_has_no_path_and_is_not_reachable():
    airspace = Airspace(shapely.box(0, 0, 10, 10).union(shapely.box(10, 10, 20, 20)))
    assert not airspace.part_at((1, 1)).contains((15, 15))
    with pytest.raises(RadiomapError, match="no legal path"):
        airspace.path((1, 2), (15, 19))
    with pytest.raises(RadiomapError, match="outside the airspace"):
        airspace.part_at((15, 5))


def test_a_path_that_doubles_back_is_cut_and_located_by_distance():
    path = np.array([(0, 0), (10, 0), (0, 0), (0, 5)], float)
    assert stretch(path, 4, 22).tolist() == [[4, 0], [10, 0], [0, 0], [0, 2]]
    assert [locate(path, np.array([3, 0.1]), expected) for expected in (2, 15)] == pytest.approx([3, 17])
    assert turns_rad(path) == pytest.approx([np.pi, np.pi / 2])


def test_flight_time_charges_for_turns_and_not_for_straight_corners():
    def seconds(*points):
        return flight_time_s(np.array(points, float), speed_mps=10, acceleration_mps2=2)

    assert seconds((0, 0), (8, 0)) == pytest.approx(4)
    assert seconds((0, 0), (3, 0), (3, 0), (400, 0)) == pytest.approx(45)
    assert seconds((0, 0), (200, 0), (0, 0)) == pytest.approx(50)
    assert 45 < seconds((0, 0), (200, 0), (200, 200)) < 50


def test_two_threads_may_query_one_airspace():
    ends = np.random.default_rng(0).uniform(-12, 12, (200, 2, 40, 2))
    airspace = Airspace(shapely.Point(0, 0).buffer(10, 64).difference(shapely.Point(2, 0).buffer(3, 64)))
    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(lambda pair: airspace.allows(*pair), ends))
    np.testing.assert_array_equal(together, [airspace.allows(*pair) for pair in ends])


def test_a_grown_region_is_valid_even_where_a_straight_edge_is_broken_by_a_notch():
    east_m = [495.3, 500.06535035707174, 779.374, 779.374, 806.251, 806.251, 860, 860]
    north_m = [102, 104.89224769889888, 174.45283437170542, 170, 165, 181.1464326200773, 194.53238388888485, 0]
    region = shapely.Polygon(np.c_[east_m, north_m])
    grown = shrunk(region, -21, 2)
    assert grown.is_valid and grown.covers(region.buffer(20))


def test_an_autopilots_zone_counts_however_far_it_reaches_but_not_one_of_a_distant_site():
    datum = Datum(47.4, 8.5)
    reaching = Outline("zone", Role.NO_FLY, shapely.box(8.501, 47.3, 9.5, 47.5))
    distant = Outline("fence", Role.FENCE, shapely.box(10, 47.3, 10.1, 47.5))
    region = shapely.from_wkt(Geofence((reaching, distant)).region_wkt(datum, 0j) or "POLYGON EMPTY")
    assert shapely.intersects_xy(region, [0, 200], 0).tolist() == [True, False]


def test_a_wide_circle_counts_and_a_malformed_shape_costs_no_other():
    def item(command, size, latitude, longitude):
        return SimpleNamespace(command=command, param1=size, x=latitude * 1e7, y=longitude * 1e7)

    datum = Datum(47.4, 8.5)
    longitude, latitude, _ = Geod(ellps="WGS84").fwd(8.5, 47.4, 90, 80_100)
    download = _Download(None, (1, 1), [])
    download._items = [
        item(mavlink.MAV_CMD_NAV_FENCE_POLYGON_VERTEX_EXCLUSION, 2, 47.4, 8.5),
        item(mavlink.MAV_CMD_NAV_FENCE_CIRCLE_EXCLUSION, 80_000, latitude, longitude),
        item(mavlink.MAV_CMD_NAV_FENCE_CIRCLE_INCLUSION, 300, 47.4, 8.5),
    ]
    warnings = []
    region = shapely.from_wkt(download.stored(warnings.append).region_wkt(datum, 0j))
    assert shapely.intersects_xy(region, [-310, 0, 95, 101], 0).tolist() == [False, True, True, False]
    assert warnings == ["the autopilot's fence is malformed"]
