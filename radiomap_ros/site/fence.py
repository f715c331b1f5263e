"""From the outlines that a user drew to a site: its airspace, the area to map, and the grid over that."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise

import numpy as np
import shapely

from radiomap_ros.arrays import Floats
from radiomap_ros.errors import RadiomapError
from radiomap_ros.settings.site import SiteSettings
from radiomap_ros.site.airspace import Airspace, shrunk, widened
from radiomap_ros.site.datum import Datum
from radiomap_ros.site.flight_area import FlightArea
from radiomap_ros.site.grid import Grid
from radiomap_ros.site.obstacles import Obstacles, check_no_gap, take_off_fault
from radiomap_ros.site.scenery import Scenery
from radiomap_ros.site.site import Site, lowest_free

MOST_OUTLINES = 200
MOST_POINTS = 5_000
FARTHEST_M = 50_000.0
THINNEST_M = 0.05  # the least margin, so that a line is an obstacle too
_CIRCLE_SIDES = 32
CIRCLE_SLACK = 1 / np.cos(np.pi / _CIRCLE_SIDES)  # a polygon around a circle is this much wider than one within it
_TYPICAL_CELLS = 128 * 128
_SMALLEST_CELL_M = 2.0


class Role(StrEnum):
    FENCE = "fence"  # the vehicle stays inside every one of these
    NO_FLY = "no-fly"
    AREA = "survey"
    HOME = "home"


@dataclass(frozen=True)
class Outline:
    name: str
    role: Role | None  # None: the file does not say
    geometry: shapely.Geometry  # longitude, latitude
    radius_m: float = 0.0  # of a circle about a point
    weight: float = 1.0  # of an area to map

    def __post_init__(self) -> None:
        degrees = shapely.get_coordinates(self.geometry)
        if not (len(degrees) and (abs(degrees) <= (180, 90)).all()):
            raise RadiomapError(f"{self.name} needs longitudes and latitudes in degrees, in the format's own order")
        if shapely.is_empty(shapely.get_rings(shapely.get_parts(self.geometry))).any():
            raise RadiomapError(f"{self.name} has a ring without points")
        if self.role is Role.NO_FLY and "Point" in self.geometry.geom_type and not self.radius_m:
            raise RadiomapError(f"{self.name} is a no-fly point, so it needs a radius in metres")
        if not (0 <= self.radius_m <= FARTHEST_M and 0 <= self.weight <= 1e6):
            raise RadiomapError(f"{self.name} needs a radius from 0 to {FARTHEST_M:g} m and a weight from 0 to 1e6")

    @property
    def is_marker(self) -> bool:
        return self.geometry.geom_type == "Point" and not self.radius_m

    @property
    def is_circle(self) -> bool:
        return self.geometry.geom_type == "Point" and self.radius_m > 0

    def in_metres(self, datum: Datum, farthest_m: float = FARTHEST_M) -> shapely.Geometry:
        """A closed line is filled. A circle's polygon errs on the safe side: within a fence, around a no-fly zone."""
        drawn = shapely.transform(self.geometry, lambda degrees: datum.to_metres(degrees[:, 1], degrees[:, 0]))
        if not (abs(shapely.get_coordinates(drawn)) <= farthest_m).all():
            raise RadiomapError(
                f"{self.name} reaches over {farthest_m / 1000:g} km from the take-off point: "
                "are latitude and longitude swapped?"
            )
        parts = [_filled(part) for part in shapely.get_parts(drawn)]
        if faults := [shapely.is_valid_reason(part) for part in parts if not part.is_valid]:
            raise RadiomapError(f"{self.name} is not a simple outline: {faults[0]}, in metres from the take-off point")
        drawn = shapely.union_all(parts)
        if self.radius_m and not drawn.area:
            drawn = circle_polygon(drawn, self.radius_m, around=self.role is Role.NO_FLY)
        if not drawn.area and self.role is not Role.NO_FLY:
            raise RadiomapError(f"{self.name} encloses nothing: close it, or name it no-fly if it is an obstacle")
        return drawn


class Drawing:
    """A site's outlines in a datum's metres, sorted by role. It has no margin, and needs no take-off point."""

    def __init__(self, outlines: Sequence[Outline], datum: Datum) -> None:
        check_size([outline.geometry for outline in outlines])
        shapes = [(outline, outline.in_metres(datum)) for outline in outlines if not outline.is_marker]
        self.fences = _fences(shapes)
        self.no_fly = [(outline, drawn) for outline, drawn in shapes if outline.role is Role.NO_FLY]
        self.fence = shapely.intersection_all([drawn for _, drawn in self.fences])
        if not self.fence.area:
            raise RadiomapError("the vehicle must stay inside all the fences at once, but they share no ground")
        self.free = self.fence.difference(shapely.union_all([drawn for _, drawn in self.no_fly]))
        self.flyable = self.free.difference(widened([drawn for _, drawn in self.no_fly], THINNEST_M))  # lines count
        areas = [(drawn, outline.weight) for outline, drawn in shapes if outline.role is Role.AREA]
        self.areas = areas or [(self.fence, 1.0)]  # each with its weight
        self.wanted = shapely.union_all([drawn for drawn, weight in self.areas if weight]).intersection(self.free)


