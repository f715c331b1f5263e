"""The conversation with one autopilot, in MAVLink. It never arms, changes mode or sets a parameter."""

import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from radiomap_ros.errors import RadiomapError
from radiomap_ros.settings.vehicle import VehicleSettings
from radiomap_ros.site.site import Site
from radiomap_ros.vehicle.clock import Clock
from radiomap_ros.vehicle.fence_reader import FenceReader
from radiomap_ros.vehicle.firmware import Firmware
from radiomap_ros.vehicle.reports import Reports
from radiomap_ros.vehicle.streams import Streams
from radiomap_ros.vehicle.telemetry import Contact, Setpoint, Telemetry

COMPONENT = mavlink.MAV_COMP_ID_ONBOARD_COMPUTER2  # MAVROS is the first
_AUTOPILOT = mavlink.MAV_COMP_ID_AUTOPILOT1
_STAMPED = ("LOCAL_POSITION_NED", "GLOBAL_POSITION_INT", "ATTITUDE")
_NO_POSITION = (
    mavlink.POSITION_TARGET_TYPEMASK_X_IGNORE
    | mavlink.POSITION_TARGET_TYPEMASK_Y_IGNORE
    | mavlink.POSITION_TARGET_TYPEMASK_Z_IGNORE
)
_AT_REST_MPS = 0.5
_LONGEST_TEXT = 50


