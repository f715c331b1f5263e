"""A setpoint that leads the vehicle along a path, only as far as the straight way to it stays in the airspace."""

import math
from collections import deque

import numpy as np

from radiomap_ros.arrays import Floats
from radiomap_ros.settings.vehicle import VehicleSettings
from radiomap_ros.site.airspace import Airspace
from radiomap_ros.site.polyline import distances_m, points_at

_LEAD_S = 1.2  # an autopilot flies at about its distance from the setpoint each second
# A vehicle within the tolerance counts as being at the setpoint once it has come no closer for a while.
_SETTLE_S, _CLOSER_M = 1.0, 0.1
_CORNERS_KEPT = 32


class Carrot:
    """`path_m[0]` is the setpoint, and the rest is still to fly. With `stops`, it waits at every corner."""

    def __init__(
        self, airspace: Airspace, settings: VehicleSettings, stops: bool, at_m: Floats, flown_m: float
    ) -> None:
        self._airspace, self._settings, self._stops = airspace, settings, stops
        self._loose = Airspace(airspace.region.buffer(settings.tolerance_m))
        self.path_m, self.flown_m = at_m[None], flown_m
        self.behind = deque([(flown_m, at_m)], _CORNERS_KEPT)
        self._near_s, self._nearest_m, self._leading, self._on_corner = 0.0, math.inf, False, False

    @property
    def inside(self) -> bool:
        return bool(self._airspace.contains(self.path_m[0]))

    @property
    def settled(self) -> bool:
        return self._near_s >= _SETTLE_S

    def astray(self, vehicle_m: Floats) -> bool:
        """Whether something other than the setpoint has moved the vehicle."""
        leash_m = 1.5 * self._settings.tolerance_m + self._leading * _LEAD_S * self._settings.speed_mps
        if math.dist(vehicle_m, self.path_m[0]) > leash_m:
            return True
        if not self.inside:
            return bool(self._airspace.contains(vehicle_m))
        return not self._loose.allows(vehicle_m, self.path_m[0])

    def move_to(self, vehicle_m: Floats, counted: bool) -> None:
        """Drop the path and wait where the vehicle is; just inside, if it is outside by no more than the tolerance."""
        at_m = self._airspace.nearest(vehicle_m) if self._loose.contains(vehicle_m) else vehicle_m
        self.flown_m += counted * math.dist(at_m, self.path_m[0])
        self.behind.append((self.flown_m, at_m))
        self.path_m, self._leading, self._near_s = at_m[None], False, 0.0

    def cut(self) -> None:
        self.path_m = self.path_m[:1]
        self.behind.append((self.flown_m, self.path_m[0]))

    def extend(self, points_m: Floats) -> bool:
        """Add a route that starts at the end of the path, if every segment of it is legal."""
        if not (np.isfinite(points_m).all() and len(points_m) and math.dist(points_m[0], self.path_m[-1]) < 1e-3):
            return False
        points_m = np.vstack([self.path_m[-1], points_m[1:]])
        if not self._airspace.allows(points_m[:-1], points_m[1:]).all():
            return False
        self.path_m = np.vstack([self.path_m, points_m[1:][np.diff(distances_m(points_m)) > 0]])
        return True

    def step(self, vehicle_m: Floats, elapsed_s: float, go: bool) -> None:
        lead_m, speed = math.dist(vehicle_m, self.path_m[0]), self._settings.speed_mps
        self._near_s = self._near_s + elapsed_s if lead_m < self._settings.tolerance_m else 0.0
        if lead_m < self._nearest_m - _CLOSER_M:
            self._near_s, self._nearest_m = 0.0, lead_m
        self._leading &= not self.settled
        if not go or len(self.path_m) == 1 or (self._stops and self._on_corner and not self.settled):
            return
        corners_m = distances_m(self.path_m)
        most_m = min(speed * elapsed_s, _LEAD_S * speed - lead_m, corners_m[1 if self._stops else -1])
        from_m = self.path_m[0] if self.settled else self._airspace.nearest(vehicle_m)
        for along_m in (most_m, min(most_m, corners_m[1])):
            to_m = points_at(self.path_m, along_m)
            # The second clause forgives rounding along the rim.
            if along_m > 0 and (self._airspace.allows(from_m, to_m) or (self.settled and along_m <= corners_m[1])):
                passed = int(np.searchsorted(corners_m, along_m, "right"))
                self.behind.extend(zip(self.flown_m + corners_m[1:passed], self.path_m[1:passed], strict=True))
                self.path_m, self.flown_m = np.vstack([to_m, self.path_m[passed:]]), self.flown_m + along_m
                self._near_s, self._nearest_m, self._leading, self._on_corner = 0.0, math.inf, True, passed > 1
                return
