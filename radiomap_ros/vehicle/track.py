"""The vehicle's recent positions, with jumps and dropouts left out."""

import math
from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from radiomap_ros.arrays import Floats
from radiomap_ros.settings.vehicle import VehicleSettings

MEMORY_S = 60.0
_FASTEST_MPS = 30.0  # a pilot may fly faster than the survey does


class Track:
    """After a jump, positions are rejected until they have been steady for `settle_s`."""

    def __init__(self, settings: VehicleSettings, settle_s: float) -> None:
        self._settings = settings
        self._settle_s = settle_s
        self._times: list[float] = []
        self._points: list[Sequence[float] | None] = []  # None where rejected
        self._last: Sequence[float] = ()
        self._jumped_s = -math.inf
        self.jumps = 0

    @property
    def latest_s(self) -> float:
        return self._times[-1] if self._times else -math.inf

    def add(self, time_s: float, point_m: Sequence[float]) -> None:
        """`point_m` is finite. Without time to settle, a jump forgets all that came before it."""
        elapsed_s = time_s - self.latest_s
        if elapsed_s < -self._settings.pose_stale_s:  # the clock was set back
            self._forget(len(self._times))
            self._jumped_s = -math.inf
        elif elapsed_s <= 0:
            return
        reach_m = self._settings.jump_m + max(_FASTEST_MPS, 2 * self._settings.speed_mps) * elapsed_s
        if self._times and math.dist(point_m, self._last) > reach_m:
            self.jumps += 1
            self._jumped_s = time_s
            self._forget(0 if self._settle_s else len(self._times))
        self._last = point_m
        self._times.append(time_s)
        self._points.append(point_m if time_s >= self._jumped_s + self._settle_s else None)
        if time_s - self._times[0] > 2 * MEMORY_S:
            self._forget(bisect_left(self._times, time_s - MEMORY_S))

    def at(self, time_s: float) -> Floats | None:
        """Interpolated between two good positions that are close in time; never extrapolated."""
        later = bisect_left(self._times, time_s)
        if later == len(self._times):
            return None
        earlier = later if self._times[later] == time_s else later - 1
        first = self._points[earlier]
        second = self._points[later]
        gap_s = self._times[later] - self._times[earlier]
        if earlier < 0 or first is None or second is None or gap_s > self._settings.pose_stale_s:
            return None
        share = (time_s - self._times[earlier]) / gap_s if gap_s else 0.0
        return np.array([a + share * (b - a) for a, b in zip(first, second, strict=True)])

    def _forget(self, count: int) -> None:
        del self._times[:count], self._points[:count]
