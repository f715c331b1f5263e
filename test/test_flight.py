"""The flight protocol's planner: its legs against brute force, its way home, and its named reasons."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from fields import random_field

from radiomap_ros import Grid
from radiomap_ros.bench.fences import FAULT, fly_random_site
from radiomap_ros.bench.lawn_mower import lawn_mower
from radiomap_ros.planning.plan import Status
from radiomap_ros.planning.reasons import Hold, Stop
from radiomap_ros.planning.route import Progress
from radiomap_ros.planning.search.certify import best_route
from radiomap_ros.planning.tour.flight_planner import FlightPlanner
from radiomap_ros.planning.tour.goals import assess
from radiomap_ros.planning.tour.legs import PLANE_FAN, legs_along, readings_along
from radiomap_ros.settings.flight import FlightSettings
from radiomap_ros.settings.settings import Settings
from radiomap_ros.site.airspace import Airspace
from radiomap_ros.site.flight_area import FlightArea
from radiomap_ros.site.polyline import length_m, points_at
from radiomap_ros.site.site import Site
from radiomap_ros.survey.channels import belief_of

GRID = Grid((20, 30), (6.0, 5.0))
WALL = np.zeros(GRID.shape, bool)
WALL[:14, 12:16] = True
SITE = Site.of_grid(GRID, WALL)
HOME_M = (3.0, 2.5)
FAN = PLANE_FAN._replace(radius=2, stride=1)


def planner_of(site=SITE, distance_m=1000, **flight):
    changes = {f"flight.{key}": value for key, value in ({"route_m": 60} | flight).items()}
    return FlightPlanner(
        FlightArea(site, HOME_M, 5.0), Settings().changed({"planner.distance_m": distance_m, **changes})
    )


def fly(
    planner, meddle=lambda planner, belief, progress: planner.revise(belief, progress), battery=lambda flown_m: np.inf
):
    belief, track = belief_of(planner.area.site, {}), np.array([HOME_M])
    for _ in range(200):
        progress = Progress(tuple(track[-1]), length_m(track), battery(length_m(track)))
        planner = meddle(planner, belief, progress) or planner
        route = planner.next_route(belief, progress)
        assert tuple(route.points_m[0]) == progress.position_m
        track = np.vstack([track, route.points_m[1:]])
        belief.assimilate(readings_along(GRID, route.points_m, 5.0)[0], -70.0)
        if route.reason:
            break
    assert route.final and tuple(track[-1]) == HOME_M
    assert planner.area.site.airspace.allows(track[:-1], track[1:]).all()
    return track, route.reason, belief


@pytest.mark.parametrize("seed", range(6))
def test_the_chosen_legs_are_the_best_of_their_family_by_brute_force(seed):
    field, rng = random_field(seed, (11, 13)), np.random.default_rng(seed)
    grid, blocked, horizon = field.belief.grid, np.zeros((11, 13), bool), 3 + seed % 2
    blocked[3, 4:6] = True
    airspace = Airspace.of_free_cells(grid, blocked)
    ahead = airspace.through(np.array([(2, 2), rng.uniform((25, 2), (50, 30)), (5, 25)]))
    legs, budget_m = legs_along(airspace, ahead, horizon, 4.8, FAN, seed < 3), 1.03 * length_m(ahead)
    actions = legs.over_cells(grid, 2.0)
    chains = [[]]
    for _ in range(horizon):
        nodes = [actions.end[chain[-1]] if chain else 0 for chain in chains]
        chains = [[*c, a] for c, n in zip(chains, nodes, strict=True) for a in range(*actions.leaving[n : n + 2])]

    def value(chain):
        reads = np.concatenate([np.arange(*actions.first_read[action : action + 2]) for action in chain])
        added = np.bincount(actions.cell[reads], actions.readings[reads], grid.size)
        points = points_at(legs.route_m(chain), np.arange(0, length_m(legs.route_m(chain)), 0.02))
        assert added == pytest.approx(np.bincount(grid.cells(points), minlength=grid.size) / 100, abs=0.8)
        after = np.linalg.inv(field.precision + np.diag(added) / field.noise[:, None, None])
        return np.einsum("kii,i->", field.covariance - after, field.belief.weights.ravel())

    assert all(airspace.allows(path[:-1], path[1:]).all() for path in map(legs.route_m, chains))
    values = [value(chain) for chain in chains if length_m(legs.route_m(chain)) <= budget_m]
    plan = best_route(field.belief, actions, horizon, budget_m)
    assert len(values) > 1 and plan.status is Status.CERTIFIED
    assert value(plan.actions) + plan.gap >= max(values) * (1 - 1e-9)
    assert plan.value == pytest.approx(value(plan.actions), rel=1e-3)
    assert legs.route_m(plan.actions)[0] == pytest.approx(ahead[0])
    assert seed < 3 or legs.route_m(plan.actions)[-1] == pytest.approx(ahead[-1])


def test_no_flight_over_a_random_site_breaks_a_rule():
    endings = [fly_random_site(seed) for seed in range(48)]
    assert not [ending for ending in endings if ending.startswith(FAULT)]
    assert {Stop.DISTANCE, Stop.BATTERY, Stop.COVERED} <= set(endings)


def test_the_budget_is_spent_but_for_its_reserve_and_a_flight_repeats():
    (track, reason, _), (again, *_) = fly(planner_of(reserve=0.1)), fly(planner_of(reserve=0.1))
    assert reason is Stop.DISTANCE and 870 < length_m(track) <= 900
    assert np.array_equal(track, again)


def test_a_pilot_restarted_before_every_route_still_spreads_its_track():
    track, _, belief = fly(planner_of(), lambda *_: planner_of())
    assert 950 < length_m(track) <= 990
    assert belief.risk() < 1.2 * fly(planner_of())[2].risk()


def test_revisions_may_arrive_late_from_another_thread():
    with ThreadPoolExecutor(1) as pool:
        jobs = []
        track, *_ = fly(planner_of(), lambda p, _, at: jobs.append(pool.submit(p.revise, belief_of(SITE, {}), at)))
    assert not any(job.exception() for job in jobs) and 800 < length_m(track) <= 990


@pytest.mark.parametrize("later_m", [0.0, np.nan])
def test_a_failing_or_unknown_battery_sends_the_vehicle_straight_home(later_m):
    track, reason, _ = fly(planner_of(), battery=lambda flown_m: 5000 if flown_m < 200 else later_m)
    assert reason is Stop.BATTERY and length_m(track) < 520


def test_a_range_that_grows_is_used():
    track, reason, _ = fly(planner_of(), lambda *_: None, lambda flown_m: 300 if flown_m < 100 else 5000)
    assert reason is Stop.DISTANCE and length_m(track) > 950


def test_a_flight_ends_at_its_target_uncertainty():
    track, reason, belief = fly(planner_of(distance_m=3000, target_std_db=5.0))
    assert reason is Stop.TARGET and length_m(track) < 2700
    assert np.mean(belief.posterior().std_db[0][~WALL] ** 2) <= 5.0**2


def test_a_threshold_weights_the_boundary_of_coverage():
    belief = belief_of(SITE, {})
    belief.assimilate(np.arange(GRID.size), -60 - GRID.centres()[:, 0] / 3)
    weights = assess(belief, FlightSettings(threshold_dbm=-100, threshold_weight=4)).weights[-1]
    assert np.argmax(weights) in (19, 20) and weights.max() == pytest.approx(5 * weights[0], rel=0.05)


@pytest.mark.parametrize(
    ("progress", "reason"),
    [
        (Progress((84, 30), 300), Hold.OUTSIDE),
        (Progress((np.nan, 0), 300), Hold.NO_POSITION),
        (Progress(HOME_M, 0, np.nan), Hold.GROUNDED),
    ],
)
def test_a_hold_names_its_reason(progress, reason):
    planner, belief = planner_of(), belief_of(SITE, {})
    planner.revise(belief, progress)
    route = planner.next_route(belief, progress)
    assert (route.reason, len(route.points_m), route.final) == (reason, 1, False)


def test_the_survey_goes_on_from_wherever_the_vehicle_was_moved_even_within_the_margin():
    planner, belief = planner_of(), belief_of(SITE, {})
    planner.next_route(belief, Progress(HOME_M))
    points = planner.next_route(belief, Progress((95, 30), 200)).points_m
    assert points[:2] == pytest.approx(np.array([(95, 30), (96, 30)]), abs=0.05)
    assert SITE.airspace.allows(points[1:-1], points[2:]).all() and length_m(points) > 55


@pytest.mark.parametrize(("distance_m", "reason"), [(150, Stop.OUT_OF_REACH), (280, Stop.OUT_OF_REACH), (450, None)])
def test_an_area_behind_a_wall_is_visited_or_named_out_of_reach(distance_m, reason):
    weights = np.zeros(GRID.shape)
    weights[:4, 17:21] = 1
    track, ending, belief = fly(planner_of(replace(SITE, weights=weights), distance_m))
    if reason:
        assert ending is reason and length_m(track) == 0
    else:
        assert weights.flat[belief.channels[""].evidence.cells].any()


def test_the_lawn_mower_has_even_lanes_and_reads_all_the_free_cells_of_its_track():
    pattern = lawn_mower(FlightArea(SITE, HOME_M), 1000, 5.0)
    assert np.unique(pattern.track_m[1:-1, 1]) == pytest.approx([12.5, 37.5, 62.5, 87.5])
    along_m = points_at(pattern.track_m, np.arange(0, length_m(pattern.track_m), 0.1))
    assert len(pattern.readings_m) == pytest.approx(np.sum(~WALL.flat[GRID.cells(along_m)]) / 50, abs=4)
    assert not WALL.flat[GRID.cells(pattern.readings_m)].any() and length_m(pattern.track_m) < 1000
