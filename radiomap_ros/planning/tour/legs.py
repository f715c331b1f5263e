"""The declared family of a flight's next route: K legs along the tour, each free to shift a little sideways."""

from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
import shapely

from radiomap_ros.arrays import Floats, Ints
from radiomap_ros.planning.search.actions import Actions
from radiomap_ros.site.airspace import Airspace
from radiomap_ros.site.grid import Grid
from radiomap_ros.site.polyline import distances_m, length_m, points_at, stretch

_SHIFTS = (0.0, -1.0, 1.0)  # in cells, to the left of the tour
_SAMPLES_PER_CELL = 4


class Legs(NamedTuple):
    actions: Actions
    paths_m: list[Floats]  # the corners of each action

    def route_m(self, chosen: Ints) -> Floats:
        return np.vstack([self.paths_m[chosen[0]][0], *(self.paths_m[action][1:] for action in chosen)])


def legs_along(grid: Grid, airspace: Airspace, ahead_m: Floats, horizon: int, spacing_m: float) -> Legs:
    """Cut a stretch of the tour at `horizon + 1` stations, and join each station's nodes to the next one's.

    Every route keeps both ends of the stretch, and so its way home. The stretch itself is always one of them.
    """
    cell_m = min(grid.cell_m)
    stations_m = np.linspace(0, length_m(ahead_m), horizon + 1)
    east, north = (points_at(ahead_m, stations_m + cell_m) - points_at(ahead_m, stations_m - cell_m)).T
    left_m = np.c_[-north, east] / 2  # shrinks at a sharp corner
    shifts = [(0.0,), *[_SHIFTS] * (horizon - 1), (0.0,)]
    first_node = np.cumsum([0, *map(len, shifts)])
    paths_m = []
    starts = []
    ends = []
    for k, (start_m, end_m) in enumerate(pairwise(stations_m)):
        piece_m = stretch(ahead_m, start_m, end_m)
        share = distances_m(piece_m)[:, None] / (end_m - start_m)
        for (i, before), (j, after) in product(enumerate(shifts[k]), enumerate(shifts[k + 1])):
            path_m = piece_m + (1 - share) * before * left_m[k] + share * after * left_m[k + 1]
            if not (before or after) or airspace.covers(shapely.linestrings(path_m)):
                paths_m.append(path_m)
                starts.append(first_node[k] + i)
                ends.append(first_node[k + 1] + j)
    cells, counts = zip(*(readings_along(grid, path_m, spacing_m) for path_m in paths_m), strict=True)
    actions = Actions(
        leaving=np.searchsorted(starts, np.arange(first_node[-1] + 1)),
        end=np.array(ends, np.int64),
        length_m=np.array([length_m(path_m) for path_m in paths_m]),
        first_read=np.cumsum([0, *map(len, cells)]),
        cell=np.concatenate(cells),
        readings=np.concatenate(counts),
        once=np.zeros(len(paths_m), bool),
    )
    return Legs(actions, paths_m)


def readings_along(grid: Grid, path_m: Floats, spacing_m: float) -> tuple[Ints, Floats]:
    """The cells under a path, and the readings to expect in each: the length flown in it over their spacing."""
    total_m = length_m(path_m)
    samples = int(_SAMPLES_PER_CELL * total_m / min(grid.cell_m)) + 1
    points_m = points_at(path_m, (np.arange(samples) + 0.5) * total_m / samples)
    cells, hits = np.unique(grid.cells(points_m[grid.contains(points_m)]), return_counts=True)
    return cells, hits * total_m / samples / spacing_m
