"""The position controllers of PX4 and ArduCopter, with their default gains. Each turns a target into a thrust."""

import math
from dataclasses import dataclass
from typing import Protocol

from radiomap_ros.sim.multirotor import Multirotor, limited

_MOST_CLIMB_MPS = 2.5
_MOST_DESCENT_MPS = 1.5
_MOST_CLIMB_MPS2 = 2.5


@dataclass
class Target:
    position_m: complex | None = None  # None: the velocity alone
    velocity_mps: complex = 0j
    acceleration_mps2: complex = 0j
    height_m: float | None = None
    climb_mps: float = 0.0


class Controller(Protocol):
    def restart(self) -> None:
        """On a change of mode."""

    def thrust_mps2(self, target: Target, step_s: float) -> complex: ...


class _Cascade:
    """A position loop around a velocity loop, whose integral stops growing while the thrust is at its limit."""

    def __init__(self, craft: Multirotor, position_gain: float, velocity_gain: float, integral_gain: float) -> None:
        self._craft = craft
        self._gains = position_gain, velocity_gain, integral_gain
        self._integral_mps2 = -craft.airframe.drag_mps2(-craft.wind_mps)

    def thrust_mps2(self, target: Target, step_s: float) -> complex:
        craft = self._craft
        position_gain, velocity_gain, integral_gain = self._gains
        error_m = 0j if target.position_m is None else target.position_m - craft.estimate_m
        error_mps = target.velocity_mps + limited(position_gain * error_m, 12.0) - craft.velocity_mps
        wanted_mps2 = target.acceleration_mps2 + velocity_gain * error_mps + self._integral_mps2
        excess_mps2 = wanted_mps2 - limited(wanted_mps2, craft.airframe.thrust_mps2)
        self._integral_mps2 += integral_gain * (error_mps - 2 * excess_mps2 / velocity_gain) * step_s
        return wanted_mps2


class Px4Controller(_Cascade):
    """It follows the last target as it stands, with no smoothing."""

    def __init__(self, craft: Multirotor) -> None:
        super().__init__(craft, 0.95, 1.8, 0.4)

    def restart(self) -> None:
        """It keeps nothing of a target."""


class ArduPilotController:
    """It carries a target forward by its velocity, and follows a copy that is shaped to 2.5 m/s² and 5 m/s³."""

    _MOST_MPS2 = 2.5
    _MOST_MPS3 = 5.0

    def __init__(self, craft: Multirotor) -> None:
        self._craft = craft
        self._cascade = _Cascade(craft, 1.0, 2.0, 1.0)
        self.restart()

    def restart(self) -> None:
        self._position_m = self._craft.estimate_m
        self._velocity_mps = self._craft.velocity_mps
        self._acceleration_mps2 = 0j

    def thrust_mps2(self, target: Target, step_s: float) -> complex:
        gain = self._MOST_MPS3 / self._MOST_MPS2
        error_m = 0j if target.position_m is None else target.position_m - self._position_m
        wanted_mps = target.velocity_mps + limited(_approach(error_m, gain / 2, self._MOST_MPS2 / 2), 10.0)
        correction_mps2 = limited(_approach(wanted_mps - self._velocity_mps, gain, self._MOST_MPS3), self._MOST_MPS2)
        change_mps2 = target.acceleration_mps2 + correction_mps2 - self._acceleration_mps2
        self._acceleration_mps2 += limited(change_mps2, self._MOST_MPS3 * step_s)
        shaped = Target(self._position_m, self._velocity_mps, self._acceleration_mps2)
        self._position_m += (self._velocity_mps + self._acceleration_mps2 * step_s / 2) * step_s
        self._velocity_mps += self._acceleration_mps2 * step_s
        if target.position_m is not None:
            target.position_m += (target.velocity_mps + target.acceleration_mps2 * step_s / 2) * step_s
        target.velocity_mps += target.acceleration_mps2 * step_s
        return self._cascade.thrust_mps2(shaped, step_s)


def climb_mps2(craft: Multirotor, target: Target) -> float:
    """The vertical loop, which the two share."""
    wanted_mps = target.climb_mps + (0.0 if target.height_m is None else target.height_m - craft.height_m)
    wanted_mps = min(max(wanted_mps, -_MOST_DESCENT_MPS), _MOST_CLIMB_MPS)
    return min(max(4 * (wanted_mps - craft.climb_mps), -_MOST_CLIMB_MPS2), _MOST_CLIMB_MPS2)


def _approach(error: complex, gain: float, most_change: float) -> complex:
    """The rate that closes an error: in proportion to it, but no faster than can be braked."""
    linear = most_change / gain**2
    if abs(error) <= linear:
        return gain * error
    return error / abs(error) * math.sqrt(2 * most_change * (abs(error) - linear / 2))
