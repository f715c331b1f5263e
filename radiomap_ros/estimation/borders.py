"""The offsets of receivers that flew apart, from the step in level along the borders of their ground.

A shadow's edge makes a step too, but seldom the same one all along a border. So an offset counts only far beyond doubt.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import shapely
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from radiomap_ros.arrays import Bools, Floats
from radiomap_ros.estimation.comparison import Places
from radiomap_ros.estimation.devices import MOST_OFFSET_DB
from radiomap_ros.estimation.vecchia import matern
from radiomap_ros.readings import Readings
from radiomap_ros.site.grid import Grid
from radiomap_ros.site.polyline import stretched

_RADIUS_LANES = 2.0  # of a patch
_LEAST_RADIUS_M = 50.0
_WIDEST_STRIP = 0.7  # of that radius
_FEWEST_PLACES = 6  # on each side of a patch
_MOST_PLACES = 150  # in a patch
_LENGTHS = (0.15, 0.4, 1.0)  # in radii
_NUGGETS = (0.01, 0.05, 0.25, 1.0, 5.0)  # over the process's variance
_FEWEST_PATCHES = 2
_LEAST_VARIANCE_DB2 = 0.25
_DEVIATIONS = 4.0
_MOST_STANDARD_ERROR_DB = 1.2  # patches as rough as that can all lie along one shadow's edge


class Step(NamedTuple):
    size_db: float
    variance_db2: float


def border_offsets_db(
    grid: Grid, readings: Readings, devices: Sequence[str], transmitters: Sequence[str]
) -> dict[str, float]:
    """How much higher each device reads than the first. One that borders on no other is left out."""
    readings = readings[~readings.censored]
    radius_m = _radius_m(grid, readings)
    series = [_places_by_device(grid, readings[readings.transmitter == name], devices) for name in transmitters]
    offsets_db = {devices[0]: 0.0}
    for device in [*devices, *devices]:  # one may border only on another that comes after it
        if device in offsets_db:
            continue
        steps: list[Step] = []
        for places in series:
            known = [places[name] - (0, 0, 0, offset_db) for name, offset_db in offsets_db.items() if name in places]
            if known and device in places:
                steps += _steps(places[device], np.vstack(known), radius_m)
        if len(steps) >= _FEWEST_PATCHES:
            offsets_db[device] = _sure_db(steps)
    return offsets_db


def _radius_m(grid: Grid, readings: Readings) -> float:
    read_m = grid.centres(np.unique(grid.cells(readings.xy_m)))
    lane_m = shapely.multipoints(read_m).convex_hull.area / max(len(read_m), 1) / max(grid.cell_m)
    return max(_RADIUS_LANES * lane_m, _LEAST_RADIUS_M)


def _places_by_device(grid: Grid, readings: Readings, devices: Sequence[str]) -> dict[str, Floats]:
    own = {device: readings.device == device for device in devices}
    return {device: _places(grid, readings[rows]) for device, rows in own.items() if rows.any()}


def _places(grid: Grid, readings: Readings) -> Floats:
    """`[cell, 4]`: east, north, up and the level."""
    places = Places.of(grid.cells(readings.xy_m), readings)
    return np.c_[grid.centres(places.cells), np.nan_to_num(places.z_m), places.level_dbm]


def _steps(own: Floats, known: Floats, radius_m: float) -> Iterator[Step]:
    """One for each patch along the border, from where the two come nearest."""
    gaps_m, nearest = KDTree(known[:, :2]).query(own[:, :2])
    order = np.argsort(gaps_m)[: np.count_nonzero(gaps_m < _WIDEST_STRIP * radius_m)]
    centres_m = ((own + known[nearest]) / 2)[order, :3]
    both = np.vstack([own, known])
    tree = KDTree(both[:, :2])
    while len(centres_m):
        centre_m = centres_m[0]
        centres_m = centres_m[np.linalg.norm((centres_m - centre_m)[:, :2], axis=1) > radius_m]
        rows = np.array(tree.query_ball_point(centre_m[:2], radius_m, return_sorted=True))
        rows = rows[:: len(rows) // _MOST_PLACES + 1]
        is_own = rows < len(own)
        if min(is_own.sum(), (~is_own).sum()) >= _FEWEST_PLACES:
            yield _step((both[rows, :3] - centre_m) / radius_m, is_own, both[rows, 3])


def _step(points: Floats, is_own: Bools, level_dbm: Floats) -> Step:
    """On top of a slope and one Gaussian process through both sides, as rough as this patch makes likeliest."""
    design = np.c_[is_own, np.ones(len(points)), points[:, :2], level_dbm]
    distances = cdist(stretched(points), stretched(points))
    fits = []
    for length in _LENGTHS:
        spectrum, basis = np.linalg.eigh(matern(distances, 1.0, length))
        turned = basis.T @ design
        fits += [_regression(turned, spectrum + nugget) for nugget in _NUGGETS]
    return min(fits)[1]


def _regression(design: Floats, variances: Floats) -> tuple[float, Step]:
    """Of the last column on the others, where rows err independently. With its restricted deviance."""
    white = design / np.sqrt(variances)[:, None]
    terms = white[:, :-1]
    inverse = np.linalg.inv(terms.T @ terms + 1e-9 * np.eye(terms.shape[1]))
    fit = inverse @ terms.T @ white[:, -1]
    freedom = len(white) - len(fit)
    scale_db2 = np.sum((white[:, -1] - terms @ fit) ** 2) / freedom + 1e-9
    deviance = freedom * np.log(scale_db2) + np.log(variances).sum() - np.linalg.slogdet(inverse)[1]
    return deviance, Step(fit[0], inverse[0, 0] * scale_db2)


def _sure_db(steps: Sequence[Step]) -> float:
    """Their weighted mean, or zero if that is in doubt. Patches that disagree widen the doubt."""
    sizes_db, variances_db2 = np.transpose(steps)
    weights = 1 / (variances_db2 + _LEAST_VARIANCE_DB2)
    mean_db = float(np.average(sizes_db, weights=weights))
    scatter = weights @ (sizes_db - mean_db) ** 2 / (len(steps) - 1)
    standard_error_db = np.sqrt(max(scatter, 1) / weights.sum())
    precise = standard_error_db <= _MOST_STANDARD_ERROR_DB
    sure = precise and _DEVIATIONS * standard_error_db < abs(mean_db) <= MOST_OFFSET_DB
    return round(mean_db, 1) if sure else 0.0
