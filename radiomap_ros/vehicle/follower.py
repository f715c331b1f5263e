"""What the vehicle does next: fly the planner's route, fly home, or hold for a named reason."""

import json
import math
from typing import NamedTuple

import numpy as np

from radiomap_ros.errors import RadiomapError
from radiomap_ros.planning.reasons import Hold, Reason, Stop, reason_of
from radiomap_ros.planning.route import Route
from radiomap_ros.settings.settings import Settings
from radiomap_ros.site.flight_area import FlightArea
from radiomap_ros.site.polyline import length_m
from radiomap_ros.vehicle.battery import Battery
from radiomap_ros.vehicle.envelope import Envelope
from radiomap_ros.vehicle.guidance import Guidance
from radiomap_ros.vehicle.homing import Homing
from radiomap_ros.vehicle.orders import Mode, Orders
from radiomap_ros.vehicle.path_points import PathPoints
from radiomap_ros.vehicle.profile import Demand
from radiomap_ros.vehicle.routes import Routes
from radiomap_ros.vehicle.sortie import Sortie
from radiomap_ros.vehicle.telemetry import Contact, Phase, Setpoint, Telemetry
from radiomap_ros.vehicle.tenancy import Tenancy
from radiomap_ros.vehicle.trajectory import Trajectory

_LONGEST_STEP_S = 0.5
_NEAR_HOME_M = 5.0  # from where it goes home without climbing first
_FARTHEST_STRAY_M = 50.0  # beyond the airspace, from where it comes back unless a pilot put it there
_MOST_SETBACKS = 3
_RECOVERED_M = 40.0  # flown, after which earlier setbacks are forgotten
_PATIENCE = 6  # times `vehicle.route_stale_s` without a route, before it flies home


class Record(NamedTuple):
    """What the journal keeps of the follower."""

    mode: Mode
    reason: Reason | None
    at_m: complex
    flown_m: float
    memory: str = ""  # JSON


