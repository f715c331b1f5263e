"""The `wifi` and `modem` nodes: scan, and publish each level at the time it was heard."""

import time

from std_msgs.msg import Header

from radiomap_ros.ingest.radios import Modem, Wifi
from radiomap_ros.msg import Reading
from radiomap_ros.nodes.base import RadiomapNode
from radiomap_ros.nodes.convert import stamp
from radiomap_ros.nodes.worker import Worker


class DriverNode(RadiomapNode):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._radio = (Wifi if name == "wifi" else Modem)(self.settings.radio)
        self._boot = time.time_ns()
        self._sent = 0
        self._readings = self.publisher("reading")
        self.every(self.settings.radio.period_s, Worker(self, self._scan, busy_share=1).poke)

    def status(self) -> tuple[str, dict[str, object]]:
        return "" if self._sent else "nothing heard yet", {"readings": self._sent}

    def _scan(self) -> None:
        levels = self._radio.scan()
        now_s = self.now_s
        for level in levels:
            header = Header(stamp=stamp(now_s - level.age_s), frame_id=self.settings.radio.frame)
            reading = Reading(header=header, source=self.get_name(), boot=self._boot, sequence=self._sent)
            reading.transmitter = level.transmitter
            reading.rss_dbm = level.rss_dbm
            reading.below_sensitivity = level.censored
            self._readings.publish(reading)
            self._sent += 1
