"""From a radio's readings to positioned batches, each kept until the belief has journalled it."""

import heapq
import math
import time
from typing import NamedTuple

from radiomap_ros.errors import RadiomapError
from radiomap_ros.readings import LEVEL_LIMIT_DB, LOS_CLEAR, LOS_OBSTRUCTED, LOS_UNKNOWN, Readings
from radiomap_ros.settings.settings import Settings
from radiomap_ros.vehicle.track import MEMORY_S, Track

MOST_WAITING = 100_000
_MOST_IN_BATCH = 2000
_LONGEST_NAME = 128
_PATIENCE_S = MEMORY_S / 2  # for the position after a reading


class Heard(NamedTuple):
    time_s: float
    rss_dbm: float
    transmitter: str = ""
    los: int = LOS_UNKNOWN
    censored: bool = False
    source: str = ""
    boot: int = 0  # zero: it is numbered here
    sequence: int = 0


class Intake:
    def __init__(self, track: Track, settings: Settings) -> None:
        self._track = track
        self._settings = settings
        self._boot = time.time_ns()
        self.batch_id = self._boot
        self._numbered = 0
        self._unplaced: list[Heard] = []  # a heap, oldest first
        self._placed: list[tuple] = []
        self.heading_deg = math.nan  # the newest known, which the follower keeps constant
        self.batch: Readings | None = None  # sent, and not yet confirmed
        self.delivered = 0

    @property
    def waiting(self) -> int:
        return len(self._unplaced) + len(self._placed) + len(self.batch or ())

    def hear(self, reading: Heard, frame: str, now_s: float) -> None:
        """Queue a reading, or refuse it with the reason."""
        radio = self._settings.radio
        if not abs(reading.rss_dbm) < LEVEL_LIMIT_DB:
            raise RadiomapError(f"the level is not a number within ±{LEVEL_LIMIT_DB:g} dB")
        if frame not in ("", radio.frame):
            raise RadiomapError(f"the frame is not radio.frame ({radio.frame})")
        if reading.los not in (LOS_UNKNOWN, LOS_OBSTRUCTED, LOS_CLEAR):
            raise RadiomapError("the line of sight is not -1, 0 or 1")
        if max(len(reading.transmitter), len(reading.source)) > _LONGEST_NAME:
            raise RadiomapError(f"a name is over {_LONGEST_NAME} characters")
        if reading.time_s > now_s + MEMORY_S:
            raise RadiomapError("the stamp is in the future: check the clocks and use_sim_time")
        if self.waiting >= MOST_WAITING:
            raise RadiomapError(f"overload: {MOST_WAITING:,} readings already wait for the belief")
        reading = reading._replace(time_s=(reading.time_s or now_s) - radio.latency_s)
        if not reading.boot:
            self._numbered += 1
            reading = reading._replace(source="measurement", boot=self._boot, sequence=self._numbered)
        heapq.heappush(self._unplaced, reading)

    def place(self, now_s: float) -> int:
        """Position each reading that the track has passed. Returns how many fell in a jump or a dropout."""
        lost = 0
        until_s = max(self._track.latest_s, now_s - _PATIENCE_S)
        while self._unplaced and self._unplaced[0].time_s <= until_s:
            reading = heapq.heappop(self._unplaced)
            if (point_m := self._track.at(reading.time_s)) is None:
                lost += 1
            else:
                self._placed.append((*point_m, self.heading_deg, *reading))
        return lost

    def next_batch(self) -> bool:
        """Make `batch` of what is positioned, unless the last one is unconfirmed."""
        if self.batch or not self._placed:
            return False
        rows = self._placed[:_MOST_IN_BATCH]
        self._placed = self._placed[_MOST_IN_BATCH:]
        columns = dict(zip(("x", "y", "z", "heading_deg", *Heard._fields), zip(*rows, strict=True), strict=True))
        self.batch = Readings.of(**columns, vehicle=self._settings.vehicle.name)
        self.batch_id += 1
        return True

    def confirm(self, batch_id: int) -> None:
        if self.batch and batch_id == self.batch_id:
            self.delivered += len(self.batch)
            self.batch = None
