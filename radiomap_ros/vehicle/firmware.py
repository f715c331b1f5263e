"""How ArduCopter and PX4 differ, as far as a survey cares."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from radiomap_ros.vehicle.geofence import Geofence

_ARDUPILOT_GUIDED = 4
_PX4_OFFBOARD = 6
# The bits of ArduPilot's FENCE_TYPE
_CEILING = 1
_CIRCLE = 2
_OUTLINES = 4
_COPTERS = {
    mavlink.MAV_TYPE_QUADROTOR,
    mavlink.MAV_TYPE_COAXIAL,
    mavlink.MAV_TYPE_HELICOPTER,
    mavlink.MAV_TYPE_HEXAROTOR,
    mavlink.MAV_TYPE_OCTOROTOR,
    mavlink.MAV_TYPE_TRICOPTER,
    mavlink.MAV_TYPE_DODECAROTOR,
    mavlink.MAV_TYPE_DECAROTOR,
}


class Firmware(NamedTuple):
    takes_setpoints: Callable[[int], bool]  # in this custom mode
    needs_stream: bool  # of setpoints, before and while it is in that mode
    wind_message: str
    parameters: tuple[str, ...]  # that are read with its fence
    enforced: Callable[[Geofence, Mapping[str, float], bool], Geofence]


def _ardupilot_fence(stored: Geofence, parameters: Mapping[str, float], switched_on: bool) -> Geofence:
    kinds = int(parameters.get("FENCE_TYPE", 0)) if switched_on or parameters.get("FENCE_ENABLE") else 0
    return Geofence(
        outlines=stored.outlines if kinds & _OUTLINES else (),
        radius_m=parameters.get("FENCE_RADIUS", 0) if kinds & _CIRCLE else 0,
        ceiling_m=parameters.get("FENCE_ALT_MAX", 0) if kinds & _CEILING else 0,
    )


def _px4_fence(stored: Geofence, parameters: Mapping[str, float], switched_on: bool) -> Geofence:
    if not parameters.get("GF_ACTION"):  # an integer's bytes in a float, of which only zero reads the same
        return Geofence()
    return Geofence(stored.outlines, parameters.get("GF_MAX_HOR_DIST", 0), parameters.get("GF_MAX_VER_DIST", 0))


_FIRMWARES = {
    mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA: Firmware(
        takes_setpoints=lambda mode: mode == _ARDUPILOT_GUIDED,
        needs_stream=False,
        wind_message="WIND",
        parameters=("FENCE_ENABLE", "FENCE_TYPE", "FENCE_RADIUS", "FENCE_ALT_MAX", "GUID_TIMEOUT"),
        enforced=_ardupilot_fence,
    ),
    mavlink.MAV_AUTOPILOT_PX4: Firmware(
        takes_setpoints=lambda mode: (mode >> 16) & 0xFF == _PX4_OFFBOARD,
        needs_stream=True,
        wind_message="WIND_COV",
        parameters=("GF_ACTION", "GF_MAX_HOR_DIST", "GF_MAX_VER_DIST"),
        enforced=_px4_fence,
    ),
}


def firmware_of(heartbeat: Any) -> Firmware | None:
    """None for planes, rovers and other makes, whose mode numbers mean other things."""
    return _FIRMWARES.get(heartbeat.autopilot) if heartbeat.type in _COPTERS else None
