"""The measurement node: gives each reading its position at its own time, and hands it to the belief."""

import time

from std_msgs.msg import Int64

from radiomap_ros.msg import Reading
from radiomap_ros.nodes.base import RadiomapNode
from radiomap_ros.nodes.convert import seconds, to_batch
from radiomap_ros.nodes.positions import PositionReader
from radiomap_ros.nodes.sites import claimed_area
from radiomap_ros.vehicle.intake import Heard, Intake

_RESEND_S = 1.0
_MOST_AT_ONCE = 200
_LEAST_PERIOD_S = 0.04  # between batches, since each costs the belief a write to the disk


class MeasurementNode(RadiomapNode):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._positions = PositionReader(self, claimed_area(self)[0].site, self._send)
        self._track = self._positions.track
        self._intake = Intake(self._track, self.settings)
        self._heard = 0
        self._sent_s = 0.0
        self._batches = self.publisher("batch")
        self._readings = self.subscribe("reading", self._hear_all)
        self.subscribe("receipt", self._confirm)
        self.every(0.1, self._send)

    def status(self) -> tuple[str, dict[str, object]]:
        located = abs(self.now_s - self._track.latest_s) <= self.settings.vehicle.pose_stale_s
        problem = "" if located else "no position from the autopilot"
        counts = {"heard": self._heard, "delivered": self._intake.delivered, "waiting": self._intake.waiting}
        return problem or ("" if self._heard else "no reading yet"), {**counts, "position jumps": self._track.jumps}

    def _hear_all(self, message: Reading) -> None:
        """A round of the executor costs several times what a reading does, so take what is queued behind this one."""
        now_s = self.now_s
        self.guarded("reading", self._hear, message, now_s)
        with self._readings.handle:
            for _ in range(_MOST_AT_ONCE):
                if (taken := self._readings.handle.take_message(Reading, False)) is None:
                    break
                self.guarded("reading", self._hear, taken[0], now_s)
        self._send()

    def _hear(self, m: Reading, now_s: float) -> None:
        self._heard += 1
        time_s = seconds(m.header.stamp)
        heard = Heard(time_s, m.rss_dbm, m.transmitter, m.los, m.below_sensitivity, m.source, m.boot, m.sequence)
        self._intake.hear(heard, m.header.frame_id, now_s)

    def _confirm(self, receipt: Int64) -> None:
        self._intake.confirm(receipt.data)
        self._send()

    def _send(self) -> None:
        intake = self._intake
        since_s = time.monotonic() - self._sent_s
        intake.heading_deg = self._positions.heading_deg
        if lost := intake.place(self.now_s):
            self.fault("reading rejected: no position at its time (a GPS jump or dropout, or a wrong stamp)", lost)
        due = since_s > _RESEND_S if intake.batch else since_s > _LEAST_PERIOD_S and intake.next_batch()
        if due and intake.batch:
            self._batches.publish(to_batch(intake.batch_id, intake.batch))
            self._sent_s = time.monotonic()
