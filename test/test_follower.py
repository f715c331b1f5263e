"""The follower, flying a vehicle with inertia around a thin wall."""

import math
from dataclasses import replace

import numpy as np
import pytest
import shapely

from radiomap_ros import Grid, RadiomapError
from radiomap_ros.planning.route import Route
from radiomap_ros.settings.settings import Settings
from radiomap_ros.site.polyline import length_m
from radiomap_ros.site.site import Site
from radiomap_ros.survey.lookahead import Lookahead, Underway
from radiomap_ros.vehicle.battery import Battery
from radiomap_ros.vehicle.follower import Follower, Mode

REGION = shapely.box(0, 0, 200, 120) - shapely.box(95, -1, 100, 90)
SITE = replace(Site.of_grid(Grid((24, 40), (5, 5)), None, (20, 20), 40.0), airspace_wkt=REGION.wkt)
BEYOND_WALL = (120.0, 20.0)
STEP_S = 0.1


class Flight:
    """The planner's part is played by the shortest legal path to `goal_m`."""

    def __init__(self, changes=None, lag_s=0.0, height_m=40.0):
        self.follower = Follower(SITE, Settings().changed({"vehicle.autostart": True, **(changes or {})}))
        self.follower.resume(Mode.WAITING, "", np.array(SITE.home_m, float), 0.0)
        self.position_m, self.velocity = np.array([*SITE.home_m, height_m]), np.zeros(3)
        self.origin_m, self.lag_s, self.now_s = np.array([7.0, -3, 1]), lag_s, 0.0
        self.goal_m, self.charge, self.located, self.obeys = BEYOND_WALL, 1.0, True, True
        self.track_m, self.setpoints_m = [], []

    def fly(self, seconds):
        follower = self.follower
        for _ in range(round(seconds / STEP_S)):
            self.now_s += STEP_S
            follower.battery.report("", self.charge, follower.carrot.flown_m)
            if self.goal_m and SITE.airspace.contains(end_m := follower.carrot.path_m[-1]):
                arrived = math.dist(end_m, self.goal_m) < 1e-6
                route = Route(end_m[None] if arrived else SITE.airspace.path(end_m, self.goal_m), final=arrived)
                follower.offer(self.now_s, follower.ticket, route)
            local_m = follower.step(
                self.now_s, self.position_m - self.origin_m, self.origin_m if self.located else None
            )
            self.setpoints_m.append(local_m + self.origin_m)
            way_m = (self.setpoints_m[-1] - self.position_m) * self.obeys
            self.velocity += (0.95 * way_m - self.velocity) * STEP_S / max(self.lag_s, STEP_S)
            self.position_m = self.position_m + self.velocity * STEP_S
            self.track_m.append(self.position_m)
        return follower

    def outside_m(self):
        return shapely.distance(REGION, shapely.points(np.array(self.track_m)[:, :2])).max()


@pytest.mark.parametrize(("lag_s", "slack_m"), [(0, 0.1), (0.4, 1.5)])
def test_it_flies_around_the_wall_within_the_speed_limit(lag_s, slack_m):
    flight = Flight(lag_s=lag_s)
    follower = flight.fly(50)
    assert follower.mode is Mode.FINISHED and flight.position_m == pytest.approx([*BEYOND_WALL, 40], abs=0.1)
    assert flight.outside_m() < slack_m
    assert np.linalg.norm(np.diff(flight.setpoints_m, axis=0)[:, :2], axis=1).max() <= 8 * STEP_S + 1e-9
    assert follower.carrot.flown_m == pytest.approx(length_m(SITE.airspace.path(SITE.home_m, BEYOND_WALL)))


def test_it_climbs_before_it_sets_off():
    flight = Flight(height_m=0)
    assert "altitude" in flight.fly(10).reason and flight.position_m[:2] == pytest.approx(SITE.home_m)
    assert flight.fly(60).mode is Mode.FINISHED and flight.position_m[2] == pytest.approx(40, abs=0.1)


@pytest.mark.parametrize("seed", range(8))
def test_wherever_a_pilot_leaves_it_no_segment_leaves_the_airspace(seed):
    rng, flight = np.random.default_rng(seed), Flight()
    flight.fly(rng.uniform(6, 20))
    left_m = flight.position_m[:2] + rng.uniform(-25, 25, 2) if seed % 2 else rng.uniform((88, 40), (107, 95))
    flight.position_m, flight.track_m = np.r_[left_m, 40], []
    follower, off_m = flight.fly(55), REGION.distance(shapely.Point(left_m))
    assert flight.outside_m() <= max(off_m + 1e-6, 0.1)
    if off_m > 2:
        assert follower.reason == "outside the airspace" and flight.position_m[:2] == pytest.approx(left_m)
    else:
        assert follower.mode is Mode.FINISHED


