"""The follower, over MAVLink, on both makes of the simulated autopilot."""

import json
from dataclasses import replace

import numpy as np
import pytest
from rig import BEYOND_WALL_M, HOME_M, Errand, Rig

from radiomap_ros import RadiomapError
from radiomap_ros.bench.follower import fly_random_site
from radiomap_ros.planning.reasons import Hold, Stop
from radiomap_ros.planning.route import Route
from radiomap_ros.sim.flight_stack import FlightMode
from radiomap_ros.sim.multirotor import Airframe
from radiomap_ros.vehicle.follower import Record
from radiomap_ros.vehicle.orders import Mode
from radiomap_ros.vehicle.plane import points

both = pytest.mark.parametrize("make", ["ardupilot", "px4"])
SETPOINT = "SET_POSITION_TARGET_LOCAL_NED"


@both
def test_it_reaches_its_speed_and_takes_corners_gently(make):
    drone = Rig(make).start()
    drone.finishes(Stop.COVERED)
    assert min(abs(np.array(drone.track_m) - BEYOND_WALL_M)) < 9
    assert 7.8 < drone.top_speed_mps() < 8.5 and max(drone.tilts_deg) < 25 and drone.outside_m() < 1.5
    setpoints = drone.heard(SETPOINT)
    accelerations = np.array([complex(setpoint.afx, setpoint.afy) for setpoint in setpoints])
    assert max(abs(complex(setpoint.vx, setpoint.vy)) for setpoint in setpoints) <= 8 + 1e-4
    assert abs(accelerations).max() <= 2.2 + 1e-2 and abs(np.diff(accelerations)).max() / 0.1 < 11
    assert {round(setpoint.yaw, 3) for setpoint in setpoints if not setpoint.type_mask & 1024} == {0.5}


@both
@pytest.mark.parametrize("from_deg", [0, 90, 180, 270])
def test_a_heavy_craft_at_speed_in_a_wind_keeps_out_of_half_the_margin(make, from_deg):
    changes = {"vehicle.speed_mps": 12, "simulator.wind_mps": 8, "simulator.wind_from_deg": from_deg}
    goals_m = (300 + 0.1j, 600 + 0.1j, 600 + 199.9j, 0.1 + 199.9j, 0.1 + 0.1j)  # along the rim
    drone = Rig(make, changes | {"simulator.gps_error_m": 1.5}, goals_m, airframe=Airframe(2.5, 18)).start()
    drone.finishes(Stop.COVERED, 900)
    assert drone.outside_m() < 2.5


@pytest.mark.parametrize("seed", range(5000, 5010))
def test_a_flight_over_a_random_site_gets_home_with_its_reserve(seed):
    flight = fly_random_site(seed)
    assert not flight.stranded and flight.over_reserve > -2 and flight.into_margin < 0.5


@both
def test_it_climbs_before_it_sets_off(make):
    drone = Rig(make, height_m=8).start()
    drone.fly(10)
    assert drone.follower.reason is Hold.CLIMBING and abs(drone.craft.position_m - HOME_M) < 0.1
    drone.finishes(Stop.COVERED)
    assert drone.craft.height_m == pytest.approx(40, abs=0.2)


@both
def test_after_a_landing_it_needs_a_new_start_and_comes_back_to_the_new_take_off_point(make):
    drone = Rig(make, {"vehicle.autostart": True})
    drone.hand_over()
    drone.fly(12)
    drone.land()
    landed_m, flown_m = drone.craft.estimate_m, drone.follower.trajectory.flown_m
    with pytest.raises(RadiomapError, match="take off first"):
        drone.follower.command(Mode.SURVEYING)
    drone.hand_over()
    assert drone.stack.arm(True) and drone.stays_put() and drone.craft.height_m == 0
    drone.stack.arm(False)
    drone.take_off()
    drone.hand_over()
    assert drone.stays_put() and drone.follower.reason is Hold.LANDED and abs(landed_m - HOME_M) > 40
    drone.planner = Errand(BEYOND_WALL_M)
    drone.start().finishes(Stop.COVERED, home_m=landed_m)
    assert drone.follower.trajectory.flown_m > flown_m + 200


@both
def test_a_node_that_returns_in_the_air_resumes_alone(make):
    drone = Rig(make).start()
    drone.fly(15)
    record = drone.follower.record()
    drone.vehicle.step(5)
    drone.restart(record)
    drone.hand_over()
    drone.finishes(Stop.COVERED)


