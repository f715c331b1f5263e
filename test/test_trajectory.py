"""Setpoints along random legal paths, judged by finite differences and by the airspace."""

import numpy as np
import pytest
import shapely

from radiomap_ros.site.airspace import Airspace
from radiomap_ros.vehicle.plane import points, vectors
from radiomap_ros.vehicle.trajectory import Trajectory
from radiomap_ros.vehicle.turns import Limits

STEP_S = 0.05


@pytest.mark.parametrize("seed", range(25))
def test_any_path_is_flown_within_its_limits_whenever_it_is_extended_or_braked(seed):
    rng = np.random.default_rng(seed)
    obstacles = shapely.buffer(
        shapely.points(rng.uniform(20, 130, (5, 2))), rng.uniform(4, 15, 5), quad_segs=seed % 4 + 1
    )
    airspace = Airspace(shapely.box(0, 0, 150, 150) - shapely.union_all(obstacles)).part_at((1, 1))
    speed_mps, acceleration_mps2 = rng.uniform(3, 12), rng.uniform(0.7, 3)
    limits = Limits(speed_mps, acceleration_mps2, 8.0, airspace, 0.75, Airspace(airspace.region.buffer(0.75)))
    trajectory, track_m, go = Trajectory(1 + 1j, 0.0), [1 + 1j], True
    for _ in range(8):
        end_m = points([trajectory.end_m])[0]
        steps_m = rng.normal(0, 1, (3, 2)) * rng.choice([0.01, 3, 40], (3, 1))
        path_m = airspace.through(np.array([end_m, *map(airspace.nearest, end_m + steps_m.cumsum(0))]))
        trajectory.extend(vectors(path_m), limits)
        until_m = rng.choice([0, rng.uniform(0, 50)])
        while trajectory.left_m > until_m and not trajectory.ended:
            go ^= rng.random() < (0.005 if go else 0.05)
            trajectory.advance(STEP_S, speed_mps * go, acceleration_mps2)
            track_m.append(trajectory.position_m)
    velocities_mps = np.diff(track_m) / STEP_S
    assert abs(velocities_mps).max() <= speed_mps + 1e-6
    assert abs(np.diff(velocities_mps)).max() / STEP_S <= 1.1 * acceleration_mps2 + 0.1
    assert shapely.distance(airspace.region, shapely.points(points(track_m))).max() <= 0.75 + 1e-6
    assert trajectory.flown_m == pytest.approx(abs(np.diff(track_m)).sum(), rel=0.01)


def test_a_straight_leg_takes_the_time_of_a_trapezoid_and_halts_stop_on_each_corner():
    anywhere = Airspace(shapely.box(-500, -500, 500, 500))
    limits = Limits(8.0, 2.0, 8.0, anywhere, 0.75, anywhere)
    for halts, expected_s in [(False, 200 / 8 + 8 / 2), (True, 2 * (100 / 8 + 8 / 2) + 2)]:
        trajectory, track_m = Trajectory(0j, 0.0), []
        trajectory.extend([0j, 100 + 0j, 200 + 0j], limits, halts)
        while not trajectory.ended:
            trajectory.advance(STEP_S, 8.0, 2.0)
            track_m.append(trajectory.position_m)
        assert len(track_m) * STEP_S == pytest.approx(expected_s, abs=0.2) and track_m[-1] == 200
        assert (np.isclose(track_m, 100).sum() > 30) == halts
