"""The charge of the weakest pack, from reports that may stop, or may start at 100% after every boot."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from radiomap_ros.vehicle.telemetry import Pack

_SWAP_RISE = 0.1
_LEAST_SAG = 0.02  # of the voltage, for a used pack to be told from a full one


@dataclass
class _Known:
    reported: float
    volts: float
    best_volts: float
    unreported: float = 0.0  # the charge that was used before the autopilot last booted
    age_s: float = 0.0

    def after(self, pack: Pack) -> "_Known":
        """A pack that reads full again, with the voltage of the used one, is the used one."""
        if pack.charge < self.reported + _SWAP_RISE:
            return _Known(pack.charge, pack.volts, max(self.best_volts, pack.volts), self.unreported)
        sagged = self.volts < (1 - _LEAST_SAG) * self.best_volts
        if sagged and 0 < pack.volts < (self.volts + self.best_volts) / 2:
            return _Known(pack.charge, pack.volts, self.best_volts, self.unreported + pack.charge - self.reported)
        return _Known(pack.charge, pack.volts, pack.volts)


class Packs:
    def __init__(self, stale_s: float) -> None:
        self._stale_s = stale_s
        self._known: dict[int, _Known] = {}
        self._earlier: dict[int, _Known] = {}  # as they were before a restart, or before they went silent

    @property
    def charge(self) -> float:
        """NaN while no pack is known."""
        return min((known.reported - known.unreported for known in self._known.values()), default=math.nan)

    @property
    def silent(self) -> bool:
        """Whether a pack has stopped reporting in flight."""
        return any(known.age_s > self._stale_s for known in self._known.values())

    def report(self, packs: Mapping[int, Pack], elapsed_s: float, flying: bool) -> None:
        """On the ground, a silent pack has been taken out."""
        for number, known in list(self._known.items()):
            known.age_s += elapsed_s
            if known.age_s > self._stale_s / 3 and not flying:
                self._earlier[number] = self._known.pop(number)
        for number, pack in packs.items():
            last = self._known.get(number) or self._earlier.pop(number, None)
            self._known[number] = last.after(pack) if last else _Known(pack.charge, pack.volts, pack.volts)

    def memory(self) -> dict[str, Any]:
        return {str(number): asdict(known) for number, known in (self._earlier | self._known).items()}

    def recall(self, memory: Mapping[str, Any]) -> None:
        for text, fields in memory.items():
            number = int(text)
            earlier = _Known(**fields)
            if known := self._known.get(number):
                self._known[number] = earlier.after(Pack(known.reported, known.volts))
            else:
                self._earlier[number] = earlier