@both
@pytest.mark.parametrize("meanwhile", ["landing", "reboot", "long absence", "host reboot", "old journal"])
def test_a_node_that_returns_after_anything_else_waits(make, meanwhile):
    drone = Rig(make, {"vehicle.autostart": True}).start()
    drone.fly(15)
    record = drone.follower.record()
    drone.stack.select(FlightMode.HOLD)
    if meanwhile == "landing":
        drone.land()
    elif meanwhile == "reboot":
        drone.vehicle.reboot()
    elif meanwhile == "long absence":
        drone.fly(40)
    elif meanwhile == "host reboot":
        memory = json.loads(record.memory)
        memory["sortie"]["seen"][2] = "another boot"
        record = record._replace(memory=json.dumps(memory))
    else:
        record = Record(Mode.SURVEYING, None, record.at_m, record.flown_m)
    drone.restart(record)
    drone.fly(10)
    if meanwhile == "landing":
        drone.take_off()
    drone.hand_over()
    assert drone.stays_put() and (drone.mode, drone.follower.reason) == (Mode.WAITING, Hold.LANDED)


@both
def test_a_reboot_of_the_autopilot_alone_needs_a_new_start(make):
    drone = Rig(make).start()
    drone.fly(15)
    drone.vehicle.reboot()
    drone.vehicle.origin_m = (-40, 25, 0)
    drone.fly(15)
    drone.hand_over()
    assert drone.stays_put() and drone.follower.reason is Hold.LANDED


def test_ardupilot_gets_no_setpoint_until_its_take_off_is_over_nor_while_paused():
    drone = Rig("ardupilot", height_m=0)
    drone.stack.select(FlightMode.GUIDED)
    assert drone.stack.arm(True) and drone.stack.take_off(55)
    drone.fly(3)
    drone.follower.command(Mode.SURVEYING)
    assert drone.fly(40, lambda: drone.craft.height_m > 54) and drone.follower.reason is Hold.TAKING_OFF
    assert not drone.heard(SETPOINT)
    drone.fly(25)
    drone.follower.command(Mode.PAUSED)
    drone.fly(8)
    count = len(drone.frames)
    drone.stack.go_to(60 + 60j)
    drone.fly(30)
    assert abs(drone.craft.position_m - (60 + 60j)) < 0.5 and not drone.heard(SETPOINT, count)


def test_px4_gets_a_steady_stream_that_commands_no_motion_while_the_pilot_flies():
    drone = Rig("px4", height_m=0)
    drone.take_off(20)
    drone.stack.go_to(70 + 90j)
    drone.fly(20)
    setpoints = drone.heard(SETPOINT)
    assert all(
        setpoint.type_mask & 7 == 7 and (setpoint.vx, setpoint.vy, setpoint.vz) == (0, 0, 0) for setpoint in setpoints
    )
    assert np.diff([setpoint.time_boot_ms for setpoint in setpoints[3:]]).max() <= 250


def test_a_waiting_px4_keeps_the_height_at_which_it_was_handed_over():
    drone = Rig("px4", height_m=0)
    drone.take_off(1.9)
    drone.hand_over()
    assert drone.stays_put() and drone.craft.height_m == pytest.approx(1.9, abs=0.3)


@both
@pytest.mark.parametrize("offered", [True, False])
def test_the_pilots_switch_in_the_air_is_a_start_if_asked_for(make, offered):
    drone = Rig(make, {"vehicle.start_on_switch": offered}, height_m=0)
    drone.hand_over()  # on the ground, it is none
    drone.take_off()
    assert drone.stays_put()
    drone.stack.select(FlightMode.HOLD)
    drone.fly(1)
    drone.hand_over()
    assert drone.mode is (Mode.SURVEYING if offered else Mode.WAITING)


def test_the_mode_coming_back_after_a_failsafe_is_no_start():
    drone = Rig("px4", {"vehicle.start_on_switch": True})
    drone.stack.failsafe = True
    drone.fly(2)
    drone.hand_over()
    assert drone.mode is Mode.WAITING


@both
@pytest.mark.parametrize(
    ("left_m", "returns"), [(93 + 60j, True), (102 + 60j, True), (97.5 + 60j, False), (60 - 9j, False)]
)
def test_from_the_margin_it_steps_back_and_from_beyond_the_fence_it_holds(make, left_m, returns):
    drone = Rig(make).start()
    drone.fly(8)
    drone.stack.select(FlightMode.HOLD)
    drone.stack.go_to(left_m)
    drone.fly(30)
    assert drone.follower.reason is Hold.PILOT
    drone.planner, count = None, len(drone.track_m)
    drone.hand_over()
    drone.follower.command(Mode.RETURNING)
    if returns:
        drone.finishes(Stop.USER)
        assert drone.outside_m(count) < 3.2
    else:
        assert drone.stays_put() and drone.follower.reason is Hold.OUTSIDE


@both
def test_a_gust_that_throws_it_past_the_fence_does_not_strand_it(make):
    drone = Rig(make, goals_m=[60 + 0.1j, 10 + 0.1j]).start()
    drone.fly(7)
    drone.craft.velocity_mps -= 14j
    drone.finishes(Stop.COVERED)
    assert drone.outside_m() > 5


