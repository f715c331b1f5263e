"""The site's own geodetic origin, and every conversion between metres and degrees."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from radiomap_ros.arrays import Floats
from radiomap_ros.errors import RadiomapError

if TYPE_CHECKING:
    from pyproj import Proj


@dataclass(frozen=True)
class Datum:
    """Local metres are east and north of this WGS 84 point, on a transverse Mercator centred there."""

    latitude: float
    longitude: float

    def __post_init__(self) -> None:
        if not (abs(self.latitude) <= 90 and abs(self.longitude) <= 180):
            raise RadiomapError(f"{self.latitude}, {self.longitude} is not a latitude and a longitude in degrees")

    @property
    def crs(self) -> str:
        return f"+proj=tmerc +lat_0={self.latitude:.10f} +lon_0={self.longitude:.10f} +datum=WGS84 +units=m"

    @cached_property
    def _projection(self) -> "Proj":
        from pyproj import Proj

        return Proj(self.crs)

    def to_metres(self, latitude: ArrayLike, longitude: ArrayLike) -> Floats:
        """`[..., 2]` east and north."""
        return np.stack(self._projection(longitude, latitude), -1)

    def to_degrees(self, xy_m: ArrayLike) -> Floats:
        """`[..., 2]` latitude and longitude."""
        xy = np.asarray(xy_m, float)
        return np.stack(self._projection(xy[..., 0], xy[..., 1], inverse=True)[::-1], -1)


def moved(xy_m: Floats, old: Datum | None, new: Datum | None) -> Floats:
    """From one datum's metres to another's."""
    return new.to_metres(*old.to_degrees(xy_m).T) if old and new and old != new else xy_m
