"""What the vehicle can do in today's wind, learned from how it tilts. Few copters estimate the wind by default."""

import math
from dataclasses import dataclass

from radiomap_ros.settings.vehicle import VehicleSettings
from radiomap_ros.vehicle.plane import along, clipped
from radiomap_ros.vehicle.telemetry import Telemetry

_WINDOW_S = 0.5
_WIND_MEMORY_S = 15.0
_DRAG_MEMORY_S = 300.0
_TYPICAL_DRAG_PER_S = 0.3  # the prior
_TYPICAL_WEIGHT = 5.0  # its worth, in (m/s)² s
_DRAG_PER_S = (0.05, 1.5)
_SPARE_MPS2 = 0.4  # of thrust, left for corrections while cruising
_LEAST_PICKUP_MPS2 = 0.45  # more than that, so that a vehicle with thrust to spare comes to show it
_SLOWEST_MPS = 1.5
_LEAST_SHARE = 0.3  # of the acceleration setting
_EASING_S = 2.0  # in which it closes on the speed limit
_GENTLE = 1.55  # times that setting: thrust beyond this is not used for gaining speed


@dataclass
class DragFit:
    """Drag is `per_s` times the airspeed: a running regression of the one on the ground velocity."""

    per_s: float = _TYPICAL_DRAG_PER_S
    at_rest_mps2: complex = 0j  # the wind's push on a hovering vehicle
    seconds: float = 0.0
    mean_velocity_mps: complex = 0j
    mean_drag_mps2: complex = 0j
    spread: float = 0.0
    covariance: float = 0.0

    def add(self, velocity_mps: complex, drag_mps2: complex, window_s: float) -> None:
        self.seconds += window_s
        share = window_s / min(self.seconds, _WIND_MEMORY_S)
        self.mean_velocity_mps += share * (velocity_mps - self.mean_velocity_mps)
        self.mean_drag_mps2 += share * (drag_mps2 - self.mean_drag_mps2)
        change_mps = velocity_mps - self.mean_velocity_mps
        kept = 1 - window_s / _DRAG_MEMORY_S
        self.spread = kept * self.spread + window_s * abs(change_mps) ** 2
        self.covariance = kept * self.covariance - window_s * along(drag_mps2 - self.mean_drag_mps2, change_mps)
        slope = (self.covariance + _TYPICAL_WEIGHT * _TYPICAL_DRAG_PER_S) / (self.spread + _TYPICAL_WEIGHT)
        self.per_s = clipped(slope, *_DRAG_PER_S)
        self.at_rest_mps2 = self.mean_drag_mps2 + self.per_s * self.mean_velocity_mps


class Envelope:
    """It counts on no more thrust than `vehicle.acceleration_mps2`, or than the vehicle has since shown."""

    def __init__(self, settings: VehicleSettings) -> None:
        self._settings = settings
        self.drag = DragFit()
        self.thrust_mps2 = settings.acceleration_mps2 + _SPARE_MPS2 / 2
        self._reported_mps = 0j
        self._window: list[Telemetry] = []

    @property
    def wind_mps(self) -> complex:
        """The autopilot's estimate or our own, whichever is the stronger."""
        return max(self._reported_mps, self.drag.at_rest_mps2 / self.drag.per_s, key=abs)

    @property
    def manoeuvre_mps2(self) -> float:
        """For braking and turning, with the wind behind."""
        most_mps2 = self._settings.acceleration_mps2
        return clipped(self.thrust_mps2 - abs(self.drag.at_rest_mps2), _LEAST_SHARE * most_mps2, most_mps2)

    def speed_mps(self, direction: complex) -> float:
        """The ground speed that it can keep up along a unit vector."""
        push_mps2 = self.drag.at_rest_mps2 * direction.conjugate()  # along, and to the left
        forward_mps2 = math.sqrt(max((self.thrust_mps2 - _SPARE_MPS2) ** 2 - push_mps2.imag**2, 0))
        speed_mps = (push_mps2.real + forward_mps2) / self.drag.per_s
        return min(max(speed_mps, _SLOWEST_MPS), self._settings.speed_mps)

    def can_turn(self, direction: complex, speed_mps: float, curvature: float) -> bool:
        """Whether its thrust covers both the drag and a turn, to the left, and tilts it no more than a cruise."""
        drag_mps2 = self.drag.at_rest_mps2 - self.drag.per_s * speed_mps * direction
        needed_mps2 = 1j * direction * speed_mps**2 * curvature - drag_mps2
        cruise_mps2 = abs(self.drag.at_rest_mps2) + self.drag.per_s * self._settings.speed_mps
        gentle_mps2 = max(_GENTLE * self._settings.acceleration_mps2, cruise_mps2 + _SPARE_MPS2 / 4)
        return speed_mps <= _SLOWEST_MPS or abs(needed_mps2) <= min(gentle_mps2, self.thrust_mps2 - _SPARE_MPS2 / 2)

    def pickup_mps2(self, direction: complex, speed_mps: float, turning_mps2: float) -> float:
        """For gaining speed. It yields to the drag and to a turn, so that their sum does not tilt the vehicle far."""
        most_mps2 = self._settings.acceleration_mps2
        drag_mps2 = self.drag.per_s * speed_mps - along(self.drag.at_rest_mps2, direction)
        gentle_mps2 = max(_GENTLE * most_mps2, drag_mps2 + _LEAST_PICKUP_MPS2)
        left_mps2 = math.sqrt(max(gentle_mps2**2 - turning_mps2**2, 0.0)) - drag_mps2
        easing_mps2 = (self._settings.speed_mps - speed_mps) / _EASING_S + 0.05
        return clipped(min(left_mps2, easing_mps2), 0.0, most_mps2)

    def observe(self, now: Telemetry) -> None:
        """Over each half second, the drag is the change of velocity that the thrust does not explain."""
        self._reported_mps = now.wind_mps
        if not now.flying or now.position_m is None:
            self._window.clear()
            return
        self._window.append(now)
        first = self._window[0]
        window_s = now.time_s - first.time_s
        if window_s < _WINDOW_S:
            return
        thrust_mps2 = _mean([sample.thrust_mps2 for sample in self._window])
        velocity_mps = _mean([sample.velocity_mps for sample in self._window])
        self._window = [now]
        if window_s < 4 * _WINDOW_S:
            self.drag.add(velocity_mps, (now.velocity_mps - first.velocity_mps) / window_s - thrust_mps2, window_s)
            self.thrust_mps2 = max(self.thrust_mps2, abs(thrust_mps2))


def _mean(samples: list[complex]) -> complex:
    """By the trapezoid rule."""
    return (sum(samples) - (samples[0] + samples[-1]) / 2) / (len(samples) - 1)
