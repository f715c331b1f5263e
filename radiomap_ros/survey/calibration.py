"""Reconciling a fleet's receivers while it flies."""

from collections.abc import Mapping, Sequence

from radiomap_ros.estimation.borders import border_offsets_db
from radiomap_ros.readings import Readings
from radiomap_ros.site.grid import Grid

_FEWEST_READINGS = 300
_GROWTH = 1.5
_MOST_TRANSMITTERS = 8


class Calibration:
    def __init__(self, grid: Grid, devices: Sequence[str]) -> None:
        self._grid = grid
        self._devices = devices
        self._fitted = 0  # readings

    def due(self, readings: int, last: bool) -> bool:
        """Each time that the readings have grown by half, and for the last map."""
        due = readings > max(_FEWEST_READINGS, self._fitted * (1 if last else _GROWTH))
        if due:
            self._fitted = readings
        return due

    def offsets_db(self, readings: Readings, transmitters: Sequence[str]) -> Mapping[str, float]:
        """From the first device that has readings. Empty if none differs beyond doubt."""
        heard = set(readings.device)
        devices = [name for name in self._devices if name in heard]
        chosen = sorted(transmitters)[:_MOST_TRANSMITTERS]
        found = border_offsets_db(self._grid, readings, devices, chosen) if len(devices) > 1 else {}
        return found if any(found.values()) else {}
