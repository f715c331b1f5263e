"""One flight, from take-off to landing: where it began, and whether it is still the same flight."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from radiomap_ros.vehicle.telemetry import Contact, Telemetry

_LONGEST_GAP_S = 30.0  # unseen for longer, the vehicle may have landed and taken off again


class _Sighting(NamedTuple):
    uptime_s: float  # the autopilot's
    host_s: float
    host_boot: str

    def leads_to(self, later: "_Sighting") -> bool:
        gaps_s = later.uptime_s - self.uptime_s, later.host_s - self.host_s
        return later.host_boot == self.host_boot and all(0 <= gap_s <= _LONGEST_GAP_S for gap_s in gaps_s)


class Sortie:
    def __init__(self) -> None:
        self._host_boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        self._seen: _Sighting | None = None  # when it was last in the air; None on the ground
        self._ground_m: complex | None = None
        self._grounded = False  # it has been seen on the ground
        self.take_off_m: complex | None = None

    def follow(self, now: Telemetry) -> bool:
        """Returns whether the vehicle has been in the air, without a break, since the last call or the memory."""
        if now.contact is not Contact.GOOD or (now.flying and not now.uptime_s):
            return True
        if not now.flying:
            self._seen = None
            self.take_off_m = None
            self._ground_m = now.position_m
            self._grounded = True
            return False
        sighting = _Sighting(now.uptime_s, now.host_s, self._host_boot)
        unbroken = self._seen is not None and self._seen.leads_to(sighting)
        if not unbroken:
            self.take_off_m = self._ground_m if self._seen is None else None
        if self.take_off_m is None:  # the take-off was not seen, so the autopilot's word counts
            self.take_off_m = now.home_m
        self._seen = sighting
        return unbroken

    def memory(self) -> dict[str, Any]:
        if self._seen is None or self.take_off_m is None:
            return {}
        return {"seen": list(self._seen), "take_off_m": [self.take_off_m.real, self.take_off_m.imag]}

    def recall(self, memory: Mapping[str, Any]) -> bool:
        """Returns whether the remembered flight may still be under way. The next `follow` decides."""
        if not memory or self._grounded:
            return False
        self._seen = _Sighting(*memory["seen"])
        self.take_off_m = complex(*memory["take_off_m"])
        return True
