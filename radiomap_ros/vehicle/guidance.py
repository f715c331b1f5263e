"""From a path to smooth setpoints, which slow down for a vehicle that falls behind."""

import math

from radiomap_ros.arrays import Floats
from radiomap_ros.settings.vehicle import VehicleSettings
from radiomap_ros.site.airspace import Airspace
from radiomap_ros.site.flight_area import FlightArea
from radiomap_ros.site.polyline import length_m
from radiomap_ros.vehicle.envelope import Envelope
from radiomap_ros.vehicle.plane import along, clipped, vectors
from radiomap_ros.vehicle.profile import DESCENT_SHARE, Profile
from radiomap_ros.vehicle.telemetry import Setpoint, Telemetry
from radiomap_ros.vehicle.trajectory import Trajectory
from radiomap_ros.vehicle.turns import Limits

_SLACK_SHARE = 0.15  # of the margin, by which corners may be cut; the rest is for the vehicle's own errors
_MOST_CUT_M = 8.0
_MOST_CUT_CELLS = 2.5  # by which a corner is missed
_TAKE_UP_S = 1.0
_TAKE_UP_CUTS = 3.0
_SMOOTHING_S = 0.4
_CLIMB_MPS2 = 1.0
_POSITION_GAIN = 0.5  # a second
_AT_REST_MPS = 0.5
_STILL_MPS = 0.01
_STALL_S = 6.0
# In units of `vehicle.tolerance_m`: the error at which the setpoint starts to slow, stops, and is given up.
_SLOWS = 0.4
_STOPS = 1.25
_ASTRAY = 2.5
_LEAD_S = 0.3  # of flight, by which a vehicle may run ahead of the last setpoint


class Smoothed:
    """A first-order lag on a motion, which limits its jerk and keeps its other limits. It cuts a turn by a·τ²/2."""

    def __init__(self) -> None:
        self.velocity = 0j
        self._given = 0j

    def follow(self, position: complex, velocity: complex, elapsed_s: float) -> tuple[complex, complex, complex]:
        """The smoothed position, velocity and acceleration. It is exact for a velocity that changes steadily."""
        if elapsed_s > 0:
            behind = _SMOOTHING_S * (velocity - self._given) / elapsed_s
            fading = math.exp(-elapsed_s / _SMOOTHING_S)
            self.velocity = velocity - behind + (self.velocity - self._given + behind) * fading
            self._given = velocity
        if not velocity and abs(self.velocity) < _STILL_MPS:
            self.velocity = 0j
        return position - _SMOOTHING_S * self.velocity, self.velocity, (velocity - self.velocity) / _SMOOTHING_S


