"""Downloads the autopilot's fence: its parameters, then its shapes by the mission protocol."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import shapely
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from radiomap_ros.errors import RadiomapError
from radiomap_ros.site.fence import FARTHEST_M, MOST_POINTS, Outline, Role
from radiomap_ros.vehicle.firmware import Firmware
from radiomap_ros.vehicle.geofence import Geofence

_RETRY_S = 1.0
_MOST_TRIES = 5
_LONGEST_COAST_S = 1.0  # for which ArduPilot may fly on at the last velocity, if the follower dies
_REPLIES = ("PARAM_VALUE", "MISSION_COUNT", "MISSION_ITEM_INT")
_FENCE = mavlink.MAV_MISSION_TYPE_FENCE
_POLYGONS = {
    mavlink.MAV_CMD_NAV_FENCE_POLYGON_VERTEX_INCLUSION: Role.FENCE,
    mavlink.MAV_CMD_NAV_FENCE_POLYGON_VERTEX_EXCLUSION: Role.NO_FLY,
}
_CIRCLES = {
    mavlink.MAV_CMD_NAV_FENCE_CIRCLE_INCLUSION: Role.FENCE,
    mavlink.MAV_CMD_NAV_FENCE_CIRCLE_EXCLUSION: Role.NO_FLY,
}
_WIDEST_M = 1e6
_WIDE_SIDES = 720
_NAME = "a shape of the autopilot's fence"


class FenceReader:
    """The fence is read anew on arming, and whenever the pilot switches it on or off."""

    def __init__(
        self, sender: mavlink.MAVLink, target: tuple[int, int], firmware: Firmware, warn: Callable[[str], None]
    ) -> None:
        self._sender = sender
        self._target = target
        self._firmware = firmware
        self._warn = warn
        self._read_while = (False, False)
        self.restart()

    def restart(self) -> None:
        self._download = _Download(self._sender, self._target, self._firmware.parameters)
        self._fence: Geofence | None = None

    def hear(self, message: Any) -> None:
        if message.get_type() in _REPLIES:
            self._download.hear(message)

    def fence(self, now_s: float, armed: bool, switched_on: bool) -> Geofence | None:
        """What the autopilot enforces. None until that has been read; each call asks for what is missing."""
        if (armed, switched_on) != self._read_while:
            self._read_while = armed, switched_on
            self.restart()
        download = self._download
        download.ask(now_s)
        if self._fence is None and download.done:
            if not download.complete:
                self._warn("the autopilot's fence cannot be read")
            if armed and download.parameters.get("GUID_TIMEOUT", 0) > _LONGEST_COAST_S:
                self._warn("set GUID_TIMEOUT to 0.5, or it may coast")
            self._fence = self._firmware.enforced(download.stored(self._warn), download.parameters, switched_on)
        return self._fence


class _Download:
    """It is `done` once all has come, or once the autopilot has left five requests unanswered."""

    def __init__(self, sender: mavlink.MAVLink, target: tuple[int, int], names: Sequence[str]) -> None:
        self._sender = sender
        self._target = target
        self._names = names
        self.parameters: dict[str, float] = {}
        self._count: int | None = None
        self._items: list[Any] = []
        self._tries = 0
        self._retry_s = -1.0

    @property
    def complete(self) -> bool:
        return len(self.parameters) == len(self._names) and len(self._items) == self._count

    @property
    def done(self) -> bool:
        return self.complete or self._tries > _MOST_TRIES

    def hear(self, message: Any) -> None:
        kind = message.get_type()
        if kind == "PARAM_VALUE":
            if message.param_id in self._names:
                self.parameters[message.param_id] = message.param_value
            return
        if message.target_component != self._sender.srcComponent or self.done:
            return
        if kind == "MISSION_COUNT" and message.mission_type == _FENCE and self._count is None:
            self._count = min(message.count, MOST_POINTS)
        elif kind == "MISSION_ITEM_INT" and self._count is not None and message.seq == len(self._items):
            self._items.append(message)  # whatever its mission type, which PX4 1.14 leaves unset
        else:
            return
        self._tries = 0
        if len(self._items) == self._count:
            self._sender.mission_ack_send(*self._target, mavlink.MAV_MISSION_ACCEPTED, _FENCE)
        else:
            self._ask_for_shapes()

    def ask(self, now_s: float) -> None:
        """For whatever is still missing."""
        if self.done or now_s < self._retry_s:
            return
        self._retry_s = now_s + _RETRY_S
        self._tries += 1
        for name in self._names:
            if name not in self.parameters:
                self._sender.param_request_read_send(*self._target, name.encode(), -1)
        if len(self._items) != self._count:
            self._ask_for_shapes()

    def stored(self, warn: Callable[[str], None]) -> Geofence:
        """The shapes that came, whether or not the autopilot enforces them. A malformed one costs no other."""
        outlines = []
        corners = []
        for item in self._items:
            corner = (item.y / 1e7, item.x / 1e7)
            try:
                if item.command in _CIRCLES:
                    outlines.append(_circle(_CIRCLES[item.command], corner, item.param1))
                elif item.command in _POLYGONS:
                    if not item.param1 >= 3:
                        raise RadiomapError(f"{_NAME} has fewer than three corners")
                    corners.append(corner)
                    if len(corners) >= item.param1:
                        polygon = shapely.make_valid(shapely.Polygon(corners))
                        corners = []
                        outlines.append(Outline(_NAME, _POLYGONS[item.command], polygon))
            except RadiomapError:
                warn("the autopilot's fence is malformed")
        return Geofence(tuple(outlines))

    def _ask_for_shapes(self) -> None:
        if self._count is None:
            self._sender.mission_request_list_send(*self._target, _FENCE)
        else:
            self._sender.mission_request_int_send(*self._target, len(self._items), _FENCE)


def _circle(role: Role, centre: tuple[float, float], radius_m: float) -> Outline:
    """One that is wider than any site becomes a polygon on the globe, which errs on the safe side."""
    if not FARTHEST_M < radius_m < _WIDEST_M:
        return Outline(_NAME, role, shapely.Point(centre), radius_m)
    from pyproj import Geod

    reach_m = radius_m / math.cos(math.pi / _WIDE_SIDES) if role is Role.NO_FLY else radius_m
    earth = Geod(ellps="WGS84")
    corners = [earth.fwd(*centre, 360 * side / _WIDE_SIDES, reach_m)[:2] for side in range(_WIDE_SIDES)]
    return Outline(_NAME, role, shapely.Polygon(corners))
