"""The vehicle gets home with its reserve: from any hold, against the wind, and after a restart."""

import cmath
import math

import pytest
from rig import Rig

from radiomap_ros import RadiomapError
from radiomap_ros.planning.reasons import Hold, Stop
from radiomap_ros.sim.multirotor import Airframe
from radiomap_ros.vehicle.orders import Mode
from radiomap_ros.vehicle.packs import Packs
from radiomap_ros.vehicle.telemetry import Pack

both = pytest.mark.parametrize("make", ["ardupilot", "px4"])
FAR_M = 1400 + 180j
BACK_AND_FORTH_M = [FAR_M, 200 + 180j] * 5


@both
@pytest.mark.parametrize("hold", ["pause", "silent planner"])
def test_a_low_battery_ends_any_hold(make, hold):
    drone = Rig(make, {"vehicle.route_stale_s": 1000}, [500 + 180j], airframe=Airframe(endurance_s=600)).start()
    drone.fly(50)
    drone.planner = None
    if hold == "pause":
        drone.follower.command(Mode.PAUSED)
    else:
        drone.follower.routes.forget()
    assert drone.fly(600, lambda: drone.mode is Mode.RETURNING)
    with pytest.raises(RadiomapError, match="battery at its reserve"):
        drone.follower.command(Mode.PAUSED)
    drone.finishes(Stop.BATTERY)
    assert 0.24 < drone.craft.charge < 0.3


def test_a_low_battery_cuts_a_route_short():
    drone = Rig("px4", goals_m=[FAR_M], airframe=Airframe(endurance_s=300)).start()
    drone.finishes(Stop.BATTERY)
    assert 500 < max(place_m.real for place_m in drone.track_m) < 1000 and 0.24 < drone.craft.charge < 0.31


def test_an_early_pause_costs_only_its_own_charge():
    drone = Rig("px4", goals_m=BACK_AND_FORTH_M, airframe=Airframe(endurance_s=1250)).start()
    drone.fly(10)
    drone.follower.command(Mode.PAUSED)
    drone.fly(170)
    drone.start().fly(5)
    assert drone.mode is Mode.SURVEYING and drone.craft.charge < 0.87 and drone.follower.homing.range_m > 5000


@both
@pytest.mark.parametrize("reported", [True, False])
def test_a_headwind_home_is_paid_for_whether_or_not_the_autopilot_reports_it(make, reported):
    airframe = Airframe(endurance_s=500, parasitic=1.4)
    drone = Rig(make, {"simulator.wind_mps": 8, "simulator.wind_from_deg": 270}, [FAR_M], airframe=airframe)
    drone.vehicle.reports_wind = reported
    drone.start().finishes(Stop.BATTERY)
    assert 0.23 < drone.craft.charge < 0.4 and max(place_m.real for place_m in drone.track_m) > 500


@both
@pytest.mark.parametrize("from_deg", [20, 135, 250])
def test_the_wind_is_read_from_the_autopilot_and_found_from_the_tilt(make, from_deg):
    drone = Rig(make, {"simulator.wind_mps": 6, "simulator.wind_from_deg": from_deg}).start()
    towards = math.radians(from_deg + 180)
    wind_mps = 6 * complex(math.sin(towards), math.cos(towards))
    drone.finishes(Stop.COVERED)
    assert abs(drone.follower.envelope.wind_mps - wind_mps) < 2
    drone.vehicle.reports_wind = True
    drone.fly(2)
    assert cmath.isclose(drone.companion.now.wind_mps, wind_mps, abs_tol=0.01)


def test_a_restarted_follower_remembers_its_consumption():
    drone = Rig("ardupilot", goals_m=BACK_AND_FORTH_M, airframe=Airframe(endurance_s=500)).start()
    drone.fly(100)
    range_m, record = drone.follower.homing.range_m, drone.follower.record()
    drone.restart(record)
    drone.fly(4)
    assert range_m < 2500 and drone.follower.homing.range_m == pytest.approx(range_m, rel=0.15)


@pytest.mark.parametrize("swapped", [True, False])
def test_a_monitor_that_reads_full_after_a_reboot_is_believed_only_of_a_fresh_pack(swapped):
    drone = Rig("ardupilot", airframe=Airframe(endurance_s=250)).start()
    drone.finishes(Stop.COVERED)
    drone.land()
    record, craft = drone.follower.record(), drone.craft
    craft.charge = 1.0 if swapped else craft.charge
    drone.vehicle.charge_error = 1 - craft.charge
    drone.vehicle.reboot()
    drone.restart(record)
    drone.fly(5)
    assert drone.follower.battery.packs.charge == pytest.approx(craft.charge, abs=0.02) and (
        swapped or craft.charge < 0.7
    )


def test_it_does_not_set_off_on_an_unknown_charge_unless_tethered():
    for range_m, hold in [(10_000, Hold.NO_CHARGE), (0, None)]:
        drone = Rig("px4", {"vehicle.range_m": range_m}, height_m=0)
        drone.vehicle.charge_error = -1.01  # so it reports -1
        drone.fly(10)
        drone.take_off(40)
        drone.start().fly(5)
        assert drone.follower.reason is hold and drone.stays_put(3) == bool(hold)


def test_a_battery_that_goes_silent_sends_it_home():
    drone = Rig("px4", goals_m=[FAR_M]).start()
    drone.fly(20)
    drone.vehicle.muted = {"BATTERY_STATUS"}
    drone.finishes(Stop.SILENT_BATTERY)


def test_the_weakest_pack_counts_and_one_that_vanishes_is_missed_in_the_air_and_forgotten_on_the_ground():
    packs = Packs(stale_s=15)
    packs.report({0: Pack(0.9), 1: Pack(0.4)}, 1, flying=True)
    packs.report({0: Pack(0.8)}, 16, flying=True)
    assert packs.charge == 0.4 and packs.silent
    packs.report({0: Pack(0.8)}, 1, flying=False)
    assert packs.charge == 0.8 and not packs.silent
