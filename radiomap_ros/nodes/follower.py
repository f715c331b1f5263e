"""The follower node: streams position setpoints. It never arms or changes mode, so the pilot can always take over."""

import math
from functools import partial

from geometry_msgs.msg import Quaternion
from sensor_msgs.msg import BatteryState
from std_srvs.srv import Trigger

from radiomap_ros.errors import RadiomapError
from radiomap_ros.msg import Certificate, Flight
from radiomap_ros.nodes.autopilot import Autopilot
from radiomap_ros.nodes.base import RadiomapNode
from radiomap_ros.nodes.convert import from_points, packed, to_points, to_pose
from radiomap_ros.nodes.sites import site_of
from radiomap_ros.planning.route import Route
from radiomap_ros.vehicle.follower import Follower, Mode

_PERIOD_S = 0.05
_SERVICES = {"start": Mode.SURVEYING, "pause": Mode.PAUSED, "end": Mode.RETURNING}


class FollowerNode(RadiomapNode):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        site = site_of(self)
        self._follower, self._autopilot = Follower(site, self.settings), Autopilot(self, site, steers=True)
        self._up_m, self._heading = site.altitude_m, Quaternion()
        self._offered = self._flying = Certificate()
        self._reported: tuple = ()
        self._setpoints, self._flights = self.publisher("setpoint"), self.publisher("flight")
        self.subscribe("saved_flight", self._resume)
        self.subscribe("certificate", self._offer)
        self.subscribe("battery", self._charge)
        for service, mode in _SERVICES.items():
            self.create_service(Trigger, f"radiomap/{service}", partial(self._command, mode))
        self.every(_PERIOD_S, self._steer, wall=False)
        if self.get_parameter("use_sim_time").value:  # the stream outlasts a clock that stops
            self.every(2 * _PERIOD_S, self._steer)
        self.every(0.2, self._report)

    def status(self) -> tuple[str, dict[str, object]]:
        follower = self._follower
        values = {"mode": follower.mode, "flown_m": round(self._flown_m), "range_m": f"{self._range_m:.0f}"}
        if follower.battery.stale:
            return "the battery's charge is unknown", {**values, "reason": follower.reason}
        return follower.reason if follower.active else "", {**values, "reason": follower.reason}

    @property
    def _flown_m(self) -> float:
        return float(self._follower.carrot.flown_m) if self._follower.carrot else 0.0

    @property
    def _range_m(self) -> float:
        return self._follower.battery.range_m(self._flown_m)

    def _resume(self, saved: Flight) -> None:
        if self._follower.carrot is None:
            self._follower.resume(Mode(saved.mode), saved.reason, from_points(saved.ahead)[0], saved.flown_m)

    def _offer(self, message: Certificate) -> None:
        route = Route(from_points(message.corners), reason=message.reason, final=message.last)
        if self._follower.offer(self.now_s, message.ticket, route):
            self._offered = message

    def _charge(self, message: BatteryState) -> None:
        if self._follower.carrot:
            self._follower.battery.report(message.location, message.percentage, self._flown_m)

    def _command(self, mode: Mode, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        try:
            self._follower.command(mode)
            response.success, response.message = True, str(mode)
        except RadiomapError as error:
            response.message = str(error)
        return response

    def _steer(self) -> None:
        follower, now_s, before = self._follower, self.now_s, self._follower.route
        setpoint_m = follower.step(now_s, *self._autopilot.locator.state(now_s))
        if follower.route is not before:
            self._flying = self._offered if follower.route else Certificate()
        if follower.route is None:  # a constant heading along a route keeps the antenna's pattern constant too
            q = self._autopilot.orientation
            if 0 < (norm := math.hypot(q.z, q.w)) < math.inf:
                self._heading = Quaternion(z=q.z / norm, w=q.w / norm)
        if setpoint_m is not None:
            setpoint = to_pose(self.header(self.settings.vehicle.frame), setpoint_m)
            setpoint.pose.orientation = self._heading
            self._setpoints.publish(setpoint)
        if (state := (follower.mode, follower.reason, follower.ticket)) != self._reported:
            if state[:2] != self._reported[:2]:
                self.get_logger().info(f"{follower.mode}: {follower.reason}" if follower.reason else str(follower.mode))
            self._reported = state
            self._report()

    def _report(self) -> None:
        follower, carrot = self._follower, self._follower.carrot
        if carrot is None:
            return
        behind_m, behind = zip(*carrot.behind, strict=True)
        flight = Flight(header=self.header(), mode=str(follower.mode), reason=str(follower.reason))
        flight.flown_m, flight.range_m, flight.ticket = self._flown_m, float(self._range_m), follower.ticket
        flight.behind, flight.behind_m = to_points(behind, self._up_m), packed("d", behind_m)
        flight.ahead = to_points(carrot.path_m, self._up_m)
        flight.route = self._flying if follower.route else Certificate()
        self._flights.publish(flight)
