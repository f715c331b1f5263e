"""Receivers differ by several decibels. Each one's offset is fitted where it shares ground with the others."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from radiomap_ros.arrays import Floats, Ints
from radiomap_ros.estimation.comparison import Comparison, Differences, Places
from radiomap_ros.readings import Readings, numbered
from radiomap_ros.site.grid import Grid

MOST_DEVICES = 32
MOST_OFFSET_DB = 18.0  # a larger difference is the site's
_FEWEST_PLACES = 5
_PLACES_PER_VOTE = 6  # neighbours err together
_MOST_STANDARD_ERROR_DB = 2.5


def calibrated(readings: Readings, offsets_db: Mapping[str, float]) -> Readings:
    """As the first device would have read them."""
    if not offsets_db:
        return readings
    return replace(readings, rss_dbm=readings.rss_dbm - [offsets_db.get(name, 0.0) for name in readings.device])


def device_offsets_db(
    grid: Grid, readings: Readings, devices: Sequence[str], transmitters: Sequence[str]
) -> dict[str, float]:
    """How much higher each device reads than the first.

    One that shares too little ground, or differs by far too much, is left out.
    """
    readings = readings[~readings.censored]
    numbers = numbered(readings.device, {name: k for k, name in enumerate(devices)})
    names = numbered(readings.transmitter, {name: k for k, name in enumerate(transmitters)})
    series = [
        _Series(grid, readings[rows], numbers[rows]) for k in range(len(transmitters)) if (rows := names == k).any()
    ]
    offsets_db = {0: 0.0}
    waiting = list(range(1, min(len(devices), MOST_DEVICES)))
    for _ in range(2):  # a device may share ground only with one that comes after it
        for number in waiting.copy():
            found = [differences for one in series if (differences := one.differences(number, offsets_db))]
            if (offset_db := _typical_db(found)) is not None:
                offsets_db[number] = offset_db
                waiting.remove(number)
    return {devices[number]: offset_db for number, offset_db in offsets_db.items()}


class _Series:
    """One transmitter's readings."""

    def __init__(self, grid: Grid, readings: Readings, devices: Ints) -> None:
        self._readings = readings
        self._devices = devices
        self._cells = grid.cells(readings.xy_m)
        self._places = {
            int(device): Places.of(self._cells[devices == device], readings[devices == device])
            for device in np.unique(devices[devices < MOST_DEVICES])
        }
        self._comparison = Comparison(grid, self._places.values()) if self._places else None

    def differences(self, device: int, offsets_db: Mapping[int, float]) -> Differences | None:
        """From the devices whose offsets are known."""
        rows = np.isin(self._devices, list(offsets_db))
        if not (self._comparison and device in self._places and rows.any()):
            return None
        known = self._readings[rows]
        known = replace(known, rss_dbm=known.rss_dbm - [offsets_db[k] for k in self._devices[rows].tolist()])
        return self._comparison.differences(self._places[device], Places.of(self._cells[rows], known))


def _typical_db(found: Sequence[Differences]) -> float | None:
    """The weighted median, so that a part of the site that has changed is not taken for an offset."""
    if sum(len(part.cells) for part in found) < _FEWEST_PLACES:
        return None
    excess_db: Floats = np.concatenate([part.excess_db for part in found])
    weights = 1 / np.concatenate([part.field_db2 + part.own_db2 for part in found])
    if np.sqrt(min(_PLACES_PER_VOTE, len(weights)) / weights.sum()) > _MOST_STANDARD_ERROR_DB:
        return None
    order = np.argsort(excess_db)
    middle = np.searchsorted(np.cumsum(weights[order]), weights.sum() / 2)
    median_db = float(excess_db[order[middle]])
    return round(median_db, 1) if abs(median_db) <= MOST_OFFSET_DB else None
