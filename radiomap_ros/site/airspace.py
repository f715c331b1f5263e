"""Where the vehicle may fly, and the shortest legal way between two points."""

from collections.abc import Callable
from functools import cached_property
from threading import Lock

import numpy as np
import scipy.sparse as sp
import shapely
from numpy.typing import ArrayLike
from scipy.sparse.csgraph import dijkstra
from shapely.geometry.polygon import orient

from radiomap_ros.arrays import Bools, Floats, Ints
from radiomap_ros.errors import RadiomapError
from radiomap_ros.site.grid import Grid
from radiomap_ros.site.polyline import cross

_CLEARANCE_M = 0.02  # paths bend this far inside, so that rounding never puts them outside
_QUERY = Lock()  # GEOS crashes when two threads query one prepared geometry


class Airspace:
    """A region in local metres, with any safety margin already taken off."""

    def __init__(self, region: shapely.Geometry) -> None:
        self.region = region
        shapely.prepare(region)

    @classmethod
    def of_free_cells(cls, grid: Grid, blocked: Bools) -> "Airspace":
        return cls(shapely.box(*grid.bounds_m).difference(cells_outline(grid, blocked)).simplify(1e-6))

    def contains(self, xy_m: ArrayLike) -> Bools:
        xy = np.asarray(xy_m, float)
        with _QUERY:
            return shapely.intersects_xy(self.region, xy[..., 0], xy[..., 1])

    def allows(self, starts_m: ArrayLike, ends_m: ArrayLike) -> Bools:
        """Whether each straight segment stays inside. The two `[..., 2]` arrays broadcast."""
        segments = np.stack(np.broadcast_arrays(np.asarray(starts_m, float), np.asarray(ends_m, float)), -2)
        return self.covers(shapely.linestrings(segments))

    def covers(self, shapes: shapely.Geometry | np.ndarray) -> Bools:
        with _QUERY:
            return shapely.covers(self.region, shapes)

    def part_at(self, xy_m: ArrayLike) -> "Airspace":
        """The part that can be reached from a point, by passages that paths fit through."""
        point = shapely.Point(xy_m)
        for part in shapely.get_parts(shrunk(self.region, 2 * _CLEARANCE_M)):
            if (whole := shrunk(part, -2 * _CLEARANCE_M).intersection(self.region)).dwithin(point, 1e-6):
                return Airspace(max(shapely.get_parts(whole), key=shapely.area).simplify(1e-6))
        raise RadiomapError(f"the take-off point {np.asarray(xy_m).round(1)} is outside the airspace")

    def nearest(self, xy_m: ArrayLike) -> Floats:
        """The point itself if it is inside; otherwise the nearest one that is."""
        if self.contains(xy_m):
            return np.array(xy_m, float)
        return shapely.get_coordinates(shapely.shortest_line(self._inner, shapely.Point(xy_m)))[0]

    def path(self, start_m: ArrayLike, end_m: ArrayLike) -> Floats:
        """`[n, 2]` corners of the shortest legal path, both ends included."""
        ends = np.array([start_m, end_m], float)
        if self.allows(*ends):
            return ends
        corners = self._corners[0]
        count = len(corners)
        first, last = (self._sight_m(end, np.arange(count)) for end in ends)
        graph = sp.vstack([self._graph, sp.csr_array(np.r_[last, 0][None])], "csr")
        to_end_m, onward = dijkstra(graph, indices=count, return_predecessors=True)
        total_m = np.r_[np.where(first > 0, first + to_end_m[:-1], np.inf), np.inf]
        if np.isinf(total_m.min()):
            raise RadiomapError(f"no legal path leads from {ends[0].round(1)} to {ends[1].round(1)}")
        chain = [np.argmin(total_m)]
        while onward[chain[-1]] != count:
            chain.append(onward[chain[-1]])
        return np.vstack([ends[0], corners[chain], ends[1]])

    def prepare_paths(self) -> None:
        """Do now the slow part of the first `path` that meets an obstacle."""
        _ = self._graph

    def through(self, points_m: Floats) -> Floats:
        """The path through these points in turn, led around whatever lies between them."""
        return led_through(points_m, self.allows, self.path)

    @cached_property
    def edges_m(self) -> Floats:
        """`[edge, end, 2]` of the boundary."""
        return np.concatenate([np.stack([ring, np.roll(ring, -1, 0)], 1) for ring in _rings(self.region)])

    @cached_property
    def _inner(self) -> shapely.Geometry:
        return shrunk(self.region, _CLEARANCE_M)

    @cached_property
    def _corners(self) -> Floats:
        """`[3, corner, 2]` reflex corners, where alone a shortest path bends, and the unit edges before and after."""
        corners = [np.empty((3, 0, 2))]
        for ring in _rings(self._inner):
            after = np.roll(ring, -1, 0) - ring
            after /= np.linalg.norm(after, axis=1, keepdims=True)
            before = np.roll(after, 1, 0)
            corners.append(np.array([ring, before, after])[:, cross(before, after) < 0])
        return np.concatenate(corners, 1)

    @cached_property
    def _graph(self) -> sp.csr_array:
        """`[corner, corner + 1]` lengths of the legal lines that graze a corner at each end."""
        corners = self._corners[0]
        rows = [sp.csr_array((0, self._corners.shape[1] + 1))]
        for index, corner in enumerate(corners):
            later = np.arange(index + 1, len(corners))
            later = later[self._grazes(corners[later], index) & self._grazes(corner, later)]
            rows.append(sp.csr_array((self._sight_m(corner, later), later, [0, len(later)]), (1, len(corners) + 1)))
        upper = sp.vstack([*rows, sp.csr_array((1, len(corners) + 1))], "csr")
        return (upper + upper.T)[:-1]

    def _grazes(self, xy_m: Floats, corners: Ints | int) -> Bools:
        """Whether the line from a point through a corner leaves both the corner's edges on one side."""
        at, before, after = self._corners[:, corners]
        return cross(xy_m - at, before) * cross(xy_m - at, after) <= 1e-6

    def _sight_m(self, xy_m: Floats, corners: Ints) -> Floats:
        """A positive distance to each corner in sight, and zero to the others."""
        at = self._corners[0, corners]
        return (np.linalg.norm(at - xy_m, axis=1) + 1e-9) * self.allows(xy_m, at)