def test_the_setpoint_keeps_to_a_vehicle_that_a_pilot_flies_and_the_distance_counts():
    flight = Flight()
    flight.obeys = False
    for _ in range(60):
        flight.position_m = flight.position_m + np.array([0, 1, 0])
        flight.fly(0.2)
        assert math.dist(flight.setpoints_m[-1], flight.position_m) < 13
    assert flight.follower.carrot.flown_m > 55


def test_a_route_through_the_wall_or_for_another_start_is_not_flown():
    flight = Flight()
    flight.goal_m, follower = None, flight.follower
    assert not follower.offer(0, follower.ticket - 1, Route(np.array([SITE.home_m, (30, 30)], float)))
    for points_m in ([SITE.home_m, BEYOND_WALL], [(50, 50), (60, 60)], [SITE.home_m, (np.nan, 0)]):
        follower.offer(flight.now_s, follower.ticket, Route(np.array(points_m, float)))
        assert flight.fly(1).reason == "the route leaves the airspace" and follower.carrot.flown_m == 0


@pytest.mark.parametrize(
    ("fault", "value", "reason"), [("located", False, "the position is stale"), ("goal_m", None, "the route is stale")]
)
def test_it_holds_while_the_pose_or_route_is_stale_and_then_goes_on(fault, value, reason):
    flight = Flight({"vehicle.speed_mps": 5})
    flight.fly(3)
    before = getattr(flight, fault)
    setattr(flight, fault, value)
    assert flight.fly(18).reason == reason
    held_m = flight.position_m
    flight.fly(5)
    assert flight.position_m == pytest.approx(held_m, abs=0.05)
    setattr(flight, fault, before)
    assert flight.fly(50).mode is Mode.FINISHED


def test_pause_holds_and_start_goes_on():
    flight = Flight({"vehicle.autostart": False})
    with pytest.raises(RadiomapError, match="no survey is under way"):
        flight.follower.command(Mode.PAUSED)
    assert flight.fly(2).carrot.flown_m == 0
    flight.follower.command(Mode.SURVEYING)
    flown_m = flight.fly(5).carrot.flown_m
    flight.follower.command(Mode.PAUSED)
    assert flight.fly(10).carrot.flown_m == flown_m > 20
    flight.follower.command(Mode.SURVEYING)
    assert flight.fly(40).mode is Mode.FINISHED


@pytest.mark.parametrize("charge", [math.nan, -0.01, 80.0])
def test_it_does_not_set_off_on_an_unknown_charge(charge):
    flight = Flight()
    flight.charge = charge
    assert flight.fly(3).reason == "the battery's charge is unknown" and flight.follower.carrot.flown_m == 0
    tethered = Flight({"vehicle.range_m": 0})
    tethered.charge = charge
    assert tethered.fly(3).carrot.flown_m > 0


def test_the_range_keeps_a_reserve_follows_the_weakest_pack_and_ends_with_the_reports():
    battery = Battery(Settings().vehicle)
    battery.report("id0", 0.75, 0)
    assert battery.range_m(100) == pytest.approx(0.5 * 10_000 - 100)
    battery.report("id0", 0.55, 1000)  # twice the configured consumption
    battery.report("id1", 0.9, 1000)
    assert battery.range_m(1000) == pytest.approx(0.3 * 5000)
    battery.report("id0", math.nan, 1000)
    battery.age(16)
    assert battery.range_m(1000) == 0


@pytest.mark.parametrize("protocol", ["flight", "paper"])
def test_a_spent_battery_brings_a_legal_way_home_from_the_end_of_the_route(protocol):
    pilot = Lookahead(SITE, Settings().changed({"planner.protocol": protocol}))
    ahead_m, none = np.array([(152.5, 22.5), (122.5, 22.5)]), np.empty((0, 2))
    route = pilot.next_route({}, Underway(ahead_m, 500.0, 100.0, ahead_m, none))
    assert route.final and route.points_m[[0, -1]] == pytest.approx(np.array([ahead_m[-1], SITE.home_m]))
    assert REGION.covers(shapely.LineString(route.points_m))
