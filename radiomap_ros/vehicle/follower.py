"""What the vehicle does next: fly the planner's route, or hold for a named reason. It never plans."""

import math
import time
from enum import StrEnum

import numpy as np

from radiomap_ros.arrays import Floats
from radiomap_ros.errors import RadiomapError
from radiomap_ros.planning.route import Route
from radiomap_ros.settings.settings import Settings
from radiomap_ros.site.polyline import length_m
from radiomap_ros.site.site import Site
from radiomap_ros.vehicle.battery import Battery
from radiomap_ros.vehicle.carrot import Carrot

_LONGEST_STEP_S = 0.5
_CLIMB_LEAD_M = 2.0


class Mode(StrEnum):
    WAITING = "waiting"
    SURVEYING = "surveying"
    PAUSED = "paused"
    RETURNING = "returning"
    FINISHED = "finished"


class Follower:
    """A route is taken up only if it carries the current `ticket`, which changes whenever the path's end does."""

    def __init__(self, site: Site, settings: Settings) -> None:
        self._site, self._airspace, self._settings = site, site.airspace, settings.vehicle
        self._stops = settings.planner.protocol == "paper"
        self.battery = Battery(settings.vehicle)
        self.mode, self.reason, self.ticket = Mode.WAITING, "", time.time_ns()
        self.carrot: Carrot | None = None  # until `resume`
        self.route: Route | None = None  # the one being flown
        self._offered: Route | None = None
        self._offered_s = self._stepped_s = -math.inf
        self._setpoint_m: Floats | None = None

    @property
    def active(self) -> bool:
        return self.mode in (Mode.SURVEYING, Mode.RETURNING)

    @property
    def homing(self) -> bool:
        """Whether the survey's last route is being flown."""
        return bool(self.route and self.route.final)

    def resume(self, mode: Mode, reason: str, at_m: Floats, flown_m: float) -> None:
        """Carry on from the journal's record. Until then the vehicle holds."""
        self.carrot = Carrot(self._airspace, self._settings, self._stops, at_m, flown_m)
        self.mode = Mode.SURVEYING if mode is Mode.WAITING and self._settings.autostart else mode
        self.reason = reason

    def command(self, mode: Mode) -> None:
        if self.carrot is None:
            raise RadiomapError("the belief node has not yet opened the journal")
        if mode is not Mode.SURVEYING and self.mode in (Mode.WAITING, Mode.FINISHED):
            raise RadiomapError(f"no survey is under way: it is {self.mode}")
        if mode is not self.mode:
            self.mode = mode
            self.carrot.cut()
            self._forget_routes()

    def offer(self, now_s: float, ticket: int, route: Route) -> bool:
        """Whether the route continues the path, and so replaces the one on offer."""
        if ticket == self.ticket:
            self._offered, self._offered_s = route, now_s
        return ticket == self.ticket

    def step(self, now_s: float, local_m: Floats | None, origin_m: Floats | None) -> Floats | None:
        """The setpoint in the autopilot's frame, given `Locator.state`. None until the first pose."""
        elapsed_s, self._stepped_s = min(max(now_s - self._stepped_s, 0), _LONGEST_STEP_S), now_s
        if local_m is None or origin_m is None or self.carrot is None:
            if self.mode is not Mode.FINISHED:
                self.reason = "waiting for the journal" if self.carrot is None else "the position is stale"
            if local_m is not None and not self._near(local_m, self._setpoint_m):
                self._setpoint_m = local_m
            return self._setpoint_m
        carrot, position_m = self.carrot, local_m + origin_m
        self.battery.age(elapsed_s)
        if carrot.astray(position_m[:2]):
            carrot.move_to(position_m[:2], counted=self.mode not in (Mode.WAITING, Mode.FINISHED))
            self._forget_routes()
        climb_m = self._site.altitude_m - position_m[2] if self._site.altitude_m is not None else 0.0
        hold = self._hold(carrot, now_s, climb_m) or self._take_route(carrot, now_s, elapsed_s)
        carrot.step(position_m[:2], elapsed_s, go=not hold)
        if self.mode is not Mode.FINISHED:
            self.reason = hold or (self.route.reason if self.route else "")
        if self.homing and len(carrot.path_m) == 1 and carrot.settled:
            self.mode = Mode.FINISHED
        up_m = local_m[2] + np.clip(climb_m, -_CLIMB_LEAD_M, _CLIMB_LEAD_M)
        if not (self.active and carrot.inside):
            held_m = (local_m if self._setpoint_m is None else self._setpoint_m)[2]
            up_m = held_m if abs(held_m - local_m[2]) <= self._settings.tolerance_m else local_m[2]
        self._setpoint_m = np.r_[carrot.path_m[0] - origin_m[:2], up_m]
        return self._setpoint_m

    def _hold(self, carrot: Carrot, now_s: float, climb_m: float) -> str:
        if not self.active:
            return "paused" if self.mode is Mode.PAUSED else "waiting for the start service"
        if not carrot.inside:
            return "outside the airspace"
        if self.mode is Mode.SURVEYING and math.isnan(self.battery.range_m(carrot.flown_m)):
            return "the battery's charge is unknown"
        if abs(climb_m) > 2 * self._settings.tolerance_m:
            return "not yet at the survey altitude"
        if self.route and not self.homing and abs(now_s - self._offered_s) > self._settings.route_stale_s:
            return "the route is stale"
        return ""

    def _take_route(self, carrot: Carrot, now_s: float, elapsed_s: float) -> str:
        """As late as flying on allows, so that the newest is taken. Returns the reason if there is none to fly."""
        if self.homing:
            return ""
        left_m, way_home_m = length_m(carrot.path_m), math.dist(carrot.path_m[-1], self._site.home_m)
        if left_m and self.battery.range_m(carrot.flown_m) < left_m + way_home_m:
            carrot.cut()
            self._forget_routes()
        if left_m > self._settings.speed_mps * elapsed_s:
            return ""
        route, problem = self._offered, "waiting for a route"
        if route and abs(now_s - self._offered_s) <= self._settings.route_stale_s:
            if len(route.points_m) == 1 and not route.final:
                problem = route.reason or problem
            elif carrot.extend(route.points_m):
                self._forget_routes()
                self.route = route
                return ""
            else:
                problem = "the route leaves the airspace"
        return "" if len(carrot.path_m) > 1 else problem

    def _forget_routes(self) -> None:
        self.route, self._offered, self.ticket = None, None, self.ticket + 1

    def _near(self, local_m: Floats, setpoint_m: Floats | None) -> bool:
        return setpoint_m is not None and math.dist(local_m, setpoint_m) <= 1.5 * self._settings.tolerance_m
