"""A site as one flight has it: where it takes off, where it may go from there, and the one way home."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import ArrayLike

from radiomap_ros.arrays import Bools, Floats
from radiomap_ros.errors import RadiomapError
from radiomap_ros.site.airspace import Airspace, cells_outline, shrunk
from radiomap_ros.site.layers import Layers
from radiomap_ros.site.obstacles import Obstacles
from radiomap_ros.site.polyline import CLIMB_COST, densified, length_m, without_repeats
from radiomap_ros.site.site import Site

Space = Airspace | Layers
_WALL_M = 2.0
_BESIDE_M = 15.0


@dataclass(frozen=True, eq=False)
class FlightArea:
    """Routes are `[n, 2]` on a flat site of one level. Otherwise they are `[n, 3]`, with heights above the ground."""

    site: Site
    home_m: tuple[float, float]
    margin_m: float = 0.0  # the fence lies this far beyond the airspace
    narrowed: Airspace | None = None  # where this flight has less room than the site, as under an autopilot's fence
    cell_margin_m: float = 0.0  # to keep from a world's blocked cells below the top level
    room: shapely.Geometry | None = None  # that a fleet leaves this flight; `narrowed` lies within it

    @classmethod
    def nearest_datum(cls, site: Site) -> "FlightArea":
        """Home is the datum where a fence has room there, or else the centre of the free cell nearest to it."""
        if site.airspace_wkt and site.airspace.contains((0, 0)):
            return cls(site, (0.0, 0.0))
        free_m = site.grid.centres(np.flatnonzero(site.level(0).free))
        return cls(site, tuple(free_m[np.argmin(np.linalg.norm(free_m, axis=1))].tolist()))

    @cached_property
    def airspace(self) -> Airspace:
        """In one piece, with home in it. In a volume it is the top level's, which holds all the others."""
        return self.narrowed or self.site.airspace.part_at(self.home_m)

    def within(self, room: shapely.Geometry) -> "FlightArea | None":
        """The part of it that a fleet leaves to one drone. None if home is not in that."""
        try:
            narrowed = Airspace(self.airspace.region.intersection(room)).part_at(self.home_m)
        except RadiomapError:
            return None
        return replace(self, narrowed=narrowed, room=room)

    @cached_property
    def duty(self) -> Bools:
        """`[row, column]`: the cells that are this flight's to map. In a fleet, those in and beside its airspace."""
        grid = self.site.grid
        if self.room is None:
            return np.ones(grid.shape, bool)
        beside = shrunk(self.airspace.region.simplify(1.0), -max(_BESIDE_M, *grid.cell_m), 2.0)
        return shapely.intersects_xy(beside, grid.centres()).reshape(grid.shape)

    @cached_property
    def layers(self) -> Layers:
        return Layers.under(self.airspace, self.site.levels_m or (0.0,), self._lower_obstacles())

    def share_layers(self, other: "FlightArea") -> None:
        """Of an area that differs only in its home. Among many buildings, they take seconds to work out."""
        self.__dict__["layers"] = other.layers

    @property
    def space(self) -> Space:
        """That routes are planned in."""
        return self.layers if self.site.in_3d else self.airspace

    @cached_property
    def start_m(self) -> tuple[float, ...]:
        """Where routes begin and end: home, at the lowest legal height."""
        return (*self.home_m, float(self.layers.floor_m(self.home_m))) if self.site.in_3d else self.home_m

    @property
    def leeway_m(self) -> float:
        """The least distance from the airspace to anything that it keeps clear of."""
        return min(self.margin_m, self.site.scenery.clearance_m or math.inf)

    def within_fence(self, point_m: ArrayLike) -> bool:
        """Whether a point is in the airspace or in its margin, from where a vehicle may step back."""
        return bool(self._fenced.contains(point_m)) and self.clears_buildings(self.step_back(point_m))

    def clears_buildings(self, back_m: Floats) -> bool:
        """Whether a step back meets none. It begins outside the airspace, so nothing else has checked it."""
        if len(back_m) < 2 or not self.site.scenery.buildings:
            return True
        walls = self._obstacles.footprints(back_m[-1, 2])
        return not walls.dwithin(shapely.LineString(back_m[:, :2]), _WALL_M)

    def allows(self, points_m: Floats) -> bool:
        """Whether a path stays inside, but for rounding."""
        return bool(self._forgiving.allows(points_m[:-1], points_m[1:]).all())

    def step_back(self, point_m: ArrayLike) -> Floats:
        """The point and, if it is outside the airspace, the nearest one inside. Any climb comes first."""
        start_m = np.asarray(point_m, float)
        inside_m = self.space.nearest(start_m)
        return without_repeats(np.array([start_m, np.r_[start_m[:2], inside_m[2:]], inside_m]))

    def way_home(self, point_m: ArrayLike) -> Floats:
        """The corners of a legal way home, after any step back. In the plane it is the shortest."""
        back_m = self.step_back(point_m)
        return np.vstack([back_m[:-1], self.space.path(back_m[-1], self.start_m)])

    def is_home(self, point_m: Floats, within_m: float) -> bool:
        return math.dist(point_m[:2], self.home_m) <= within_m

    def draped(self, points_m: Floats) -> Floats:
        """The path as it is flown, up and down with any terrain. Its heights are then above sea level."""
        terrain = self.site.scenery.terrain
        if terrain is None:
            return points_m
        return self.site.scenery.absolute(densified(points_m, min(terrain.grid.cell_m)))

    def cost_m(self, points_m: Floats) -> float:
        """What a path takes of the distance budget."""
        return length_m(self.draped(points_m))

    @cached_property
    def hilliness(self) -> float:
        """How much more a metre costs over the site's terrain than over level ground, on average."""
        site = self.site
        if site.scenery.terrain is None:
            return 1.0
        centres_m = site.grid.centres(np.flatnonzero(site.weights))
        steps_m = np.diag(site.scenery.terrain.grid.cell_m)
        rises_m = site.scenery.ground_m(centres_m[:, None] + steps_m) - site.scenery.ground_m(centres_m)[:, None]
        return float(np.hypot(1, CLIMB_COST * rises_m / steps_m.diagonal()).mean())

    @cached_property
    def floor_of_cells_m(self) -> Floats:
        """`[row, column]`: the lowest legal height over each cell of the airspace; elsewhere the lowest level."""
        centres_m = self.site.grid.centres().reshape(*self.site.grid.shape, 2)
        return np.where(self.airspace.contains(centres_m), self.layers.floor_m(centres_m), self.layers.levels_m[0])

    def _lower_obstacles(self) -> list[shapely.Geometry]:
        site = self.site
        if site.scenery.terrain or site.scenery.buildings:
            return list(map(self._obstacles.at, site.levels_m[:-1]))
        outlines = (cells_outline(site.grid, ~free & ~site.blocked) for free in site.free[:-1])
        return [shrunk(outline, -self.cell_margin_m) for outline in outlines] if site.is_volume else []

    @cached_property
    def _obstacles(self) -> Obstacles:
        return Obstacles(self.site.scenery)

    @cached_property
    def _forgiving(self) -> Space:
        layers = self.layers.changed(lambda region: region.buffer(0.01, join_style="mitre"))
        return layers if self.site.in_3d else layers.top

    @cached_property
    def _fenced(self) -> Airspace:
        return Airspace(self.airspace.region.buffer(self.margin_m, join_style="mitre", mitre_limit=2))