class Guidance:
    """Until it is `anchored` on a vehicle at rest, it has no setpoint of its own."""

    def __init__(self, settings: VehicleSettings, envelope: Envelope, area: FlightArea) -> None:
        self._settings = settings
        self._envelope = envelope
        self._cut_m = min(_MOST_CUT_M, _MOST_CUT_CELLS * min(area.site.grid.cell_m))
        self.trajectory = Trajectory(complex(*area.home_m), 0.0)
        self.anchored = False
        self.setpoint = Setpoint()
        self._height_m = 0.0
        self._climb_mps = 0.0
        self._stalled_s = 0.0
        self._level = Smoothed()
        self._vertical = Smoothed()
        self._room: tuple[Airspace, Airspace] | None = None
        self.profile = Profile(settings)

    @property
    def still(self) -> bool:
        """Whether the setpoint has come to rest."""
        return not (self.setpoint.velocity_mps or self.setpoint.climb_mps or self.trajectory.speed_mps)

    @property
    def height_m(self) -> float:
        """Of the setpoint, before smoothing."""
        return self._height_m

    @property
    def braking_m(self) -> float:
        return self.trajectory.speed_mps**2 / (2 * self._envelope.manoeuvre_mps2)

    @property
    def needs_more(self) -> bool:
        """Whether the path must go on now, if the corners at its end are to be rounded at speed."""
        trajectory = self.trajectory
        return trajectory.left_m < self.braking_m + _TAKE_UP_S * trajectory.speed_mps + _TAKE_UP_CUTS * self._cut_m

    def release(self) -> None:
        self.anchored = False
        self.setpoint = Setpoint()
        self.trajectory.move_to(self.trajectory.position_m, counted=False)
        self.profile.clear()

    def anchor(self, now: Telemetry, counted: bool) -> bool:
        """Start from where the vehicle is, if it is at rest. The heading then stays, and the antenna's pattern too."""
        if now.position_m is None or math.hypot(abs(now.velocity_mps), now.climb_mps) > _AT_REST_MPS:
            return False
        self.trajectory.move_to(now.position_m, counted)
        self.setpoint = Setpoint(now.position_m, height_m=now.height_m, heading_rad=now.heading_rad)
        self._height_m = now.height_m
        self._climb_mps = 0.0
        self._stalled_s = 0.0
        self._level = Smoothed()
        self._vertical = Smoothed()
        self.anchored = True
        return True

    def extend(self, corners_m: Floats, area: FlightArea, halts: bool = False) -> None:
        slack_m = _SLACK_SHARE * area.leeway_m
        airspace = area.airspace
        if area.site.in_3d:
            self.profile.extend(corners_m, self.trajectory.left_m)
            self.trajectory.flown_m += area.cost_m(corners_m) - length_m(corners_m[:, :2])  # climbs are paid at once
            airspace = area.layers.at(self.profile.lowest_m)
        if self._room is None or self._room[0] is not airspace:
            self._room = airspace, Airspace(airspace.region.buffer(slack_m, quad_segs=2))
        limits = Limits(
            speed_mps=self._settings.speed_mps,
            acceleration_mps2=self._envelope.manoeuvre_mps2,
            cut_m=self._cut_m,
            airspace=airspace,
            slack_m=slack_m,
            room=self._room[1],
            can_turn=self._envelope.can_turn,
        )
        self.trajectory.extend(vectors(corners_m), limits, halts)

    def lost(self, now: Telemetry) -> bool:
        """Whether the vehicle has been moved away from the setpoint, or has stood short of it for some time."""
        return max(self._errors_m(now)) > _ASTRAY * self._settings.tolerance_m or self._stalled_s > _STALL_S

    def arrived(self, now: Telemetry) -> bool:
        near = now.position_m is not None and max(self._errors_m(now)) < self._settings.tolerance_m / 2
        return near and self.trajectory.ended and self.still

    def step(
        self, now: Telemetry, elapsed_s: float, go: bool, height_m: float | None, most_mps: float = math.inf
    ) -> Setpoint:
        """Without `go` it brakes along the path, and without a height it levels off."""
        trajectory = self.trajectory
        level_m, vertical_m = self._errors_m(now)
        standing = math.hypot(abs(now.velocity_mps), now.climb_mps) < _AT_REST_MPS / 2
        short = max(level_m, vertical_m) > self._settings.tolerance_m / 2
        self._stalled_s = self._stalled_s + elapsed_s if standing and short else 0.0
        wanted_mps = min(go * self._pace(level_m) * self._envelope.speed_mps(trajectory.heading), most_mps)
        pickup_mps2 = self._envelope.pickup_mps2(trajectory.heading, trajectory.speed_mps, trajectory.turning_mps2)
        trajectory.advance(elapsed_s, wanted_mps, pickup_mps2)
        self._climb(height_m, self._pace(vertical_m), elapsed_s)
        level = self._level.follow(trajectory.position_m, trajectory.velocity_mps, elapsed_s)
        height, climb, acceleration = self._vertical.follow(self._height_m, self._climb_mps, elapsed_s)
        self.setpoint = Setpoint(*level, height.real, climb.real, acceleration.real, self.setpoint.heading_rad)
        return self.setpoint if now.position_m is not None else self.setpoint._replace(position_m=None)

    def as_velocity(self, setpoint: Setpoint, now: Telemetry) -> Setpoint:
        """With the position loop closed here. ArduPilot drops positions outside its fence, even on the way back in."""
        if setpoint.position_m is None or now.position_m is None:
            return setpoint
        velocity_mps = setpoint.velocity_mps + _POSITION_GAIN * (setpoint.position_m - now.position_m)
        climb_mps = setpoint.climb_mps + _POSITION_GAIN * (setpoint.height_m - now.height_m)
        return setpoint._replace(position_m=None, velocity_mps=velocity_mps, climb_mps=climb_mps)

    def _climb(self, height_m: float | None, pace: float, elapsed_s: float) -> None:
        way_m = 0.0 if height_m is None else height_m - self._height_m
        rate_mps = self._settings.climb_mps * (1.0 if way_m > 0 else DESCENT_SHARE)
        wanted_mps = math.copysign(min(pace * rate_mps, math.sqrt(_CLIMB_MPS2 * abs(way_m)), abs(way_m)), way_m)
        if abs(wanted_mps) < _STILL_MPS:
            wanted_mps = 0.0
        change_mps = clipped(wanted_mps - self._climb_mps, -_CLIMB_MPS2 * elapsed_s, _CLIMB_MPS2 * elapsed_s)
        self._height_m += (self._climb_mps + change_mps / 2) * elapsed_s
        self._climb_mps += change_mps

    def _pace(self, error_m: float) -> float:
        return clipped((_STOPS - error_m / self._settings.tolerance_m) / (_STOPS - _SLOWS), 0.0, 1.0)

    def _errors_m(self, now: Telemetry) -> tuple[float, float]:
        """Horizontal and vertical, from the last setpoint. Being a little ahead of that is no error."""
        if now.position_m is None or self.setpoint.position_m is None:
            return 0.0, 0.0
        error_m = now.position_m - self.setpoint.position_m
        heading = self.trajectory.heading
        lead_m = clipped(along(error_m, heading), 0.0, _LEAD_S * self.trajectory.speed_mps)
        return abs(error_m - lead_m * heading), abs(now.height_m - self.setpoint.height_m)
