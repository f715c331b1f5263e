"""What the way home will cost in today's wind, and how much farther the battery allows the vehicle to fly."""

import cmath
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from radiomap_ros.arrays import Floats
from radiomap_ros.settings.vehicle import VehicleSettings
from radiomap_ros.site.polyline import turns_rad, without_repeats
from radiomap_ros.vehicle.envelope import Envelope
from radiomap_ros.vehicle.packs import Packs
from radiomap_ros.vehicle.plane import unit, vectors
from radiomap_ros.vehicle.telemetry import Contact, Telemetry

_DOUBLING_MPS = 16.0  # the airspeed at which a typical copter is taken to draw twice its hovering power
_REPORT_STD = 0.007  # reports come in whole per cent, and sag under load
_ROUNDING = 0.005  # PX4 rounds up
_WANDER = np.array([0.0005, 0.02, 0.01]) ** 2  # of the state, each second
_LEAST_STATE = (0.0, 0.1, 0.0)
_JUMP = 0.08  # a change of the charge beyond this is no consumption, but another pack or a corrected estimate
_CAUTION = 1.5  # standard deviations, added to the cost of the way home
_COMPASS = [cmath.exp(1j * math.pi * k / 4) for k in range(8)]


class Battery:
    """Each second drains `hover · (1 + steepness · (airspeed / 16 m/s)³)`. A Kalman filter learns both, and the charge.

    No prediction is better than `vehicle.range_m` promises in still air.
    """

    def __init__(self, settings: VehicleSettings, envelope: Envelope) -> None:
        self._settings = settings
        self._envelope = envelope
        self.tethered = not settings.range_m
        self.packs = Packs(settings.battery_stale_s)
        cruising = settings.speed_mps / settings.range_m if settings.range_m else 0.0  # charge a second
        self._promised = cruising / (1 + _parasitic(settings.speed_mps))  # in a hover
        self._state = np.array([math.nan, 1.0, 1.0])  # the charge, the hover over its promise, and the steepness
        self._covariance = np.diag([_REPORT_STD**2, 0.5, 0.25])
        self._effort = np.zeros(2)  # since the last report: seconds, and seconds weighted by the parasitic term

    @property
    def known(self) -> bool:
        return self.tethered or not math.isnan(self.packs.charge)

    @property
    def silent(self) -> bool:
        return not self.tethered and self.packs.silent

    @property
    def usable(self) -> float:
        """The charge above the reserve."""
        if self.tethered:
            return math.inf
        drained = self._expected(self._effort)[0]
        charge = min(self._state[0], self.packs.charge + _ROUNDING) - drained if self.known else math.nan
        return charge - _ROUNDING - self._settings.battery_reserve

    def observe(self, now: Telemetry, elapsed_s: float) -> None:
        """Packs age only while the autopilot is heard, so that a lost link does not end a survey."""
        self.packs.report(now.packs, elapsed_s * (now.contact is Contact.GOOD), now.flying)
        if now.flying:
            self._effort += elapsed_s, elapsed_s * _parasitic(abs(now.velocity_mps - self._envelope.wind_mps))
        if now.packs and not self.tethered:
            self._learn(self.packs.charge, now.flying)

    def cost(self, path_m: Floats, extra_s: float = 0.0) -> float:
        """The charge that a path takes from rest to rest, with `extra_s` of hovering, on the cautious side."""
        envelope = self._envelope
        path_m = without_repeats(path_m)
        effort = np.zeros(2)
        for leg_m in vectors(np.diff(path_m, axis=0)):
            effort += abs(leg_m) * self._effort_per_m(unit(leg_m))
        stops = 1 + float(np.sum(np.minimum(turns_rad(path_m) / 2, 1.0) ** 2))
        stop_s = min(self._settings.speed_mps / envelope.manoeuvre_mps2, math.sqrt(effort[0]) * 2)
        effort += (extra_s + stops * stop_s) * np.array([1, _parasitic(abs(envelope.wind_mps))])
        slopes = self._expected(effort)[1]
        doubt = math.sqrt(slopes @ self._covariance[1:, 1:] @ slopes)
        return self._drain(effort) + _CAUTION * doubt

    def range_m(self, home_cost: float, home_m: float) -> float:
        """The way home, and as much more in no special direction as the rest of the charge allows. NaN if unknown."""
        if self.tethered:
            return math.inf
        if self.silent:
            return 0.0
        per_m = sum(self._drain(self._effort_per_m(direction)) for direction in _COMPASS) / len(_COMPASS)
        return float(np.maximum(home_m + (self.usable - home_cost) / per_m, 0.0))

    def memory(self) -> dict[str, Any]:
        rates = {"hover": self._state[1] * self._promised, "steepness": self._state[2]}
        return {**rates, "covariance": self._covariance[1:, 1:].tolist(), "packs": self.packs.memory()}

    def recall(self, memory: Mapping[str, Any]) -> None:
        self.packs.recall(memory["packs"])
        if memory["hover"] and not self.tethered:
            self._state[1:] = memory["hover"] / self._promised, memory["steepness"]
            self._covariance[1:, 1:] = memory["covariance"]
            self._restart_at(self.packs.charge)

    def _learn(self, charge: float, flying: bool) -> None:
        transition = np.eye(3)
        drained, slopes = self._expected(self._effort)
        transition[0, 1:] = -slopes
        self._state[0] -= drained
        self._covariance = transition @ self._covariance @ transition.T + np.diag(_WANDER * self._effort[0])
        self._effort = np.zeros(2)
        surprise = charge - self._state[0]
        if not (flying and abs(surprise) < _JUMP):
            self._restart_at(charge)
            return
        gain = self._covariance[0] / (self._covariance[0, 0] + _REPORT_STD**2)
        self._state = np.maximum(self._state + gain * surprise, _LEAST_STATE)
        self._covariance -= np.outer(gain, self._covariance[0])

    def _restart_at(self, charge: float) -> None:
        self._state[0] = charge
        self._covariance[0] = self._covariance[:, 0] = _REPORT_STD**2, 0, 0

    def _effort_per_m(self, direction: complex) -> Floats:
        speed_mps = self._envelope.speed_mps(direction)
        return np.array([1, _parasitic(abs(speed_mps * direction - self._envelope.wind_mps))]) / speed_mps

    def _drain(self, effort: Floats) -> float:
        return max(self._expected(effort)[0], self._promised * float(effort.sum()))

    def _expected(self, effort: Floats) -> tuple[float, Floats]:
        """The charge that an effort takes, and its slopes by the hover and the steepness."""
        _, hover, steepness = self._state
        slopes = self._promised * np.array([effort[0] + steepness * effort[1], hover * effort[1]])
        return float(hover * slopes[0]), slopes


def _parasitic(airspeed_mps: float) -> float:
    return (airspeed_mps / _DOUBLING_MPS) ** 3
