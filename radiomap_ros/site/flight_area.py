"""A site as one flight has it: where it takes off, where it may go from there, and the one way home."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from radiomap_ros.arrays import Floats
from radiomap_ros.site.airspace import Airspace
from radiomap_ros.site.polyline import without_repeats
from radiomap_ros.site.site import Site


@dataclass(frozen=True, eq=False)
class FlightArea:
    site: Site
    home_m: tuple[float, float]
    margin_m: float = 0.0  # the fence lies this far beyond the airspace
    narrowed: Airspace | None = None  # where this flight has less room than the site, as under an autopilot's fence

    @classmethod
    def nearest_datum(cls, site: Site) -> "FlightArea":
        """Home is the datum where a fence has room there, or else the centre of the free cell nearest to it."""
        if site.airspace_wkt and site.airspace.contains((0, 0)):
            return cls(site, (0.0, 0.0))
        free_m = site.grid.centres(np.flatnonzero(~site.blocked))
        return cls(site, tuple(free_m[np.argmin(np.linalg.norm(free_m, axis=1))].tolist()))

    @cached_property
    def airspace(self) -> Airspace:
        """In one piece, with home in it."""
        return self.narrowed or self.site.airspace.part_at(self.home_m)

    def within_fence(self, xy_m: ArrayLike) -> bool:
        """Whether a point is in the airspace or in its margin, from where a vehicle may step back."""
        return bool(self._fenced.contains(xy_m))

    def allows(self, points_m: Floats) -> bool:
        """Whether a path stays inside, but for rounding."""
        return bool(self._forgiving.allows(points_m[:-1], points_m[1:]).all())

    def step_back(self, xy_m: ArrayLike) -> Floats:
        """`[n, 2]`: the point and, if it is outside the airspace, the nearest one inside."""
        return without_repeats(np.array([xy_m, self.airspace.nearest(xy_m)], float))

    def way_home(self, xy_m: ArrayLike) -> Floats:
        """`[n, 2]` corners of the shortest legal way home, after any step back."""
        back_m = self.step_back(xy_m)
        return np.vstack([back_m[:-1], self.airspace.path(back_m[-1], self.home_m)])

    def is_home(self, xy_m: Floats, within_m: float) -> bool:
        return math.dist(xy_m, self.home_m) <= within_m

    @cached_property
    def _forgiving(self) -> Airspace:
        return Airspace(self.airspace.region.buffer(0.01, join_style="mitre"))

    @cached_property
    def _fenced(self) -> Airspace:
        return Airspace(self.airspace.region.buffer(self.margin_m, join_style="mitre", mitre_limit=2))
