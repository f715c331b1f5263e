"""MAVROS's position topics, into a `Locator`."""

from collections.abc import Callable

from geometry_msgs.msg import PoseStamped, Quaternion
from sensor_msgs.msg import NavSatFix, NavSatStatus

from radiomap_ros.errors import RadiomapError
from radiomap_ros.nodes.base import EVERY_SAMPLE, RadiomapNode
from radiomap_ros.nodes.convert import seconds
from radiomap_ros.site.site import Site
from radiomap_ros.vehicle.locator import Locator

_MOST_SKEW_S = 60.0


class Autopilot:
    """`moved` is called after each position in the site's frame. Only a node that steers needs the local pose too."""

    def __init__(self, node: RadiomapNode, site: Site, steers: bool, moved: Callable[[], None] = lambda: None) -> None:
        self._node, self._settings, self._moved = node, node.settings.vehicle, moved
        self.locator, self.orientation = Locator(site, self._settings), Quaternion()
        qos = None if steers else EVERY_SAMPLE  # steering wants the newest, and placing readings wants all
        if steers or self._settings.positioning == "local":
            node.subscribe("pose", self._pose, qos)
        if self._settings.positioning == "gps":
            node.subscribe("height", lambda message: self.locator.height(message.data), qos)
            node.subscribe("fix", self._fix, qos)

    def _pose(self, message: PoseStamped) -> None:
        if message.header.frame_id != self._settings.frame:
            raise RadiomapError(f"the frame is not vehicle.frame ({self._settings.frame})")
        position, self.orientation = message.pose.position, message.pose.orientation
        self.locator.pose(self._time_s(message), (position.x, position.y, position.z))
        self._moved()

    def _fix(self, message: NavSatFix) -> None:
        if message.status.status < NavSatStatus.STATUS_FIX:
            raise RadiomapError("no GPS fix")
        self.locator.fix(self._time_s(message), message.latitude, message.longitude)
        self._moved()

    def _time_s(self, message: PoseStamped | NavSatFix) -> float:
        time_s, now_s = seconds(message.header.stamp), self._node.now_s
        if now_s and abs(time_s - now_s) > _MOST_SKEW_S:
            raise RadiomapError("the stamp is far from this node's time: check the clocks and use_sim_time")
        return time_s
