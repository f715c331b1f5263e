"""The simulated autopilot's stored fence, which is uploaded and downloaded by MAVLink's mission protocol."""

from typing import Any

import shapely
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from radiomap_ros.site.datum import Datum

_FENCE = mavlink.MAV_MISSION_TYPE_FENCE
_CIRCLES = (mavlink.MAV_CMD_NAV_FENCE_CIRCLE_INCLUSION, mavlink.MAV_CMD_NAV_FENCE_CIRCLE_EXCLUSION)
_INCLUSIONS = (mavlink.MAV_CMD_NAV_FENCE_CIRCLE_INCLUSION, mavlink.MAV_CMD_NAV_FENCE_POLYGON_VERTEX_INCLUSION)


class FenceStore:
    def __init__(self, sender: mavlink.MAVLink, datum: Datum, px4: bool) -> None:
        self._sender = sender
        self._datum = datum
        self._item_type = 0 if px4 else _FENCE  # PX4 1.14 leaves it unset
        self.items: list[tuple[int, float, int, int]] = []  # command, corners or radius, latitude and longitude × 10⁷
        self._upload: list[tuple[int, float, int, int]] = []
        self._expected = 0

    def hear(self, message: Any) -> bool:
        """Returns whether an upload has just ended."""
        if getattr(message, "mission_type", None) != _FENCE:
            return False
        asker = message.get_srcSystem(), message.get_srcComponent()
        match message.get_type():
            case "MISSION_REQUEST_LIST":
                self._sender.mission_count_send(*asker, len(self.items), _FENCE)
            case "MISSION_REQUEST_INT" if message.seq < len(self.items):
                command, size, *where = self.items[message.seq]
                fields = (message.seq, mavlink.MAV_FRAME_GLOBAL, command, 0, 0, size, 0, 0, 0, *where, 0)
                self._sender.mission_item_int_send(*asker, *fields, self._item_type)
            case "MISSION_COUNT":
                self._upload = []
                self._expected = message.count
                return self._go_on(asker)
            case "MISSION_ITEM_INT" if message.seq == len(self._upload) < self._expected:
                self._upload.append((message.command, message.param1, message.x, message.y))
                return self._go_on(asker)
        return False

    def shapes_m(self) -> tuple[list[shapely.Polygon], list[shapely.Polygon]]:
        """The inclusions and the exclusions."""
        shapes: tuple[list[shapely.Polygon], list[shapely.Polygon]] = ([], [])
        corners_m = []
        for command, size, latitude, longitude in self.items:
            corners_m.append(self._datum.to_metres(latitude / 1e7, longitude / 1e7))
            if command in _CIRCLES or len(corners_m) == size:
                shape = shapely.Point(corners_m[0]).buffer(size) if command in _CIRCLES else shapely.Polygon(corners_m)
                shapes[command not in _INCLUSIONS].append(shape)
                corners_m = []
        return shapes

    def _go_on(self, uploader: tuple[int, int]) -> bool:
        if len(self._upload) < self._expected:
            self._sender.mission_request_int_send(*uploader, len(self._upload), _FENCE)
            return False
        self.items = self._upload
        self._sender.mission_ack_send(*uploader, mavlink.MAV_MISSION_ACCEPTED, _FENCE)
        return True