def led_through(points_m: Floats, allows: Callable[..., Bools], path: Callable[..., Floats]) -> Floats:
    legal = allows(points_m[:-1], points_m[1:])
    steps = [points_m[[k + 1]] if ok else path(*points_m[k : k + 2])[1:] for k, ok in enumerate(legal)]
    return np.vstack([points_m[0], *steps])


def cells_outline(grid: Grid, chosen: Bools) -> shapely.Geometry:
    """A hair around the chosen `[row, column]` cells."""
    rows, firsts, ends = _runs(chosen)
    half = np.divide(grid.cell_m, 2) + 1e-3
    first, last = (grid.centres(rows * grid.shape[1] + columns) for columns in (firsts, ends - 1))
    return shapely.union_all(shapely.box(*(first - half).T, *(last + half).T))


def widened(shapes: list[shapely.Geometry], margin_m: float) -> shapely.Geometry:
    """Square ends and mitred corners cover the true round margin, with few points."""
    return shapely.union_all(shapely.buffer(shapes, margin_m, cap_style="square", join_style="mitre", mitre_limit=1.5))


def shrunk(region: shapely.Geometry, by_m: float, mitre_limit: float = 5.0) -> shapely.Geometry:
    """Mitred corners keep at least the distance, with few points. None reaches beyond `mitre_limit` times it."""
    offset = region.buffer(-by_m, join_style="mitre", mitre_limit=mitre_limit)
    return offset if offset.is_valid else shapely.union_all(shapely.get_parts(offset))  # GEOS can nest two shells


def _runs(chosen: Bools) -> tuple[Ints, Ints, Ints]:
    """The row, the first column and the end of each unbroken run of cells."""
    rows, columns = np.nonzero(np.diff(np.pad(chosen, ((0, 0), (1, 1))), axis=1))
    return rows[::2], columns[::2], columns[1::2]


def _rings(region: shapely.Geometry) -> list[Floats]:
    """Each unclosed, with the region on its left."""
    rings = [ring for part in shapely.get_parts(region) for ring in shapely.get_rings(orient(part))]
    return [shapely.get_coordinates(ring)[:-1] for ring in rings]
