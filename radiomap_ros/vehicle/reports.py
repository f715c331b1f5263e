"""What one boot of an autopilot has reported, gathered from its MAVLink messages."""

import cmath
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from radiomap_ros.errors import RadiomapError
from radiomap_ros.settings.vehicle import VehicleSettings
from radiomap_ros.site.site import Site
from radiomap_ros.vehicle.clock import Clock
from radiomap_ros.vehicle.firmware import Firmware, firmware_of
from radiomap_ros.vehicle.locator import Fix, Locator, datum_of
from radiomap_ros.vehicle.plane import vector
from radiomap_ros.vehicle.telemetry import Contact, Pack, Phase, Telemetry

_GRAVITY_MPS2 = 9.81
_SILENT_S = 3.0  # without a heartbeat, or without word of whether it has landed
_WIND_STALE_S = 10.0
_FASTEST_MPS = 200.0
_NO_CELL = 65_535
_FAILSAFE = (mavlink.MAV_STATE_CRITICAL, mavlink.MAV_STATE_EMERGENCY, mavlink.MAV_STATE_FLIGHT_TERMINATION)
_PHASES = {
    mavlink.MAV_LANDED_STATE_ON_GROUND: Phase.ON_GROUND,
    mavlink.MAV_LANDED_STATE_TAKEOFF: Phase.TAKING_OFF,
    mavlink.MAV_LANDED_STATE_IN_AIR: Phase.IN_AIR,
    mavlink.MAV_LANDED_STATE_LANDING: Phase.LANDING,
}


