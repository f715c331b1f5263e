"""A multirotor as a point mass: a lagging, limited tilt, drag in a gusty wind, a wandering GPS, and a power curve.

Horizontal vectors are complex numbers, east + i north.
"""

import cmath
import math
import random
from collections.abc import Callable
from dataclasses import dataclass

from radiomap_ros.settings.simulator import SimulatorSettings

_TILT_LAG_S = 0.15
_GUST_SHARE = 0.12  # of the wind, along each axis
_GUST_S = 4.0  # how long a gust lasts
_FULL_WIND_M = 5.0  # the wind fades below this height
_GPS_DRIFT_S = 60.0
_GPS_FILTER_S = 4.0
_DOWNWASH_MPS = 6.0
_FULL_VOLTS = 16.8
_EMPTY_VOLTS = 14.0


@dataclass(frozen=True)
class Airframe:
    thrust_mps2: float = 5.0  # the most that its tilt gives, drag included
    top_mps: float = 20.0  # the airspeed at which drag takes all of that
    endurance_s: float = 3600.0  # in a hover
    parasitic: float = 0.6  # the power that drag costs at 15 m/s, in units of a hover's

    def drag_mps2(self, air_mps: complex) -> complex:
        """Half from the rotors, which is linear, and half from the body."""
        share = air_mps / self.top_mps
        return -self.thrust_mps2 * share * (1 + abs(share)) / 2

    def power(self, airspeed_mps: float, climb_mps: float) -> float:
        """In units of a hover's: profile, induced (by momentum theory), parasitic and climbing."""
        advance = (airspeed_mps / _DOWNWASH_MPS) ** 2 / 2
        induced = math.sqrt(math.hypot(1, advance) - advance)
        return 0.6 + 0.4 * induced + self.parasitic * (airspeed_mps / 15) ** 3 + 0.05 * max(climb_mps, 0)


class Multirotor:
    def __init__(self, airframe: Airframe, settings: SimulatorSettings, at_m: complex, height_m: float) -> None:
        self.airframe = airframe
        self._random = random.Random(settings.seed)
        self.position_m = at_m
        self.height_m = height_m  # above the take-off point, as the ground's is
        self.ground_m: Callable[[complex], float] = lambda place_m: 0.0
        self.velocity_mps = 0j
        self.thrust_mps2 = 0j
        self.climb_mps = 0.0
        self.charge = 1.0
        self.mean_wind_mps = -1j * settings.wind_mps * cmath.exp(-1j * math.radians(settings.wind_from_deg))
        self._gps_std_m = settings.gps_error_m / math.sqrt(2)
        self._gust = 0j
        self._drift = 0j
        self._gps_error_m = 0j

    @property
    def estimate_m(self) -> complex:
        """Where its autopilot believes it to be."""
        return self.position_m + self._gps_error_m

    @property
    def above_ground_m(self) -> float:
        return self.height_m - self.ground_m(self.position_m)

    @property
    def wind_mps(self) -> complex:
        return self.mean_wind_mps * (1 + _GUST_SHARE * self._gust) * min(self.above_ground_m / _FULL_WIND_M, 1.0)

    @property
    def volts(self) -> float:
        return _EMPTY_VOLTS + (_FULL_VOLTS - _EMPTY_VOLTS) * self.charge

    def step(self, step_s: float, thrust_mps2: complex, climb_mps2: float, armed: bool) -> None:
        """Without power it falls."""
        self._gust = self._wandered(self._gust, step_s / _GUST_S)
        self._drift = self._wandered(self._drift, step_s / _GPS_DRIFT_S)
        self._gps_error_m += (self._gps_std_m * self._drift - self._gps_error_m) * step_s / _GPS_FILTER_S
        if not (armed and self.charge):
            thrust_mps2 = 0j
            climb_mps2 = -9.81
        air_mps = self.velocity_mps - self.wind_mps
        if armed:
            used = self.airframe.power(abs(air_mps), self.climb_mps) * step_s / self.airframe.endurance_s
            self.charge = max(self.charge - used, 0.0)
        self.climb_mps += climb_mps2 * step_s
        self.height_m += self.climb_mps * step_s
        if self.above_ground_m <= 0:
            self.height_m = self.ground_m(self.position_m)
            self.climb_mps = 0.0
            self.velocity_mps = 0j
            self.thrust_mps2 = 0j
            return
        wanted_mps2 = limited(thrust_mps2, self.airframe.thrust_mps2)
        self.thrust_mps2 += (wanted_mps2 - self.thrust_mps2) * (1 - math.exp(-step_s / _TILT_LAG_S))
        change_mps = (self.thrust_mps2 + self.airframe.drag_mps2(air_mps)) * step_s
        self.position_m += (self.velocity_mps + change_mps / 2) * step_s
        self.velocity_mps += change_mps

    def _wandered(self, value: complex, share: float) -> complex:
        """A Gauss–Markov process, of unit variance along each axis."""
        gauss = self._random.gauss
        return value * (1 - share) + math.sqrt(2 * share) * complex(gauss(0, 1), gauss(0, 1))


def limited(vector: complex, most: float) -> complex:
    return vector * (most / abs(vector)) if abs(vector) > most else vector
