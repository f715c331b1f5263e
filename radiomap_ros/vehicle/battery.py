"""How far the battery still allows the vehicle to fly."""

import math

from radiomap_ros.settings.vehicle import VehicleSettings

_LEAST_USE = 0.1  # of the charge, before the flight's own consumption is believed
_SWAP_RISE = 0.1


class Battery:
    """The weakest pack counts. An unknown charge is no report, and without reports the range is soon zero."""

    def __init__(self, settings: VehicleSettings) -> None:
        self._settings = settings
        self._charges: dict[str, float] = {}
        self._age_s = self._reported_m = 0.0
        self._start: tuple[float, float] | None = None  # charge and distance flown, when this flight began
        self._full_m = settings.range_m

    def report(self, pack: str, charge: float, flown_m: float) -> None:
        """`charge` runs from 0 to 1."""
        if not 0 <= charge <= 1:
            return
        self._charges[pack] = charge
        self._age_s, self._reported_m, charge = 0.0, flown_m, min(self._charges.values())
        if self._start is None or flown_m == self._start[1] or charge > self._start[0] + _SWAP_RISE:
            self._start, self._full_m = (charge, flown_m), self._settings.range_m
        elif (used := self._start[0] - charge) >= _LEAST_USE:
            self._full_m = min(self._settings.range_m, (flown_m - self._start[1]) / used)

    def range_m(self, flown_m: float) -> float:
        """With the reserve kept. NaN until the first report."""
        if not self._settings.range_m:
            return math.inf
        if not self._charges:
            return math.nan
        if self.stale:
            return 0.0
        usable = min(self._charges.values()) - self._settings.battery_reserve
        return max(0.0, usable * self._full_m - (flown_m - self._reported_m))

    def age(self, elapsed_s: float) -> None:
        """Count time in which the autopilot is heard, so that a lost link or a clock step does not end a survey."""
        self._age_s += elapsed_s

    @property
    def stale(self) -> bool:
        return bool(self._settings.range_m) and self._age_s > self._settings.battery_stale_s
