"""The benchmarks' listener: notes when each message was sent, and leaves `probe.json` in the run folder."""

import json
from collections.abc import Callable
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile

from radiomap_ros.nodes.base import RadiomapNode, endpoint

_FACTS: dict[str, Callable[[Any], list[float]]] = {
    "reading": lambda message: [message.sequence],
    "evidence": lambda message: [message.revision, sum(sum(c.sums[: len(c.cells)]) for c in message.channels)],
    "certificate": lambda message: [message.revision],
    "mean_dbm": lambda message: [message.revision],
}


class ProbeNode(RadiomapNode):
    """Each row is the time of sending, then the message's facts."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._rows: dict[str, list[list[float]]] = {key: [] for key in _FACTS}
        for key in _FACTS:
            self._listen(key)

    def close(self) -> None:
        (self.settings.run.path / "probe.json").write_text(json.dumps(self._rows))

    def _listen(self, key: str) -> None:
        def note(message: Any, info: Any) -> None:
            self._rows[key].append([info["source_timestamp"] / 1e9, *_FACTS[key](message)])

        kind, topic, _ = endpoint(key)
        self.create_subscription(kind, topic, note, QoSProfile(depth=100, durability=DurabilityPolicy.VOLATILE))