class Follower:
    """It needs the planner only for surveying. It finds its own way back from the margin, and its own way home."""

    def __init__(self, area: FlightArea, settings: Settings) -> None:
        self._site = area.site
        self._settings = settings.vehicle
        self.envelope = Envelope(settings.vehicle)
        self._sortie = Sortie()
        self._guidance = Guidance(settings.vehicle, self.envelope, area)
        self.orders = Orders(settings.vehicle)
        self.routes = Routes(settings.vehicle.route_stale_s)
        self.battery = Battery(settings.vehicle, self.envelope)
        self.homing = Homing(area, settings, self.battery)
        self.path = PathPoints(area.site, self._guidance, self.homing)
        self.tenancy = Tenancy(self.homing) if settings.in_fleet else None
        self.resumed = False
        self.closing = False
        self.hold: Hold | None = Hold.NO_JOURNAL
        self.setbacks = 0  # times in a row that the vehicle did not follow
        self._now = Telemetry()
        self._homeward = False  # the path ends at home, and the flight with it
        self._abandoned = False  # the path is no longer wanted, so the vehicle brakes along it
        self._strayed = True  # it was not a pilot who brought it to where it is
        self._setback_m = 0.0
        self._idle_s = 0.0

    @property
    def trajectory(self) -> Trajectory:
        return self._guidance.trajectory

    @property
    def reason(self) -> Reason | None:
        return self.orders.stop if self.orders.mode is Mode.FINISHED else self.hold or self.orders.stop

    @property
    def problem(self) -> Reason | None:
        """What needs the crew's attention."""
        if self.hold and not self.hold.routine:
            return self.hold
        return None if self.battery.known and not self.battery.silent else Hold.NO_CHARGE

    @property
    def moving(self) -> bool:
        return not self._guidance.still

    def record(self) -> Record:
        memory = {
            "started": self.orders.started,
            "stop": self.orders.stop or "",
            "strayed": self._strayed,
            "sortie": self._sortie.memory(),
            "battery": self.battery.memory(),
        }
        trajectory = self.trajectory
        return Record(self.orders.mode, self.reason, trajectory.position_m, trajectory.flown_m, json.dumps(memory))

    def resume(self, record: Record) -> None:
        """Carry on from the journal. A start still holds only if the vehicle has been in the air ever since."""
        memory = json.loads(record.memory or "{}")
        stop = reason_of(memory["stop"]) if memory else record.reason
        self._guidance.trajectory = Trajectory(record.at_m, record.flown_m)
        self.orders.mode = record.mode
        self.orders.stop = stop if isinstance(stop, Stop) else None
        self.orders.started = memory.get("started", record.mode is not Mode.WAITING)
        self._strayed = memory.get("strayed", True)
        if memory:
            self.battery.recall(memory["battery"])
        if not self._sortie.recall(memory.get("sortie", {})):
            self.orders.end_flight()
        self.resumed = True

    def command(self, mode: Mode) -> None:
        """The operator's start, pause or end."""
        if not self.resumed:
            raise RadiomapError("the belief node has not yet opened the journal")
        if self.homing.due and self._now.flying and mode is not Mode.RETURNING:
            raise RadiomapError(f"{self.homing.due}; the pilot can take over by changing the mode")
        before = self.orders.mode
        self.orders.command(mode, self._now)
        if self.orders.mode is not before:
            self._abandon_path()

    def offer(self, ticket: int, route: Route) -> bool:
        return self.routes.offer(ticket, route, self._now.time_s)

    def step(self, now: Telemetry) -> Setpoint | None:
        """None leaves the vehicle to its pilot."""
        before = self._now
        self._now = now
        self._observe(before, now)
        self.path.observe(now.height_m)
        elapsed_s = min(now.time_s - before.time_s, _LONGEST_STEP_S)
        guidance = self._guidance
        self.hold = self._bar(now)
        if not now.steerable:
            self._strayed &= not now.flying
            self.setbacks = 0
            self._let_go()
            return None
        if guidance.anchored and guidance.lost(now):
            self._give_up_path()
        if self.hold or self._abandoned or not self.orders.active:
            if not guidance.still:
                return guidance.step(now, elapsed_s, go=False, height_m=self._braking_height_m(now))
            self._let_go()
            return None
        if not guidance.anchored:
            if not guidance.anchor(now, counted=True):
                self.hold = Hold.BRAKING
                return Setpoint()
            self.routes.forget()
        return self._fly(now, elapsed_s)

    def _observe(self, before: Telemetry, now: Telemetry) -> None:
        self.envelope.observe(now)
        self.battery.observe(now, now.time_s - before.time_s)
        if not self._sortie.follow(now):
            self.orders.end_flight()
        if self.homing.locate(now, self._sortie.take_off_m):
            self._abandon_path()
        self._take_room(now)
        self.homing.update(now, self.envelope.manoeuvre_mps2)
        if self.resumed:
            self.orders.follow_pilot(before, now)
        if self.homing.due and self.orders.under_way:
            self._go_home(self.homing.due)

    def _take_room(self, now: Telemetry) -> None:
        if self.tenancy and self.tenancy.waiting(now) and self.tenancy.take(now, self.path.ahead_m):
            self.routes.ask_again()
            if not (self.homing.area and self.homing.area.allows(self.path.ahead_m)):
                self._abandon_path()

    def _bar(self, now: Telemetry) -> Hold | None:
        """What keeps it from steering at all."""
        if not self.resumed:
            return Hold.NO_JOURNAL
        if now.contact is not Contact.GOOD:
            return Hold.UNSUPPORTED if now.contact is Contact.UNSUPPORTED else Hold.NO_AUTOPILOT
        if not self.orders.active:
            return self.orders.hold
        bars = (
            (self.closing, Hold.CLOSING),
            (not now.guided or now.phase is Phase.LANDING, Hold.PILOT),
            (now.phase is Phase.TAKING_OFF, Hold.TAKING_OFF),
            (now.position_m is None, Hold.STALE_POSITION),
            (self._sortie.take_off_m is None, Hold.NO_HOME),
            (self.homing.ungrounded, Hold.UNGROUNDED),
            (now.fence is None, Hold.READING_FENCE),
            (bool(self.tenancy and not self.homing.room_wkt), Hold.NO_FLEET),
            (self.homing.area is None, Hold.WRONG_PAD if self.tenancy else Hold.AUTOPILOT_FENCE),
            (self._site.in_3d and not self.homing.under_ceiling, Hold.AUTOPILOT_FENCE),  # no lower way is known safe
        )
        return next((hold for barred, hold in bars if barred), None)

    def _fly(self, now: Telemetry, elapsed_s: float) -> Setpoint:
        area = self.homing.area
        trajectory = self.trajectory
        assert area
        hold = self._extend_path(area, now) or self._traffic()
        away = self.homing.way_m > _NEAR_HOME_M
        self._idle_s = self._idle_s + elapsed_s if hold and away else 0.0
        if self._idle_s > _PATIENCE * self._settings.route_stale_s and hold is not Hold.OUTSIDE:
            self._go_home(Stop.SILENT_BATTERY if hold is Hold.NO_CHARGE else Stop.NO_PLANNER)
        demand = None if hold else self._demand(area, now)
        if demand and not demand.speed_mps:
            hold = Hold.CLIMBING
        setpoint = self._guidance.step(now, elapsed_s, not hold, *(demand or [None]))
        recovered = trajectory.flown_m > self._setback_m + _RECOVERED_M
        if recovered and self.setbacks < _MOST_SETBACKS:
            self.setbacks = 0
        self.hold = Hold.NOT_FOLLOWING if self.setbacks and not recovered and not hold else hold
        if self._homeward and self._guidance.arrived(now):
            self.orders.mode = Mode.FINISHED
        return self._guidance.as_velocity(setpoint, now) if self.setbacks >= _MOST_SETBACKS else setpoint

    def _demand(self, area: FlightArea, now: Telemetry) -> Demand | None:
        """None where it keeps its height."""
        guidance = self._guidance
        trajectory = self.trajectory
        height_m = self.homing.height_m
        last_metres = self._homeward and trajectory.left_m <= _NEAR_HOME_M
        if self._site.in_3d and not (self._homeward and trajectory.ended):
            braking_mps2 = self.envelope.manoeuvre_mps2
            return guidance.profile.demand(area, trajectory, self.homing.base_m, guidance.height_m, braking_mps2)
        if trajectory.ended or last_metres or height_m is None:
            return None
        return Demand(height_m, 0.0 if abs(height_m - now.height_m) > 2 * self._settings.tolerance_m else math.inf)

    def _extend_path(self, area: FlightArea, now: Telemetry) -> Hold | None:
        """Returns why it cannot fly on."""
        if self._homeward:
            return None
        end_m = self.path.end_m
        if self.trajectory.ended and len(back_m := area.step_back(end_m)) > 1:
            strayed = self._strayed and length_m(back_m[:, :2]) < _FARTHEST_STRAY_M and area.clears_buildings(back_m)
            if not (area.within_fence(end_m) or strayed):
                return Hold.OUTSIDE
            self._guidance.extend(back_m, area)
            self.routes.forget()
            return None
        self._strayed = True
        if self.orders.mode is Mode.RETURNING:
            self._guidance.extend(area.way_home(end_m), area)
            self._homeward = True
            return None
        if not self.battery.known:
            return Hold.NO_CHARGE
        if self.tenancy and not self.tenancy.ready:
            return Hold.NO_FLEET if self.trajectory.ended else None
        if not self.homing.under_ceiling:
            return Hold.AUTOPILOT_FENCE
        return self._take_route(area, now)

    def _traffic(self) -> Hold | None:
        room = self.tenancy and self.tenancy.room
        blocked = room and len(room.strays_m) and room.blocks(self.path.ahead_m, self._guidance.braking_m)
        return Hold.TRAFFIC if blocked else None

    def _braking_height_m(self, now: Telemetry) -> float | None:
        """Among hills and buildings, it keeps to the path's heights until it stands."""
        area = self.homing.area
        follows = self._site.in_3d and self.trajectory.speed_mps and self.homing.under_ceiling
        demand = self._demand(area, now) if area and follows else None
        return demand.height_m if demand else None

    def _take_route(self, area: FlightArea, now: Telemetry) -> Hold | None:
        """As late as flying on allows, so that the newest is taken."""
        trajectory = self.trajectory
        flying = self.routes.flying
        if trajectory.ended or (self._guidance.needs_more and not (flying and flying.halts)):
            route = self.routes.take(trajectory.end_m, area, now.time_s)
            if isinstance(route, Route):
                self._follow(route, area)
            elif trajectory.ended:
                return route
        return None

    def _follow(self, route: Route, area: FlightArea) -> None:
        if isinstance(route.reason, Stop):
            self._guidance.extend(np.vstack([route.points_m, route.way_home_m]), area)
            self.orders.stop = route.reason
            self._homeward = True
        else:
            self._guidance.extend(route.points_m, area, route.halts)
            self.orders.stop = None

    def _go_home(self, stop: Stop) -> None:
        """A last route that is hardly longer than the way home is kept."""
        if self.orders.mode is not Mode.RETURNING:
            self.orders.send_home(stop)
            if not (self._homeward and self.trajectory.left_m <= self.homing.way_m + 2 * self._guidance.braking_m):
                self._abandon_path()

    def _give_up_path(self) -> None:
        """The vehicle did not follow. It starts again from where it comes to rest, and soon tries for home."""
        self._guidance.release()
        self._abandon_path()
        self._abandoned = False
        self.setbacks += 1
        self._setback_m = self.trajectory.flown_m
        if self.setbacks >= _MOST_SETBACKS and self.orders.under_way:
            self.orders.send_home(Stop.STALLED)

    def _abandon_path(self) -> None:
        self._abandoned = self._guidance.anchored
        self._homeward = False
        self.routes.forget()

    def _let_go(self) -> None:
        """The path's start keeps to the vehicle, so that the planner previews from there. A pilot's detour counts."""
        if self._guidance.anchored:
            self._guidance.release()
            self._abandon_path()
        position_m = self._now.position_m
        if position_m is not None and abs(position_m - self.trajectory.position_m) > 2 * self._settings.tolerance_m:
            self.trajectory.move_to(position_m, counted=self.orders.under_way)
            self.routes.forget()