class Reports:
    """MAVLink's frames are north, east and down. From here on, all is east, north and up."""

    def __init__(self, site: Site, settings: VehicleSettings, clock: Clock) -> None:
        self._settings = settings
        self._clock = clock
        self._datum = datum_of(site)
        self._locator = Locator(site, settings)
        self._newest = Telemetry()
        self._packs: dict[int, Pack] = {}
        self._heard_s: dict[str, float] = {}
        self._phase = Phase.ON_GROUND
        self.firmware: Firmware | None = None
        self.armed = False
        self.fence_switched_on = False
        self._has_fix = True  # until the receiver says otherwise
        self.local_m: tuple[float, float, float] | None = None  # None while it is stale
        self.origin_m = (0.0, 0.0, 0.0)  # of the local frame, in the site's
        self._fix: Fix | None = None
        self._handlers: dict[str, Callable[[Any], None]] = {
            "HEARTBEAT": self._heartbeat,
            "EXTENDED_SYS_STATE": self._landed_state,
            "SYS_STATUS": self._status,
            "GPS_RAW_INT": self._receiver,
            "GLOBAL_POSITION_INT": self._global_position,
            "LOCAL_POSITION_NED": self._local_position,
            "ATTITUDE": self._attitude,
            "HOME_POSITION": self._home,
            "BATTERY_STATUS": self._battery,
            "WIND": self._wind_from,
            "WIND_COV": self._wind_towards,
        }

    def hear(self, message: Any) -> None:
        if handler := self._handlers.get(kind := message.get_type()):
            handler(message)
            self._heard_s[kind] = self._clock.time_s

    def telemetry(self, host_s: float) -> Telemetry:
        """Each pack's report is handed on once."""
        clock = self._clock
        now = replace(self._newest, time_s=clock.time_s, uptime_s=clock.uptime_s, host_s=host_s, packs=self._packs)
        self._packs = {}
        now.contact = self._contact()
        now.phase = self._phase if self.armed else Phase.ON_GROUND
        if min(self._age_s("WIND"), self._age_s("WIND_COV")) > _WIND_STALE_S:
            now.wind_mps = 0j
        local_m, origin_m = self._locator.state(clock.uptime_s + clock.silence_s)
        self.local_m = None if local_m is None else tuple(local_m.tolist())
        if local_m is not None and origin_m is not None:
            self.origin_m = tuple(origin_m.tolist())
            now.position_m = vector(local_m + origin_m)
            now.height_m = float(local_m[2] + origin_m[2])
        return now

    def take_fix(self) -> Fix | None:
        """The newest, if one has come since the last call."""
        fix = self._fix
        self._fix = None
        return fix

    def _contact(self) -> Contact:
        if self._age_s("HEARTBEAT") > _SILENT_S:
            return Contact.NONE
        if not self.firmware:
            return Contact.UNSUPPORTED
        return Contact.NONE if self._age_s("EXTENDED_SYS_STATE") > _SILENT_S else Contact.GOOD

    def _age_s(self, kind: str) -> float:
        return self._clock.time_s - self._heard_s.get(kind, -math.inf)

    def _heartbeat(self, message: Any) -> None:
        self.firmware = firmware_of(message)
        self.armed = bool(message.base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED)
        self._newest.guided = bool(self.firmware and self.firmware.takes_setpoints(message.custom_mode))
        self._newest.failsafe = message.system_status in _FAILSAFE

    def _landed_state(self, message: Any) -> None:
        self._phase = _PHASES.get(message.landed_state, Phase.ON_GROUND)

    def _status(self, message: Any) -> None:
        self.fence_switched_on = bool(message.onboard_control_sensors_enabled & mavlink.MAV_SYS_STATUS_GEOFENCE)

    def _receiver(self, message: Any) -> None:
        self._has_fix = message.fix_type >= mavlink.GPS_FIX_TYPE_3D_FIX

    def _global_position(self, message: Any) -> None:
        latitude = message.lat / 1e7
        longitude = message.lon / 1e7
        if self._settings.positioning == "gps":
            if not self._has_fix:
                raise RadiomapError("no GPS fix")
            self._locator.height(message.relative_alt / 1e3)
            self._locator.fix(message.time_boot_ms / 1e3, latitude, longitude)
        self._fix = Fix(latitude, longitude, message.alt / 1e3, message.relative_alt / 1e3)

    def _local_position(self, message: Any) -> None:
        if not math.hypot(message.vx, message.vy, message.vz) < _FASTEST_MPS:
            raise RadiomapError("not a possible velocity")
        self._locator.pose(message.time_boot_ms / 1e3, (message.y, message.x, -message.z))
        self._newest.velocity_mps = complex(message.vy, message.vx)
        self._newest.climb_mps = -message.vz

    def _attitude(self, message: Any) -> None:
        """A multirotor that holds its height gets g·tan(tilt) sideways."""
        if not (abs(message.roll) < 1.4 and abs(message.pitch) < 1.4 and math.isfinite(message.yaw)):
            return
        forward = -math.tan(message.pitch)
        right = math.tan(message.roll) / math.cos(message.pitch)
        self._newest.thrust_mps2 = _GRAVITY_MPS2 * complex(right, forward) * cmath.exp(-1j * message.yaw)
        self._newest.heading_rad = message.yaw

    def _home(self, message: Any) -> None:
        if self._settings.positioning == "local":
            home_m = complex(message.y, message.x)
        else:
            home_m = vector(self._datum.to_metres(message.latitude / 1e7, message.longitude / 1e7))
        self._newest.home_m = home_m if cmath.isfinite(home_m) else None

    def _battery(self, message: Any) -> None:
        if 0 <= message.battery_remaining <= 100:
            volts = sum(cell for cell in message.voltages if cell != _NO_CELL) / 1e3
            self._packs[message.id] = Pack(message.battery_remaining / 100, volts)

    def _wind_from(self, message: Any) -> None:
        self._set_wind(-1j * message.speed * cmath.exp(-1j * math.radians(message.direction)))

    def _wind_towards(self, message: Any) -> None:
        self._set_wind(complex(message.wind_y, message.wind_x))

    def _set_wind(self, wind_mps: complex) -> None:
        self._newest.wind_mps = wind_mps if abs(wind_mps) < _FASTEST_MPS else 0j
