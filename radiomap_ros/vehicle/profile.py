"""The height to fly at, over hills and buildings and between levels, and the speed at which the climb keeps up."""

import math
from typing import NamedTuple

import numpy as np

from radiomap_ros.arrays import Floats
from radiomap_ros.settings.vehicle import VehicleSettings
from radiomap_ros.site.flight_area import FlightArea
from radiomap_ros.site.layers import Layers
from radiomap_ros.site.polyline import distances_m
from radiomap_ros.vehicle.plane import clipped, points
from radiomap_ros.vehicle.trajectory import Trajectory

DESCENT_SHARE = 0.6  # of the climb rate
_STEP_M = 1.0
_NEAR_STEPS = 3
_LEAD_S = 1.2  # by which the height's setpoint lags its goal
_LOOK_S = 2.0  # beyond the braking distance
_RATE_SHARE = 0.8  # of the climb rate, that slopes may ask for
_SLACK_M = 1.0  # that the setpoint may lie under the floor
# Off the route's height, it starts to slow at the first and stands at the second.
_SLOWS_M = 2.5
_STANDS_M = 5.0


class Demand(NamedTuple):
    height_m: float  # above the take-off point
    speed_mps: float  # the most


class Profile:
    """The route's heights are followed roughly, by the distance left. The floor is kept by the path's own places."""

    def __init__(self, settings: VehicleSettings) -> None:
        self._settings = settings
        self._to_end_m = np.zeros(0)  # ascending: the last corner comes first
        self._heights_m = np.zeros(0)  # above the ground
        self._room: tuple[FlightArea, Layers] | None = None

    @property
    def lowest_m(self) -> float:
        return float(self._heights_m.min(initial=math.inf))

    def clear(self) -> None:
        self._to_end_m = np.zeros(0)
        self._heights_m = np.zeros(0)

    def extend(self, corners_m: Floats, left_m: float) -> None:
        """By `[n, 3]` corners, where `left_m` of the path before them is still to fly."""
        along_m = distances_m(corners_m[:, :2]) + 1e-6 * np.arange(len(corners_m))  # a vertical step keeps its order
        kept = slice(np.searchsorted(self._to_end_m, left_m) + 1)
        self._to_end_m = np.r_[along_m[-1] - along_m[::-1], along_m[-1] + 1e-6 + self._to_end_m[kept]]
        self._heights_m = np.r_[corners_m[::-1, 2], self._heights_m[kept]]

    def height_m(self, left_m: float) -> float | None:
        """Above the ground, with so much still to fly. None without a route."""
        return float(np.interp(left_m, self._to_end_m, self._heights_m)) if len(self._heights_m) else None

    def demand(
        self, area: FlightArea, trajectory: Trajectory, base_m: float, height_m: float, braking_mps2: float
    ) -> Demand:
        """`base_m` is the ground at the take-off point, and `height_m` the setpoint's present height above that."""
        speed_mps = trajectory.speed_mps
        ahead_m = np.arange(0, speed_mps**2 / (2 * braking_mps2) + _LOOK_S * speed_mps + 2 * _NEAR_STEPS, _STEP_M)
        xy_m = points(trajectory.ahead(ahead_m.tolist()))
        ground_m = area.site.scenery.ground_m(xy_m) - base_m
        floor_m = self._layers(area).floor_m(xy_m)
        lead = min(round(_LEAD_S * speed_mps / _STEP_M), len(ahead_m) - 1)
        route_m = self.height_m(trajectory.left_m - ahead_m[lead])
        above_m = max(floor_m.max(), -math.inf if route_m is None else route_m)  # it is always legal to climb early
        wanted_m = max(ground_m[lead] + above_m, (ground_m + floor_m)[:_NEAR_STEPS].max())
        too_low = ground_m + floor_m > height_m + _SLACK_M
        off_m = abs(wanted_m - height_m - (ground_m[lead] - ground_m[0]))  # the slope ahead is no lag
        limits_mps = [
            self._slope_limit_mps(ground_m, ahead_m, braking_mps2),
            math.sqrt(braking_mps2 * max(ahead_m[too_low].min(initial=math.inf) - _STEP_M, 0)),
            self._settings.speed_mps * clipped((_STANDS_M - off_m) / (_STANDS_M - _SLOWS_M), 0, 1),
        ]
        return Demand(float(wanted_m), float(min(limits_mps)))

    def _slope_limit_mps(self, ground_m: Floats, ahead_m: Floats, braking_mps2: float) -> float:
        slopes = np.diff(ground_m) / _STEP_M
        rates_mps = _RATE_SHARE * self._settings.climb_mps * np.where(slopes > 0, 1, DESCENT_SHARE)
        return math.sqrt(np.min((rates_mps / np.maximum(abs(slopes), 1e-3)) ** 2 + braking_mps2 * ahead_m[:-1]))

    def _layers(self, area: FlightArea) -> Layers:
        """Only obstacles raise the floor: corners are cut a little beyond the airspace, and a vehicle strays there."""
        if self._room is None or self._room[0] is not area:
            top = area.airspace.region
            beyond = top.envelope.buffer(1e4).difference(top.buffer(-0.1))
            slack_m = 0.2 * area.leeway_m + 0.05
            self._room = area, area.layers.changed(lambda region: region.buffer(slack_m, quad_segs=2).union(beyond))
        return self._room[1]
