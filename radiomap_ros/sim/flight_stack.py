"""A simulated autopilot's arming, modes and failsafes, as ArduCopter and PX4 each have them."""

import math
from dataclasses import dataclass, field
from enum import Enum, auto

import shapely

from radiomap_ros.sim.control import ArduPilotController, Controller, Px4Controller, Target, climb_mps2
from radiomap_ros.sim.multirotor import Multirotor

_STEP_S = 0.05
_PX4_STREAM_S = 1.0  # without setpoints, after which it leaves offboard
_CRITICAL_CHARGE = 0.07
_DISARM_S = 2.0  # after landing
_DESCENT_MPS = 1.5


class FlightMode(Enum):
    GUIDED = auto()  # or offboard
    HOLD = auto()
    LAND = auto()


@dataclass
class OwnFence:
    """ArduPilot drops a target outside it, and says nothing."""

    radius_m: float = 0.0  # about home; zero for none
    ceiling_m: float = 0.0
    inclusions: list[shapely.Polygon] = field(default_factory=list)
    exclusions: list[shapely.Polygon] = field(default_factory=list)

    def allows(self, position_m: complex, height_m: float, home_m: complex) -> bool:
        if abs(position_m - home_m) > (self.radius_m or math.inf) or height_m > (self.ceiling_m or math.inf):
            return False
        inside = [shapely.contains_xy(shape, position_m.real, position_m.imag) for shape in self.inclusions]
        barred = [shapely.contains_xy(shape, position_m.real, position_m.imag) for shape in self.exclusions]
        return all(inside) and not any(barred)


class FlightStack:
    """A vehicle that is made in the air is armed, and holds its place."""

    def __init__(self, craft: Multirotor, px4: bool) -> None:
        self.craft = craft
        self.px4 = px4
        self._controller: Controller = Px4Controller(craft) if px4 else ArduPilotController(craft)
        self.fence = OwnFence()
        self.coast_s = 3.0  # ArduPilot's GUID_TIMEOUT
        self.uptime_s = 1.0
        self.armed = craft.height_m > 0
        self.mode = FlightMode.HOLD
        self.failsafe = False
        self.taking_off = False
        self.home_m = craft.estimate_m
        self._target = Target(height_m=craft.height_m)
        self._setpoint_s = -math.inf
        self._landed_s = 0.0

    @property
    def on_ground(self) -> bool:
        return self.craft.above_ground_m <= 0

    @property
    def streamed(self) -> bool:
        """Whether setpoints are arriving."""
        return self.uptime_s - self._setpoint_s < _PX4_STREAM_S

    def arm(self, armed: bool) -> bool:
        if not self.on_ground or (armed and self.mode is FlightMode.LAND):
            return False
        self.armed = armed
        self.failsafe = False
        self.home_m = self.craft.estimate_m
        self._stay()
        return True

    def select(self, mode: FlightMode) -> bool:
        if mode is FlightMode.GUIDED and self.px4 and not self.streamed:
            return False
        if mode is not self.mode:
            self.mode = mode
            self.failsafe = False
            self._stay()
        return True

    def take_off(self, height_m: float) -> bool:
        """ArduPilot does it in guided mode, and PX4 in a mode of its own."""
        if not (self.armed and self.on_ground and (self.px4 or self.mode is FlightMode.GUIDED)):
            return False
        self.mode = FlightMode.HOLD if self.px4 else self.mode
        self._target = Target(self.craft.estimate_m, height_m=height_m)
        self.taking_off = True
        return True

    def go_to(self, position_m: complex) -> None:
        """The pilot's "go to here"."""
        self.mode = FlightMode.HOLD if self.px4 else self.mode
        self._target = Target(position_m, height_m=self.craft.height_m)

    def follow(self, target: Target) -> None:
        """Any setpoint cancels a guided take-off. PX4 takes off by itself for one above it."""
        position_m = None if self.px4 else target.position_m
        if position_m is not None and not self.fence.allows(position_m, target.height_m or 0.0, self.home_m):
            return
        self._setpoint_s = self.uptime_s
        if self.mode is FlightMode.GUIDED:
            self.taking_off = False
            self._target = target if self.px4 or not self.on_ground else Target()

    def step(self, elapsed_s: float) -> None:
        steps = math.ceil(elapsed_s / _STEP_S - 1e-6)
        for _ in range(steps):
            self.uptime_s += elapsed_s / steps
            self._supervise(elapsed_s / steps)
            self._control(elapsed_s / steps)

    def _supervise(self, step_s: float) -> None:
        target = self._target
        craft = self.craft
        if self.mode is FlightMode.GUIDED and self.px4 and self.armed and not self.streamed:
            self._fail_to(FlightMode.HOLD)
        elif self.uptime_s - self._setpoint_s > self.coast_s:
            target.velocity_mps = 0j
            target.acceleration_mps2 = 0j
            target.climb_mps = 0.0
        if craft.charge < _CRITICAL_CHARGE and not self.on_ground:
            self._fail_to(FlightMode.LAND)
        if self.mode is FlightMode.LAND:
            self._target.height_m = None
            self._target.climb_mps = -_DESCENT_MPS
            self._landed_s = self._landed_s + step_s if self.on_ground else 0.0
            self.armed &= self._landed_s < _DISARM_S
        if self.taking_off and abs(craft.height_m - (target.height_m or 0.0)) < 0.3:
            self.taking_off = False

    def _control(self, step_s: float) -> None:
        target = self._target
        craft = self.craft
        if self.on_ground:
            self._controller.restart()
        elif target.position_m is None and self.mode is not FlightMode.GUIDED and abs(craft.velocity_mps) < 0.3:
            target.position_m = craft.estimate_m
        thrust_mps2 = 0j if self.on_ground else self._controller.thrust_mps2(target, step_s)
        craft.step(step_s, thrust_mps2, climb_mps2(craft, target), self.armed)

    def _fail_to(self, mode: FlightMode) -> None:
        self.select(mode)
        self.failsafe = True

    def _stay(self) -> None:
        self._target = Target(height_m=self.craft.height_m)
        self.taking_off = False
        self._controller.restart()
