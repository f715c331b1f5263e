"""What every node shares: settings from parameters, topics from the table, guarded callbacks and diagnostics."""

import socket
import time
import traceback
import zlib
from collections import Counter
from collections.abc import Callable
from importlib import import_module
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from std_msgs.msg import Header

from radiomap_ros.errors import RadiomapError
from radiomap_ros.settings.graph import SITE_FRAME, TOPICS
from radiomap_ros.settings.settings import Settings

QOS = {
    "latched": QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL),
    "reliable": QoSProfile(depth=5000),
    "sensor": qos_profile_sensor_data,
}
EVERY_SAMPLE = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)  # sensor data, kept through a stall
_ROS_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides.")
_QUIET_S = 10.0  # a fault is logged at most this often, and shows in the diagnostics this long
_MOST_FAULT_KINDS = 64


def endpoint(key: str) -> tuple[Any, str, QoSProfile]:
    """The type, name and QoS of a topic in the table."""
    topic = TOPICS[key]
    package, name = topic.type.split("/")
    return getattr(import_module(f"{package}.msg"), name), topic.name, QOS[topic.qos]


class RadiomapNode(Node):
    writable: tuple[str, ...] = ()  # the settings that may change after start-up

    def __init__(self, name: str) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self.settings = self._declare_settings()
        self._only_one = self._claim_name()
        self.faults: Counter[str] = Counter()
        self._faulted_s: dict[str, float] = {}
        self._logged_s: dict[str, float] = {}
        self._wall = Clock(clock_type=ClockType.STEADY_TIME)
        self._diagnostics = self.publisher("diagnostics")
        self.every(1.0, self._diagnose)

    def status(self) -> tuple[str, dict[str, object]]:
        """What is wrong, if anything, and the values for the diagnostics."""
        return "", {}

    def winding_down(self) -> bool:
        """After Ctrl-C, the node runs on for a few seconds while this is true."""
        return False

    def close(self) -> None:
        """The last step after Ctrl-C."""

    @property
    def now_s(self) -> float:
        return self.get_clock().now().nanoseconds / 1e9

    def header(self, frame: str = SITE_FRAME) -> Header:
        return Header(stamp=self.get_clock().now().to_msg(), frame_id=frame)

    def publisher(self, key: str) -> Any:
        return self.create_publisher(*endpoint(key))

    def subscribe(self, key: str, callback: Callable[[Any], None], qos: QoSProfile | None = None) -> Any:
        kind, name, usual = endpoint(key)
        return self.create_subscription(kind, name, lambda message: self.guarded(key, callback, message), qos or usual)

    def every(self, period_s: float, callback: Callable[[], None], wall: bool = True) -> None:
        """Wall timers run even when a simulation's clock stands still."""
        self.create_timer(period_s, lambda: self.guarded("", callback), clock=self._wall if wall else None)

    def guarded(self, about: str, callback: Callable[..., object], *arguments: Any) -> None:
        """No message, and no failure in handling one, ends a node in flight."""
        try:
            callback(*arguments)
        except Exception as error:
            if not self.context.ok():  # a worker thread outlived the node
                return
            expected = isinstance(error, RadiomapError | OSError)
            text = f"{about} rejected: " * bool(about) + (str(error) if expected else f"internal error {error!r}")
            self.fault(text, detail="" if expected else f"\n{traceback.format_exc()}")

    def fault(self, text: str, count: int = 1, detail: str = "") -> None:
        kind = text if text in self.faults or len(self.faults) < _MOST_FAULT_KINDS else "other faults"
        self.faults[kind] += count
        self._faulted_s[kind] = now_s = time.monotonic()
        if now_s - self._logged_s.get(kind, -_QUIET_S) >= _QUIET_S:
            self._logged_s[kind] = now_s
            self.get_logger().warning(f"{text} ({self.faults[kind]} so far){detail}")

    def _diagnose(self) -> None:
        problem, values = self.status()
        recent = [text for text, at_s in list(self._faulted_s.items()) if time.monotonic() - at_s < _QUIET_S]
        message = "; ".join(filter(None, [problem, *recent]))
        status = DiagnosticStatus(
            level=DiagnosticStatus.WARN if message else DiagnosticStatus.OK,
            name=self.get_fully_qualified_name(),
            message=message or "ok",
            hardware_id=self.settings.vehicle.name,
            values=[KeyValue(key=key, value=str(value)) for key, value in (values | self.faults).items()],
        )
        self._diagnostics.publish(DiagnosticArray(header=self.header(""), status=[status]))

    def _claim_name(self) -> socket.socket:
        """Two stacks on one domain and namespace would mix their surveys, and both steer. The claim dies with us."""
        name = self.get_fully_qualified_name()
        domain = self.context.get_domain_id()
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0radiomap {domain} {zlib.crc32(name.encode())}")
        except OSError:
            raise RadiomapError(f"{name} already runs on ROS domain {domain}: stop it, or use a namespace") from None
        return claim

    def _declare_settings(self) -> Settings:
        declared = self.get_parameters_by_prefix("")
        given = {key: parameter.value for key, parameter in declared.items() if not key.startswith(_ROS_PARAMETERS)}
        settings = Settings().changed(given)
        for key, value in settings.dotted().items():
            if key in given:
                self.undeclare_parameter(key)
            section, name = key.split(".")
            text = type(getattr(settings, section)).model_fields[name].description or ""
            descriptor = ParameterDescriptor(description=text, read_only=key not in self.writable, dynamic_typing=True)
            self.declare_parameter(key, value, descriptor, ignore_override=True)
        return settings
