"""The follower's three ways to an autopilot: a port of its own, MAVROS's router, and the simulator's topics."""

import re
import time
from array import array
from collections.abc import Callable
from threading import Thread
from typing import Any, Protocol

from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_msgs.msg import UInt8MultiArray

from radiomap_ros.errors import RadiomapError
from radiomap_ros.nodes.base import RadiomapNode
from radiomap_ros.settings.vehicle import Address
from radiomap_ros.vehicle.frames import fields_of, frame_of
from radiomap_ros.vehicle.link import open_link

_TICK_S = 0.05
_SIMULATOR_GONE_S = 1.5
_ROUTER_QOS = QoSProfile(depth=1000, reliability=ReliabilityPolicy.BEST_EFFORT)
_ROUTER_SOURCE = re.compile(r"/uas(\d+)/mavlink_source")


class Listener(Protocol):
    def receive(self, data: bytes) -> bool:
        """Returns whether any of it came from our own vehicle."""

    def tick(self) -> None: ...


class Connection(Protocol):
    def start(self, listener: Listener, found: Callable[[int], None]) -> None:
        """`found` is told the vehicle's system id, before anything is received."""

    def write(self, frame: bytes) -> None: ...


def connect(node: RadiomapNode) -> Connection:
    vehicle = node.settings.vehicle
    if address := vehicle.address:
        return _Port(node, address)
    return _Simulator(node) if vehicle.link == "simulator" else _Router(node)


class _Port:
    """In a thread of its own, since an executor cannot wait for a socket."""

    def __init__(self, node: RadiomapNode, address: Address) -> None:
        self._node = node
        self._link = open_link(address)

    def start(self, listener: Listener, found: Callable[[int], None]) -> None:
        found(self._node.settings.vehicle.system_id or 1)
        Thread(target=self._listen, args=[listener], daemon=True).start()

    def write(self, frame: bytes) -> None:
        self._link.write(frame)

    def _listen(self, listener: Listener) -> None:
        while self._node.context.ok():
            self._node.guarded("", self._read, listener)
            self._node.guarded("", listener.tick)

    def _read(self, listener: Listener) -> None:
        for data, sender in self._link.read(_TICK_S):
            if listener.receive(data):
                self._link.answer(sender)


class _Router:
    """MAVROS's router has a pair of topics for each vehicle, named by its system id and under no namespace."""

    def __init__(self, node: RadiomapNode) -> None:
        self._node = node
        self._sink: Any = None

    def start(self, listener: Listener, found: Callable[[int], None]) -> None:
        self._listener = listener
        self._found = found
        self._node.every(0.25, self._search)
        self._node.every(_TICK_S, listener.tick)

    def write(self, frame: bytes) -> None:
        if self._sink:
            self._sink.publish(self._sink.msg_type(header=self._node.header(""), **fields_of(frame)))

    def _search(self) -> None:
        if self._sink:
            return
        try:
            from mavros_msgs.msg import Mavlink
        except ImportError:
            raise RadiomapError("MAVROS is not installed: install it, or set vehicle.link to a port") from None
        system_id = self._node.settings.vehicle.system_id or self._system_id()
        self._found(system_id)
        self._sink = self._node.create_publisher(Mavlink, f"/uas{system_id}/mavlink_sink", _ROUTER_QOS)
        self._node.create_subscription(Mavlink, f"/uas{system_id}/mavlink_source", self._hear, _ROUTER_QOS)

    def _system_id(self) -> int:
        """That of the router to which this namespace's MAVROS listens."""
        own = self._node.get_namespace().rstrip("/") + "/mavros"
        for topic, _ in self._node.get_topic_names_and_types():
            if source := _ROUTER_SOURCE.fullmatch(topic):
                for reader in self._node.get_subscriptions_info_by_topic(topic):
                    if own in (reader.node_namespace, f"{reader.node_namespace.rstrip('/')}/{reader.node_name}"):
                        return int(source[1])
        raise RadiomapError(f"there is no {own} node: start MAVROS, or set vehicle.link or vehicle.system_id")

    def _hear(self, message: Any) -> None:
        self._node.guarded("MAVLink", self._listener.receive, frame_of(message))
        self._node.guarded("", self._listener.tick)


class _Simulator:
    """Each batch of frames gets one answer, if only an empty one, so that the simulator can keep in step."""

    def __init__(self, node: RadiomapNode) -> None:
        self._node = node
        self._sink = node.publisher("mavlink_sink")
        self._frames = array("B")
        self._heard_s = 0.0

    def start(self, listener: Listener, found: Callable[[int], None]) -> None:
        self._listener = listener
        found(self._node.settings.vehicle.system_id or 1)
        self._node.subscribe("mavlink_source", self._hear)
        self._node.every(2 * _TICK_S, self._idle)

    def write(self, frame: bytes) -> None:
        self._frames.frombytes(frame)

    def _hear(self, message: UInt8MultiArray) -> None:
        self._heard_s = time.monotonic()
        self._listener.receive(message.data.tobytes())
        self._answer()

    def _idle(self) -> None:
        if time.monotonic() > self._heard_s + _SIMULATOR_GONE_S:
            self._answer()

    def _answer(self) -> None:
        self._listener.tick()
        frames = self._frames
        self._frames = array("B")
        self._sink.publish(UInt8MultiArray(data=frames))