@both
def test_a_pilots_detour_counts_as_flown(make):
    drone = Rig(make).start()
    drone.fly(3)
    drone.stack.select(FlightMode.HOLD)
    drone.stack.go_to(20 + 190j)
    drone.fly(40)
    assert 160 < drone.follower.trajectory.flown_m < 185


def test_a_route_through_the_wall_from_elsewhere_or_without_a_legal_way_home_is_not_flown():
    drone = Rig("px4").start()
    drone.planner, follower = None, drone.follower
    drone.fly(1)
    start, home = points([follower.trajectory.end_m])[0], follower.homing.area.home_m
    near, far = (60, 60), (130, 20)
    legal = Route(np.array([start, near], float), way_home_m=np.array([near, home], float))
    assert not follower.offer(follower.routes.ticket - 1, legal)
    around = [start, (80, 160), (115, 160), far]
    for corners, way in [
        ([start, far], [far, (115, 160), (80, 160), home]),
        ([(50, 50), near], [near, home]),
        (around, [far, home]),
    ]:
        follower.offer(follower.routes.ticket, Route(np.array(corners, float), way_home_m=np.array(way, float)))
        assert drone.stays_put(2) and follower.reason is Hold.ILLEGAL_ROUTE
    for broken in (
        replace(legal, points_m=np.array([start, (np.nan, 0)])),
        replace(legal, way_home_m=np.empty((0, 2))),
    ):
        follower.offer(follower.routes.ticket, broken)
        assert drone.stays_put(2) and follower.reason is Hold.ILLEGAL_ROUTE
    follower.offer(follower.routes.ticket, legal)
    assert not drone.stays_put(3)


@both
@pytest.mark.parametrize(
    ("muted", "hold"), [("GLOBAL_POSITION_INT", Hold.STALE_POSITION), ("HEARTBEAT", Hold.NO_AUTOPILOT)]
)
def test_it_brakes_along_its_route_while_reports_are_missing_and_then_goes_on(make, muted, hold):
    drone = Rig(make).start()
    drone.fly(15)
    drone.vehicle.muted = {muted}
    drone.fly(12)
    assert drone.follower.reason is hold and drone.stays_put(5)
    drone.vehicle.muted = set()
    drone.finishes(Stop.COVERED)
    assert drone.outside_m() < 2.5


@both
def test_a_moved_origin_does_not_move_the_vehicle(make):
    drone = Rig(make).start()
    drone.fly(15)
    drone.vehicle.origin_m = (40, 30, 5)
    drone.finishes(Stop.COVERED)
    assert drone.outside_m() < 2.5 and np.ptp(drone.heights_m) < 1


@both
def test_pause_holds_and_start_goes_on(make):
    drone = Rig(make)
    with pytest.raises(RadiomapError, match="no survey is under way"):
        drone.follower.command(Mode.PAUSED)
    drone.start().fly(10)
    drone.follower.command(Mode.PAUSED)
    drone.fly(8)
    assert drone.stays_put() and drone.follower.reason is Hold.PAUSED
    drone.start().finishes(Stop.COVERED)


@both
def test_a_silent_planner_leaves_it_its_own_way_home(make):
    drone = Rig(make, goals_m=[BEYOND_WALL_M, 400 + 50j]).start()
    drone.fly(2)
    drone.planner = None
    assert drone.fly(100, lambda: drone.follower.reason is Hold.STALE_ROUTE)
    drone.finishes(Stop.NO_PLANNER)
    assert drone.outside_m() < 1.5


def test_rejected_setpoints_get_a_reason_and_then_a_way_home():
    drone = Rig("ardupilot", goals_m=[20 + 190j, 60 + 190j] * 3).start()
    drone.stack.fence.radius_m = 80  # which none of its parameters shows
    assert drone.fly(60, lambda: drone.follower.reason is Hold.NOT_FOLLOWING)
    drone.finishes(Stop.STALLED)
    assert "Survey holds: the autopilot is not following" in [text.text for text in drone.heard("STATUSTEXT")]


def test_a_ceiling_under_the_survey_altitude_is_named():
    drone = Rig("ardupilot", height_m=0)
    drone.vehicle.parameters |= {"FENCE_ENABLE": 1, "FENCE_ALT_MAX": 30}
    drone.take_off()
    assert drone.start().stays_put() and drone.follower.reason is Hold.AUTOPILOT_FENCE


@both
def test_it_comes_to_rest_on_its_route_before_the_node_ends(make):
    drone = Rig(make).start()
    drone.fly(16)
    drone.follower.closing = True
    assert drone.fly(8, lambda: not drone.follower.moving)
    assert abs(drone.craft.velocity_mps) < 0.5 and drone.outside_m() < 1.5
