"""What earlier runs know of a site at one height, and so what is left to fly."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from radiomap_ros.analysis.change import NothingInCommon, compared
from radiomap_ros.arrays import Bools, Floats
from radiomap_ros.belief.support import distances_m
from radiomap_ros.planning.tour.goals import roughness_of, threshold_emphasis
from radiomap_ros.settings.flight import FlightSettings
from radiomap_ros.site.datum import moved
from radiomap_ros.site.site import Site
from radiomap_ros.survey.radio_map import RadioMap

_TARGET_STD_DB = 3.0


class Knowledge(NamedTuple):
    """Each is `[row, column]`."""

    roughness: Floats
    emphasis: Floats  # on the levels near the threshold
    flown: Bools
    open: Bools  # uncertain, far from any reading, or changed


def knowledge_of(
    runs: Sequence[RadioMap], site: Site, height_m: float, gap_m: float, flight: FlightSettings
) -> Knowledge:
    """The runs come oldest first. Where they overlap, the latest says how rough the map is."""
    roughness = np.full(site.grid.shape, np.nan)
    emphasis = np.ones(site.grid.shape)
    flown = np.zeros(site.grid.shape, bool)
    sure = np.zeros_like(flown)
    changed = np.zeros_like(flown)
    runs = [run for run in runs if not run.heights.excludes(height_m)]
    for before, run in zip([None, *runs], runs, strict=False):
        k = round(float(run.site.level_coordinates(height_m)))
        level = run.level(k)
        new = _changed(site, before, run, height_m) | _cells_at(site, run, run.run.superseded_m, k)
        flown = flown & ~_within(site, new, gap_m) | _cells_at(site, run, run.run.read_m, k)
        changed = changed & ~_carried(site, run, run.supported.reshape(-1, *run.site.grid.shape)[k], False) | new
        sure |= _carried(site, run, _field_std_db(level) <= (flight.target_std_db or _TARGET_STD_DB), False)
        own = roughness_of(run.run.survey.belief).reshape(-1, *run.site.grid.shape)[k]
        roughness = _carried(site, run, own, roughness)
        emphasis = _carried(site, run, threshold_emphasis(level.strongest, flight), emphasis)
    typical = np.nanmedian(roughness) if np.isfinite(roughness).any() else 1.0
    uncertain = ~(sure & _within(site, flown, gap_m))
    patches = ndimage.binary_opening(np.pad(uncertain, 1, "edge"), np.ones((3, 3)))[1:-1, 1:-1]
    return Knowledge(np.nan_to_num(roughness, nan=typical), emphasis, flown, patches | _within(site, changed, gap_m))


def _field_std_db(level: RadioMap) -> Floats:
    """Less the fading, which no flight nearby would reveal."""
    fading_db2 = level.serving.strongest.noise.fading if level.serving else max(one.fading for one in level.noise)
    return np.sqrt(np.maximum(level.strongest.std_db**2 - fading_db2, 0))


def _changed(site: Site, before: RadioMap | None, run: RadioMap, height_m: float) -> Bools:
    with suppress(NothingInCommon):
        if before:
            change = compared(before, run)
            k = round(float(change.site.level_coordinates(height_m)))
            return _carried(site, change.new, change.changed.reshape(-1, *change.site.grid.shape)[k], False)
    return np.zeros(site.grid.shape, bool)


def _carried(site: Site, run: RadioMap, values: np.ndarray, beyond: np.ndarray | bool) -> np.ndarray:
    """A map on the run's cells, at the site's."""
    grid = run.site.grid
    xy_m = moved(site.grid.centres(), site.datum, run.site.datum).reshape(*site.grid.shape, 2)
    return np.where(grid.contains(xy_m), values.ravel()[grid.cells(xy_m)], beyond)


def _cells_at(site: Site, run: RadioMap, xyz_m: Floats, k: int) -> Bools:
    """The site's cells that hold any of the run's points of that level."""
    xy_m = moved(xyz_m[np.rint(run.site.level_coordinates(xyz_m[:, 2])) == k, :2], run.site.datum, site.datum)
    held = np.zeros(site.grid.shape, bool)
    held.flat[site.grid.cells(xy_m[site.grid.contains(xy_m)])] = True
    return held


def _within(site: Site, cells: Bools, reach_m: float) -> Bools:
    return distances_m(site.grid, np.flatnonzero(cells)) <= reach_m if cells.any() else cells