class Autopilot:
    """`write` takes each frame to send, and `fault` the text of anything wrong."""

    def __init__(
        self, site: Site, settings: VehicleSettings, write: Callable[[bytes], None], fault: Callable[[str], None]
    ) -> None:
        self._site = site
        self._settings = settings
        self._fault = fault
        self._mavlink = mavlink.MAVLink(SimpleNamespace(write=write), srcComponent=COMPONENT)
        self._mavlink.robust_parsing = True
        self.clock = Clock()
        self._beat_s = -math.inf
        self._in_contact = False
        self._streams: Streams | None = None
        self._fence: FenceReader | None = None
        self._resting_m: tuple[float, float, float] | None = None  # in the local frame
        self.address(settings.system_id or 1)

    def address(self, system_id: int) -> None:
        """Heed this vehicle alone, and speak as a part of it."""
        self._target = (system_id, _AUTOPILOT)
        self._mavlink.srcSystem = system_id
        self._start_afresh()

    def receive(self, data: bytes, host_s: float) -> set[str]:
        """Returns the kinds of message that came from our own vehicle's autopilot. All others are ignored."""
        kinds = set()
        for message in self._mavlink.parse_buffer(data) or ():
            if (message.get_srcSystem(), message.get_srcComponent()) == self._target:
                kinds.add(message.get_type())
                try:
                    self._hear(message, host_s)
                except RadiomapError as error:
                    self._fault(f"{message.get_type()} rejected: {error}")
            elif message.get_type() == "HEARTBEAT" and self._is_stranger(message):
                self._fault(f"only system {message.get_srcSystem()} is heard: is vehicle.system_id right?")
        return kinds

    def telemetry(self, host_s: float) -> Telemetry:
        """Also sends the heartbeat, and asks for whatever is missing."""
        telemetry = self.reports.telemetry(host_s)
        if telemetry.time_s >= self._beat_s + 1:
            self._beat_s = telemetry.time_s
            kind = mavlink.MAV_TYPE_ONBOARD_CONTROLLER
            state = mavlink.MAV_STATE_ACTIVE
            self._mavlink.heartbeat_send(kind, mavlink.MAV_AUTOPILOT_INVALID, 0, 0, state)
        reports = self.reports
        if reports.firmware:
            self._ask_for_streams(reports.firmware, telemetry)
            self._fence = self._fence or FenceReader(self._mavlink, self._target, reports.firmware, self._warn)
            if telemetry.contact is Contact.GOOD:
                telemetry.fence = self._fence.fence(telemetry.time_s, reports.armed, reports.fence_switched_on)
        return telemetry

    def read_fence_again(self) -> None:
        """Until it has come, the telemetry has no fence."""
        if self._fence:
            self._fence.restart()

    def steer(self, setpoint: Setpoint | None, telemetry: Telemetry) -> None:
        """None leaves the vehicle to its pilot: ArduPilot gets nothing, and PX4 the stream that it needs."""
        firmware = self.reports.firmware
        if setpoint is not None:
            self._resting_m = None
            east_m, north_m, up_m = self.reports.origin_m
            position_m = None if setpoint.position_m is None else setpoint.position_m - complex(east_m, north_m)
            self._send(setpoint._replace(position_m=position_m, height_m=setpoint.height_m - up_m))
        elif firmware and firmware.needs_stream:
            self._send(self._stay(telemetry))

    def announce(self, text: str, warning: bool) -> None:
        """Ground stations show it."""
        severity = mavlink.MAV_SEVERITY_WARNING if warning else mavlink.MAV_SEVERITY_NOTICE
        self._mavlink.statustext_send(severity, text.encode()[:_LONGEST_TEXT])

    def _start_afresh(self) -> None:
        self.reports = Reports(self._site, self._settings, self.clock)
        self._streams = None
        self._fence = None
        self._resting_m = None

    def _hear(self, message: Any, host_s: float) -> None:
        kind = message.get_type()
        if kind in _STAMPED and self.clock.stamp(message.time_boot_ms / 1e3, host_s):
            self._start_afresh()
        if self._streams:
            self._streams.hear(kind)
        if self._fence:
            self._fence.hear(message)
        self.reports.hear(message)

    def _is_stranger(self, heartbeat: Any) -> bool:
        return heartbeat.autopilot != mavlink.MAV_AUTOPILOT_INVALID and not self.reports.firmware

    def _ask_for_streams(self, firmware: Firmware, telemetry: Telemetry) -> None:
        """A rebooted ArduPilot sends no stamps until it is asked, so after a silence the asking starts anew."""
        if self._streams is None or (self._in_contact and telemetry.contact is Contact.NONE):
            self._streams = Streams(firmware.wind_message)
        self._in_contact = telemetry.contact is Contact.GOOD
        for message_id, interval_us in self._streams.wanted(telemetry.time_s):
            command = mavlink.MAV_CMD_SET_MESSAGE_INTERVAL
            self._mavlink.command_long_send(*self._target, command, 0, message_id, interval_us, 0, 0, 0, 0, 0)

    def _warn(self, text: str) -> None:
        self._fault(text)
        self.announce(f"Survey: {text}", warning=True)

    def _stay(self, telemetry: Telemetry) -> Setpoint:
        """Zero velocity, or the place where that brought it to rest. Neither can take off, or lead anywhere."""
        local_m = self.reports.local_m
        if local_m is None or not telemetry.steerable:
            self._resting_m = None
        elif self._resting_m is None or math.dist(local_m, self._resting_m) > self._settings.tolerance_m:
            at_rest = math.hypot(abs(telemetry.velocity_mps), telemetry.climb_mps) < _AT_REST_MPS
            self._resting_m = local_m if at_rest else None
        if self._resting_m is None:
            return Setpoint()
        east_m, north_m, up_m = self._resting_m
        return Setpoint(complex(east_m, north_m), height_m=up_m)

    def _send(self, local: Setpoint) -> None:
        ignored = mavlink.POSITION_TARGET_TYPEMASK_YAW_RATE_IGNORE
        if local.heading_rad is None:
            ignored |= mavlink.POSITION_TARGET_TYPEMASK_YAW_IGNORE
        if local.position_m is None:
            ignored |= _NO_POSITION
            east_m, north_m, up_m = self.reports.local_m or (0.0, 0.0, 0.0)
            position = _north_east_down(complex(east_m, north_m), up_m)
        else:
            position = _north_east_down(local.position_m, local.height_m)
        self._mavlink.set_position_target_local_ned_send(
            round(self.clock.uptime_s * 1e3),
            *self._target,
            mavlink.MAV_FRAME_LOCAL_NED,
            ignored,
            *position,
            *_north_east_down(local.velocity_mps, local.climb_mps),
            *_north_east_down(local.acceleration_mps2, local.climb_mps2),
            local.heading_rad or 0.0,
            0.0,
        )


def _north_east_down(horizontal: complex, up: float) -> tuple[float, float, float]:
    return horizontal.imag, horizontal.real, -up
