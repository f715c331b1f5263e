"""The simulator node: publishes what MAVROS and a radio driver would. No other node sees the world's levels."""

import time
from pathlib import Path

import numpy as np
from geometry_msgs.msg import PoseStamped
from rcl_interfaces.msg import SetParametersResult
from rclpy.parameter import Parameter
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import BatteryState, NavSatFix, NavSatStatus
from std_msgs.msg import Float64, Header

from radiomap_ros.errors import RadiomapError
from radiomap_ros.msg import Flight, Reading
from radiomap_ros.nodes.base import QOS, RadiomapNode
from radiomap_ros.nodes.convert import from_points, stamp, to_pose
from radiomap_ros.nodes.sites import site_of
from radiomap_ros.sim.radio import Radio
from radiomap_ros.sim.vehicle import Vehicle
from radiomap_ros.survey.sites import load_world
from radiomap_ros.vehicle.locator import datum_of

_STEP_S = (0.05, 0.25)  # of simulated time: the least, and the most that a speed-up stretches it to
_STEPS_PER_S = 30
_LONGEST_LAG_S = 1.0  # of real time, that one step makes up for
_GROUND_M = 500.0  # above the ellipsoid


class SimulatorNode(RadiomapNode):
    writable = ("simulator.origin_m",)

    def __init__(self, name: str) -> None:
        super().__init__(name)
        own, file = self.settings.simulator, self.settings.world_file
        if not file:
            raise RadiomapError("set site.world or simulator.scene")
        if own.scene and not Path(file).exists():
            self._trace(Path(file))
        world, site = load_world(file), site_of(self)
        self._radio = Radio(world, own.noise_db, np.random.default_rng(own.seed), own.separate)
        self._vehicle = Vehicle(np.array([*site.home_m, site.altitude_m or 0.0]), self.settings)
        self._datum, self._origin_m = datum_of(site), np.array(own.origin_m)
        self._boot, self._ticket, self._last_s = time.time_ns(), 0, time.time()
        self._out = {key: self.publisher(key) for key in ("pose", "fix", "height", "battery", "reading")}
        self._ticks = self.publisher("clock") if self.get_parameter("use_sim_time").value else None
        speedup = own.speedup if self._ticks else 1.0
        self._step_s = float(np.clip(speedup / _STEPS_PER_S, *_STEP_S))
        self.subscribe("setpoint", self._steer, QOS["sensor"])  # as MAVROS does
        if self.settings.planner.protocol == "paper":
            self.subscribe("flight", self._expect)
        self.add_on_set_parameters_callback(self._move_origin)
        self.every(self._step_s / speedup, self._step)

    def status(self) -> tuple[str, dict[str, object]]:
        return "", {"simulated_s": round(self._vehicle.time_s), "charge": f"{self._vehicle.charge:.2f}"}

    def close(self) -> None:
        self.get_logger().info(f"sent {self._radio.taken} readings")

    def _trace(self, file: Path) -> None:
        from radiomap_ros.sim.trace import trace_world

        self.get_logger().info(f"tracing {self.settings.simulator.scene}")
        file.parent.mkdir(parents=True, exist_ok=True)
        trace_world(self.settings.simulator.scene, self.settings.trace).save(file.with_suffix(".part"))
        file.with_suffix(".part").rename(file)  # the other nodes wait for it, and must not see half

    def _steer(self, message: PoseStamped) -> None:
        point = message.pose.position
        if (abs(local_m := np.array([point.x, point.y, point.z])) < 1e7).all():
            self._vehicle.setpoint_m = local_m + self._origin_m

    def _expect(self, flight: Flight) -> None:
        if flight.route.ticket not in (0, self._ticket):
            self._ticket, vehicle = flight.route.ticket, self._vehicle
            vehicle.waypoints_m = np.vstack([vehicle.waypoints_m[-1:], from_points(flight.route.waypoints)])

    def _move_origin(self, parameters: list[Parameter]) -> SetParametersResult:
        try:
            changes = {p.name: p.value for p in parameters if p.name in self.writable}
            self.settings = self.settings.changed(changes)
        except RadiomapError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self._origin_m = np.array(self.settings.simulator.origin_m)
        return SetParametersResult(successful=True)

    def _step(self) -> None:
        vehicle, second = self._vehicle, int(self._vehicle.time_s)
        now_s = self._last_s + self._step_s if self._ticks else self.now_s
        ago_s, scanned_m = vehicle.step(float(np.clip(now_s - self._last_s, 1e-3, _LONGEST_LAG_S)))
        self._last_s = now_s
        if self._ticks:
            self._ticks.publish(Clock(clock=stamp(now_s)))
        self._publish_readings(now_s - ago_s + self.settings.radio.latency_s, scanned_m)
        header, up_m = Header(stamp=stamp(now_s), frame_id="base_link"), float(vehicle.position_m[2])
        latitude, longitude = self._datum.to_degrees(vehicle.position_m[:2]).tolist()
        fix = NavSatFix(header=header, latitude=latitude, longitude=longitude, altitude=_GROUND_M + up_m)
        fix.status.status = NavSatStatus.STATUS_FIX
        local = Header(stamp=header.stamp, frame_id=self.settings.vehicle.frame)
        self._out["pose"].publish(to_pose(local, vehicle.position_m - self._origin_m))
        self._out["height"].publish(Float64(data=up_m))
        self._out["fix"].publish(fix)
        if int(vehicle.time_s) > second:
            self._out["battery"].publish(BatteryState(header=header, percentage=vehicle.charge, present=True))

    def _publish_readings(self, times_s: np.ndarray, xy_m: np.ndarray) -> None:
        if not len(times_s):
            return
        read = self._radio.read(xy_m)
        columns = (np.repeat(times_s, len(self._radio.names)), read.transmitter, read.rss_dbm, read.los, read.sequence)
        for time_s, name, rss_dbm, los, sequence in zip(*(column.tolist() for column in columns), strict=True):
            header = Header(stamp=stamp(time_s), frame_id=self.settings.radio.frame)
            reading = Reading(header=header, transmitter=name, rss_dbm=rss_dbm, los=los, sequence=sequence)
            reading.source, reading.boot = "simulator", self._boot
            self._out["reading"].publish(reading)
