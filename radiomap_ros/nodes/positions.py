"""MAVROS's position topics: read into a `Locator`, or published where there is no MAVROS."""

import math
from collections.abc import Callable

from geometry_msgs.msg import PoseStamped, Quaternion
from sensor_msgs.msg import NavSatFix, NavSatStatus
from std_msgs.msg import Float64, Header

from radiomap_ros.errors import RadiomapError
from radiomap_ros.nodes.base import EVERY_SAMPLE, RadiomapNode
from radiomap_ros.nodes.convert import seconds, stamp, to_pose
from radiomap_ros.site.site import Site
from radiomap_ros.vehicle.locator import Fix, Locator

_MOST_SKEW_S = 60.0


class PositionReader:
    """`moved` is called after each position in the site's frame."""

    def __init__(self, node: RadiomapNode, site: Site, moved: Callable[[], None] = lambda: None) -> None:
        self._node = node
        self._settings = node.settings.vehicle
        self._moved = moved
        self._locator = Locator(site, self._settings)
        self.track = self._locator.track
        self.heading_deg = math.nan
        node.subscribe("pose", self._pose, EVERY_SAMPLE)
        if self._settings.positioning == "gps":
            node.subscribe("height", lambda message: self._locator.height(message.data), EVERY_SAMPLE)
            node.subscribe("fix", self._fix, EVERY_SAMPLE)

    def _pose(self, message: PoseStamped) -> None:
        if message.header.frame_id != self._settings.frame:
            raise RadiomapError(f"the frame is not vehicle.frame ({self._settings.frame})")
        q = message.pose.orientation
        yaw_rad = math.atan2(2 * (q.w * q.z + q.x * q.y), q.w**2 + q.x**2 - q.y**2 - q.z**2)
        self.heading_deg = (90 - math.degrees(yaw_rad)) % 360
        if self._settings.positioning == "local":
            position = message.pose.position
            self._locator.pose(self._time_s(message), (position.x, position.y, position.z))
            self._moved()

    def _fix(self, message: NavSatFix) -> None:
        if message.status.status < NavSatStatus.STATUS_FIX:
            raise RadiomapError("no GPS fix")
        self._locator.fix(self._time_s(message), message.latitude, message.longitude)
        self._moved()

    def _time_s(self, message: PoseStamped | NavSatFix) -> float:
        time_s = seconds(message.header.stamp)
        now_s = self._node.now_s
        if now_s and abs(time_s - now_s) > _MOST_SKEW_S:
            raise RadiomapError("the stamp is far from this node's time: check the clocks and use_sim_time")
        return time_s


class PositionWriter:
    def __init__(self, node: RadiomapNode) -> None:
        self._node = node
        self._out = {key: node.publisher(key) for key in ("pose", "fix", "height")}

    def needed(self) -> bool:
        """Whether no other node publishes these topics."""
        publishers = self._node.get_publishers_info_by_topic(self._out["fix"].topic_name)
        return all(publisher.node_name == self._node.get_name() for publisher in publishers)

    def pose(self, time_s: float, local_m: tuple[float, float, float], heading_rad: float) -> None:
        pose = to_pose(Header(stamp=stamp(time_s), frame_id=self._node.settings.vehicle.frame), local_m)
        yaw_rad = math.pi / 2 - heading_rad
        pose.pose.orientation = Quaternion(z=math.sin(yaw_rad / 2), w=math.cos(yaw_rad / 2))
        self._out["pose"].publish(pose)

    def fix(self, time_s: float, fix: Fix) -> None:
        header = Header(stamp=stamp(time_s), frame_id="base_link")
        message = NavSatFix(header=header, latitude=fix.latitude, longitude=fix.longitude, altitude=fix.above_sea_m)
        message.status.status = NavSatStatus.STATUS_FIX
        self._out["height"].publish(Float64(data=fix.height_m))
        self._out["fix"].publish(message)
