"""The simulated autopilot's MAVLink: its streams, and the commands, parameters and fence that it takes."""

import cmath
import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from radiomap_ros.settings.simulator import SimulatorSettings
from radiomap_ros.sim.control import Target
from radiomap_ros.sim.fence_store import FenceStore
from radiomap_ros.sim.flight_stack import FlightMode, FlightStack
from radiomap_ros.sim.multirotor import Airframe, Multirotor
from radiomap_ros.site.datum import Datum

GROUND_M = 500.0  # above the sea
_GRAVITY_MPS2 = 9.81
_ARDUPILOT_MODES = {FlightMode.GUIDED: 4, FlightMode.HOLD: 17, FlightMode.LAND: 9}
_PX4_MODES = {FlightMode.GUIDED: 6 << 16, FlightMode.HOLD: 4 << 16 | 3 << 24, FlightMode.LAND: 4 << 16 | 6 << 24}
_PX4_RATES_HZ = {"LOCAL_POSITION_NED": 30, "GLOBAL_POSITION_INT": 10, "ATTITUDE": 10, "EXTENDED_SYS_STATE": 5}
_ARDUPILOT_PARAMETERS = {
    "FENCE_ENABLE": 0,
    "FENCE_TYPE": 7,
    "FENCE_RADIUS": 300,
    "FENCE_ALT_MAX": 100,
    "GUID_TIMEOUT": 3,
}
# The bits of ArduPilot's FENCE_TYPE
_CEILING = 1
_CIRCLE = 2
_OUTLINES = 4
_PX4_PARAMETERS = {"GF_ACTION": 2, "GF_MAX_HOR_DIST": 0, "GF_MAX_VER_DIST": 0}