def fenced_area(
    outlines: Sequence[Outline],
    settings: SiteSettings,
    datum: Datum | None = None,
    scenery_of: Callable[[Datum, Floats], Scenery] = lambda datum, bounds_m: Scenery(),
) -> FlightArea:
    """A new site takes the take-off point for its datum. Where areas to map overlap, the smaller one's weight holds."""
    take_off = _take_off(outlines, settings.home)
    datum = datum or take_off
    home_m = (0.0, 0.0) if take_off == datum else tuple(datum.to_metres(take_off.latitude, take_off.longitude).tolist())
    drawing = Drawing(outlines, datum)
    margin_m = max(settings.margin_m, THINNEST_M)
    region = shrunk(drawing.fence, margin_m).difference(widened([drawn for _, drawn in drawing.no_fly], margin_m))
    if not shapely.intersects_xy(drawing.free, *home_m):
        raise RadiomapError("the take-off point is outside the fence, or in a no-fly zone")
    if not shapely.intersects_xy(region, *home_m):
        raise RadiomapError(f"the take-off point is within the margin of {margin_m:g} m: lower site.margin_m")
    scenery = scenery_of(datum, np.array(drawing.fence.bounds))
    obstacles = Obstacles(scenery)
    levels_m = settings.heights_m
    if scenery.has_relief:
        if fault := take_off_fault(scenery, home_m):
            raise RadiomapError(fault)
        region = region.difference(obstacles.at(levels_m[-1]))
        if not shapely.intersects_xy(region, *home_m):
            raise RadiomapError(
                f"at {levels_m[-1]:g} m, the take-off point is within site.clearance_m of a building or the ground; "
                "a building of unknown height counts as too tall"
            )
    airspace = Airspace(region).part_at(home_m)
    check_no_gap(scenery.terrain, airspace.region, datum)
    if not drawing.wanted.intersection(airspace.region).area:
        raise RadiomapError("no part of the area to map can be reached from the take-off point")
    grid = _grid_over(drawing.wanted, settings.cell_m)
    east, north = grid.centres().T.reshape(2, *grid.shape)
    walls = np.array([shapely.intersects_xy(obstacles.footprints(level_m), east, north) for level_m in levels_m])
    blocked = ~shapely.intersects_xy(drawing.free, east, north) | walls[-1]
    weights = np.zeros(grid.shape)
    for drawn, weight in sorted(drawing.areas, key=lambda area: -area[0].area):
        weights[shapely.intersects_xy(drawn, east, north) & ~blocked] = weight
    if not weights.any():
        raise RadiomapError(f"the area to map is narrower than a cell of {grid.cell_m[0]:g} m: lower site.cell_m")
    lowest = lowest_free(walls) if walls[:-1].any() else None
    site = Site(grid, blocked, weights, levels_m, datum, shapely.to_wkt(airspace.region, 4), lowest, scenery)
    return FlightArea(site, home_m, settings.margin_m)


def circle_polygon(centre: shapely.Geometry, radius_m: float, around: bool) -> shapely.Geometry:
    """Around the circle, or else within it."""
    return centre.buffer(radius_m * CIRCLE_SLACK if around else radius_m, quad_segs=_CIRCLE_SIDES // 4)


def check_size(geometries: list[shapely.Geometry]) -> None:
    """Crossings count too: a few scribbles can make millions."""
    parts = shapely.get_parts(np.array(geometries, object))
    if len(parts) > MOST_OUTLINES or shapely.get_num_coordinates(parts).sum() > MOST_POINTS:
        raise RadiomapError(f"a site is limited to {MOST_OUTLINES} shapes and {MOST_POINTS:,} points: simplify it")
    lines = [*shapely.get_rings(parts), *(part for part in parts if part.geom_type.startswith("Line"))]
    edges = [shapely.LineString(ends) for line in lines for ends in pairwise(line.coords)]
    tree = shapely.STRtree(edges)
    meetings = 0
    for edge in edges:
        meetings += len(tree.query(edge, "crosses"))
        if meetings > 2 * MOST_POINTS:
            raise RadiomapError(f"a site is limited to {MOST_POINTS:,} crossings of its outlines: simplify it")


def _take_off(outlines: Sequence[Outline], given: tuple[float, ...]) -> Datum:
    homes = {(o.geometry.y, o.geometry.x) for o in outlines if o.role is Role.HOME and o.is_marker}
    if not given and len(homes) == 1:
        given = homes.pop()
    if len(given) != 2:
        raise RadiomapError("mark one point named home in the fence file, or set site.home to [latitude, longitude]")
    return Datum(*given)


def _fences(shapes: Sequence[tuple[Outline, shapely.Geometry]]) -> list[tuple[Outline, shapely.Geometry]]:
    """Autopilots keep within all their inclusion fences at once. A shape without a role is never guessed at."""
    fences = [(outline, drawn) for outline, drawn in shapes if outline.role is Role.FENCE]
    unclear = [(outline, drawn) for outline, drawn in shapes if outline.role in (None, Role.HOME)]
    if len(unclear) > (0 if fences else 1):
        smallest = min(unclear, key=lambda pair: pair[1].area)[0]
        raise RadiomapError(f"what is {smallest.name} for? Put fence, no-fly or survey in its name")
    if not (fences or unclear):
        raise RadiomapError("there is no fence to stay inside: draw an inclusion polygon or circle, or name one fence")
    return fences or unclear


def _filled(part: shapely.Geometry) -> shapely.Geometry:
    return shapely.Polygon(part.coords) if part.is_closed and len(part.coords) > 3 else part


def _grid_over(area: shapely.Geometry, cell_m: float) -> Grid:
    corners: Floats = np.reshape(area.bounds, (2, 2))
    size_m = corners[1] - corners[0]
    typical_m = float(np.ceil(10 * np.sqrt(size_m.prod() / _TYPICAL_CELLS)) / 10)
    cell_m = max(cell_m or max(typical_m, _SMALLEST_CELL_M), THINNEST_M)
    first = np.floor(corners[0] / cell_m)
    last = np.ceil(corners[1] / cell_m)
    return Grid(tuple((last - first)[::-1]), (cell_m, cell_m), tuple(first * cell_m))
