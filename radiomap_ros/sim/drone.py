"""The vehicle of a mission in one process: it follows each route exactly."""

import numpy as np

from radiomap_ros.arrays import Floats
from radiomap_ros.readings import Readings
from radiomap_ros.sim.radio import Radio
from radiomap_ros.site.flight_area import FlightArea
from radiomap_ros.site.polyline import distances_m, turns_rad

_HOVER_M = 1e-3


class Drone:
    """Reads every `spacing_m` along its track. Without a spacing, or in a hover, it reads once at each waypoint."""

    def __init__(self, radio: Radio, area: FlightArea, spacing_m: float | None) -> None:
        self.radio = radio
        self._area = area
        self._spacing_m = spacing_m
        self.track_m = [area.start_m]
        self.flown_m = 0.0  # as the budget counts it, with climbs weighed
        self._travelled_m = 0.0

    @property
    def position_m(self) -> tuple[float, ...]:
        return self.track_m[-1]

    def fly(self, points_m: Floats, waypoints_m: Floats) -> Readings:
        self.flown_m += self._area.cost_m(points_m)
        self.track_m += map(tuple, points_m[1:].tolist())
        if self._spacing_m is None or (len(waypoints_m) and np.ptp(points_m, axis=0).max() < _HOVER_M):
            return self.radio.read(waypoints_m)
        corners_m = self._travelled_m + np.r_[0, np.cumsum(np.linalg.norm(np.diff(points_m, axis=0), axis=1))]
        self._travelled_m = corners_m[-1]
        due_m = np.arange(*np.ceil(corners_m[[0, -1]] / self._spacing_m)) * self._spacing_m
        return self.radio.read(np.stack([np.interp(due_m, corners_m, axis) for axis in points_m.T], -1))


def flight_time_s(
    track_m: Floats, speed_mps: float = 8.0, acceleration_mps2: float = 3.0, miss_m: float = 2.0
) -> float:
    """From rest to rest, for a multirotor that rounds each corner on an arc starting `miss_m` before it."""
    track_m = track_m[np.r_[True, np.diff(distances_m(track_m)) > 1e-6]]
    along_m = distances_m(track_m)
    top = speed_mps**2
    radii_m = miss_m / np.maximum(np.tan(turns_rad(track_m) / 2), 1e-9)
    limits = np.r_[0, np.minimum(acceleration_mps2 * radii_m, top), 0][: len(along_m)]  # squared speeds at corners
    gain = 2 * acceleration_mps2 * along_m
    squares = np.minimum(
        np.minimum.accumulate(limits - gain) + gain, np.minimum.accumulate((limits + gain)[::-1])[::-1] - gain
    ).clip(0)
    peaks = np.minimum((squares[:-1] + squares[1:] + np.diff(gain)) / 2, top)
    ramps_s = (2 * np.sqrt(peaks) - np.sqrt(squares[:-1]) - np.sqrt(squares[1:])) / acceleration_mps2
    ramps_m = (2 * peaks - squares[:-1] - squares[1:]) / (2 * acceleration_mps2)
    return float((ramps_s + (np.diff(along_m) - ramps_m) / speed_mps).sum())
