"""From the autopilot's reports to positions in the site's frame, wherever the autopilot's origin lies."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from radiomap_ros.arrays import Floats
from radiomap_ros.errors import RadiomapError
from radiomap_ros.settings.vehicle import VehicleSettings
from radiomap_ros.site.datum import Datum
from radiomap_ros.site.site import Site
from radiomap_ros.vehicle.track import Track

_SETTLE_S = 3.0
_FARTHEST_M = 1e7
_NOMINAL = Datum(47.397742, 8.545594)  # where PX4's simulation starts


class Fix(NamedTuple):
    latitude: float
    longitude: float
    above_sea_m: float
    height_m: float  # above the take-off point


def datum_of(site: Site) -> Datum:
    """A traced world lies nowhere on Earth, so it is given a place."""
    return site.datum or _NOMINAL


class Locator:
    """East and north come from the fix, and up from the height above the take-off point."""

    def __init__(self, site: Site, settings: VehicleSettings) -> None:
        self._datum = datum_of(site)
        self._settings = settings
        self._datum.to_degrees([0, 0])  # loads the projection now, and not between two setpoints
        self.track = Track(settings, _SETTLE_S)  # in the site's frame
        self.local = Track(settings, 0.0)  # in the autopilot's
        self._height_m = math.nan
        self._offset_m = np.zeros(3)
        self._offset_s = -math.inf

    def pose(self, time_s: float, local_m: Sequence[float]) -> None:
        jumps = self.local.jumps
        self.local.add(time_s, _checked(local_m))
        if self.local.jumps > jumps:
            self._offset_s = -math.inf
        if self._settings.positioning == "local":
            self.track.add(time_s, local_m)

    def height(self, height_m: float) -> None:
        (self._height_m,) = _checked([height_m])

    def fix(self, time_s: float, latitude: float, longitude: float) -> None:
        if not (abs(latitude) <= 90 and abs(longitude) <= 180) or latitude == longitude == 0:
            raise RadiomapError("no GPS fix")
        if self._settings.positioning == "gps" and not math.isnan(self._height_m):
            self.track.add(time_s, _checked([*self._datum.to_metres(latitude, longitude).tolist(), self._height_m]))

    def state(self, now_s: float) -> tuple[Floats | None, Floats | None]:
        """The local position, and the local origin in the site's frame. Each is None unless it is fresh."""
        both_s = min(self.track.latest_s, self.local.latest_s)
        stale_s = self._settings.pose_stale_s
        site_m = self.track.at(both_s)
        local_m = self.local.at(both_s)
        if site_m is not None and local_m is not None:
            self._offset_m = site_m - local_m
            self._offset_s = both_s
        if abs(now_s - self.local.latest_s) > stale_s:
            return None, None
        return self.local.at(self.local.latest_s), self._offset_m if abs(now_s - self._offset_s) <= stale_s else None


def _checked(point_m: Sequence[float]) -> Sequence[float]:
    if not all(abs(value) < _FARTHEST_M for value in point_m):
        raise RadiomapError("not a possible position")
    return point_m