class SimulatedAutopilot:
    """`receive` takes bytes, and `step` returns those sent meanwhile. ArduPilot streams nothing until it is asked."""

    def __init__(
        self,
        settings: SimulatorSettings,
        datum: Datum,
        at_m: complex,
        height_m: float,
        airframe: Airframe | None = None,
        system_id: int = 1,
    ) -> None:
        airframe = airframe or Airframe(settings.acceleration_mps2, endurance_s=settings.endurance_s)
        self.craft = Multirotor(airframe, settings, at_m, height_m)
        self._datum = datum
        self._px4 = settings.autopilot == "px4"
        self._sent: list[bytes] = []
        self._mavlink = mavlink.MAVLink(SimpleNamespace(write=self._sent.append), system_id, 1)
        self._mavlink.robust_parsing = True
        self._modes = _PX4_MODES if self._px4 else _ARDUPILOT_MODES
        self.parameters: dict[str, float] = dict(_PX4_PARAMETERS if self._px4 else _ARDUPILOT_PARAMETERS)
        self.fence = FenceStore(self._mavlink, datum, self._px4)
        self.origin_m = settings.origin_m  # of the local frame, in the site's
        self.heading_rad = 0.5
        self.reports_wind = False  # neither does by default
        self.charge_error = 0.0  # added to the charge that it reports
        self.muted: set[str] = set()  # the streams that have failed
        self._senders: dict[str, Callable[[], None]] = {
            "HEARTBEAT": self._heartbeat,
            "EXTENDED_SYS_STATE": self._landed_state,
            "SYS_STATUS": self._status,
            "GPS_RAW_INT": self._receiver,
            "HOME_POSITION": self._home,
            "BATTERY_STATUS": self._battery,
            "WIND_COV" if self._px4 else "WIND": self._wind,
            "ATTITUDE": self._attitude,
            "GLOBAL_POSITION_INT": self._global_position,
            "LOCAL_POSITION_NED": self._local_position,
        }
        self.reboot()

    def reboot(self) -> None:
        self.stack = FlightStack(self.craft, self._px4)
        rates_hz = dict.fromkeys(self._senders, 1) | _PX4_RATES_HZ if self._px4 else {"HEARTBEAT": 1}
        self._intervals_s = {kind: 1 / rate_hz for kind, rate_hz in rates_hz.items()}
        self._due_s = dict.fromkeys(self._senders, 0.0)
        self.apply_parameters()

    def configure_as_advised(self) -> None:
        """As the first-survey steps say."""
        if not self._px4:
            self.parameters["GUID_TIMEOUT"] = 0.5
            self.apply_parameters()

    def apply_parameters(self) -> None:
        own = self.stack.fence
        parameters = self.parameters
        kinds = int(parameters["FENCE_TYPE"]) if parameters.get("FENCE_ENABLE") else 0
        own.ceiling_m = parameters["FENCE_ALT_MAX"] if kinds & _CEILING else 0.0
        own.radius_m = parameters["FENCE_RADIUS"] if kinds & _CIRCLE else 0.0
        own.inclusions, own.exclusions = self.fence.shapes_m() if kinds & _OUTLINES else ([], [])
        self.stack.coast_s = parameters.get("GUID_TIMEOUT", 1.0)

    def receive(self, data: bytes) -> None:
        for message in self._mavlink.parse_buffer(data) or ():
            if getattr(message, "target_system", None) != self._mavlink.srcSystem:
                continue
            kind = message.get_type()
            if kind == "SET_POSITION_TARGET_LOCAL_NED":
                self._setpoint(message)
            elif kind in ("COMMAND_LONG", "COMMAND_INT"):
                result = mavlink.MAV_RESULT_ACCEPTED if self._obey(message) else mavlink.MAV_RESULT_FAILED
                self._mavlink.command_ack_send(message.command, result)
            elif kind in ("PARAM_SET", "PARAM_REQUEST_READ"):
                self._parameter(message)
            elif kind.startswith("MISSION_") and self.fence.hear(message):
                self.apply_parameters()

    def step(self, elapsed_s: float) -> bytes:
        self.stack.step(elapsed_s)
        now_s = self.stack.uptime_s
        for kind, send in self._senders.items():
            if kind in self._intervals_s and now_s >= self._due_s[kind] - 1e-6 and kind not in self.muted:
                self._due_s[kind] = max(self._due_s[kind] + self._intervals_s[kind], now_s)
                send()
        data = b"".join(self._sent)
        self._sent.clear()
        return data

    def _setpoint(self, message: Any) -> None:
        east_m, north_m, up_m = self.origin_m
        target = Target(None, complex(message.vy, message.vx), complex(message.afy, message.afx), None, -message.vz)
        if not message.type_mask & mavlink.POSITION_TARGET_TYPEMASK_X_IGNORE:
            target.position_m = complex(message.y + east_m, message.x + north_m)
            target.height_m = up_m - message.z
        self.stack.follow(target)

    def _obey(self, order: Any) -> bool:
        stack = self.stack
        match order.command:
            case mavlink.MAV_CMD_SET_MESSAGE_INTERVAL:
                kind = mavlink.mavlink_map[int(order.param1)].msgname
                self._intervals_s[kind] = order.param2 / 1e6
                return kind in self._senders
            case mavlink.MAV_CMD_COMPONENT_ARM_DISARM:
                return stack.arm(bool(order.param1))
            case mavlink.MAV_CMD_DO_SET_MODE:
                number = int(order.param2) << 16 | int(order.param3) << 24 if self._px4 else order.param2
                return any(stack.select(mode) for mode, known in self._modes.items() if known == number)
            case mavlink.MAV_CMD_NAV_TAKEOFF:
                return stack.take_off(order.param7 - GROUND_M * self._px4)
            case mavlink.MAV_CMD_DO_REPOSITION:
                stack.go_to(complex(*self._datum.to_metres(order.x / 1e7, order.y / 1e7)))
                return True
        return False

    def _parameter(self, message: Any) -> None:
        name = message.param_id
        if name in self.parameters:
            if message.get_type() == "PARAM_SET":
                self.parameters[name] = message.param_value
                self.apply_parameters()
            self._mavlink.param_value_send(name.encode(), self.parameters[name], mavlink.MAV_PARAM_TYPE_REAL32, 1, 0)

    def _heartbeat(self) -> None:
        stack = self.stack
        make = mavlink.MAV_AUTOPILOT_PX4 if self._px4 else mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA
        flags = mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED | mavlink.MAV_MODE_FLAG_SAFETY_ARMED * stack.armed
        state = mavlink.MAV_STATE_CRITICAL if stack.failsafe else mavlink.MAV_STATE_ACTIVE
        self._mavlink.heartbeat_send(mavlink.MAV_TYPE_QUADROTOR, make, flags, self._modes[stack.mode], state)

    def _landed_state(self) -> None:
        state = mavlink.MAV_LANDED_STATE_IN_AIR
        if self.stack.on_ground:
            state = mavlink.MAV_LANDED_STATE_ON_GROUND
        elif self.stack.mode is FlightMode.LAND:
            state = mavlink.MAV_LANDED_STATE_LANDING
        elif self.stack.taking_off:
            state = mavlink.MAV_LANDED_STATE_TAKEOFF
        self._mavlink.extended_sys_state_send(0, state)

    def _status(self) -> None:
        fence = mavlink.MAV_SYS_STATUS_GEOFENCE * bool(self.parameters.get("FENCE_ENABLE"))
        self._mavlink.sys_status_send(fence, fence, fence, 0, 0, -1, self._percent(), 0, 0, 0, 0, 0, 0)

    def _receiver(self) -> None:
        where = (*self._degrees_e7(self.craft.estimate_m), round((GROUND_M + self.craft.height_m) * 1e3))
        self._mavlink.gps_raw_int_send(0, mavlink.GPS_FIX_TYPE_3D_FIX, *where, 100, 100, 0, 0, 12)

    def _home(self) -> None:
        where = (*self._degrees_e7(self.stack.home_m), round(GROUND_M * 1e3))
        self._mavlink.home_position_send(*where, *self._local(self.stack.home_m, 0.0), [1, 0, 0, 0], 0, 0, 0)

    def _battery(self) -> None:
        cells = [round(self.craft.volts * 1e3), *[65_535] * 9]
        self._mavlink.battery_status_send(0, 0, 0, 32_767, cells, -1, -1, -1, self._percent())

    def _wind(self) -> None:
        """Without an estimate ArduPilot reports a calm, and PX4 nothing."""
        wind_mps = self.craft.mean_wind_mps * self.reports_wind
        if not self._px4:
            self._mavlink.wind_send(math.degrees(math.atan2(-wind_mps.real, -wind_mps.imag)), abs(wind_mps), 0)
        elif self.reports_wind:
            self._mavlink.wind_cov_send(0, wind_mps.imag, wind_mps.real, 0, 0, 0, 0, 0, 0)

    def _attitude(self) -> None:
        lean = self.craft.thrust_mps2 * cmath.exp(1j * self.heading_rad) / _GRAVITY_MPS2  # right + i forward
        pitch_rad = -math.atan(lean.imag)
        roll_rad = math.atan(lean.real * math.cos(pitch_rad))
        self._mavlink.attitude_send(self._boot_ms(), roll_rad, pitch_rad, self.heading_rad, 0, 0, 0)

    def _global_position(self) -> None:
        craft = self.craft
        heights_mm = round((GROUND_M + craft.height_m) * 1e3), round(craft.height_m * 1e3)
        speeds = (round(100 * speed_mps) for speed_mps in self._velocity())
        where = self._degrees_e7(craft.estimate_m)
        self._mavlink.global_position_int_send(self._boot_ms(), *where, *heights_mm, *speeds, 65_535)

    def _local_position(self) -> None:
        where = self._local(self.craft.estimate_m, self.craft.height_m)
        self._mavlink.local_position_ned_send(self._boot_ms(), *where, *self._velocity())

    def _local(self, position_m: complex, height_m: float) -> tuple[float, float, float]:
        east_m, north_m, up_m = self.origin_m
        return position_m.imag - north_m, position_m.real - east_m, up_m - height_m

    def _velocity(self) -> tuple[float, float, float]:
        return self.craft.velocity_mps.imag, self.craft.velocity_mps.real, -self.craft.climb_mps

    def _degrees_e7(self, position_m: complex) -> list[int]:
        return [round(degrees * 1e7) for degrees in self._datum.to_degrees([position_m.real, position_m.imag])]

    def _percent(self) -> int:
        return min(math.ceil(100 * (self.craft.charge + self.charge_error)), 100)

    def _boot_ms(self) -> int:
        return round(self.stack.uptime_s * 1e3)
