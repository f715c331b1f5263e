"""A ROS 2 bag, MCAP or SQLite, read without ROS."""

import io
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from radiomap_ros.errors import RadiomapError
from radiomap_ros.ingest.logs.log import Hints, Log, check_size
from radiomap_ros.readings import Readings
from radiomap_ros.site.heights import Above, Heights
from radiomap_ros.store.parsing import parsing

_READING = "radiomap_ros/msg/Reading"
_BATCH = "radiomap_ros/msg/ReadingBatch"
_FIX = "sensor_msgs/msg/NavSatFix"
_POSES = ("geometry_msgs/msg/PoseStamped", "nav_msgs/msg/Odometry")
_MAVROS_TOPICS = ("global_position/global", "local_position/pose")
_IDENTITY = ["source", "boot", "sequence"]
_READING_FIELDS = """std_msgs/Header header
string transmitter
float64 rss_dbm
bool below_sensitivity
int8 los
string source
int64 boot
int64 sequence
"""


class _BoundedFile(io.BufferedReader):
    """Python sets aside all the room that a read asks for, and a damaged record may claim terabytes."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > io.DEFAULT_BUFFER_SIZE:
            size = min(size, os.fstat(self.fileno()).st_size)
        return super().read(size)


class _BoundedPath(Path):
    def open(self, mode: str = "r", *arguments: Any, **options: Any) -> Any:
        return _BoundedFile(io.FileIO(self)) if mode == "rb" else super().open(mode, *arguments, **options)


def read(path: Path, hints: Hints) -> Log:
    """Raw readings with satellite fixes; else the readings that a survey positioned; else raw readings with poses."""
    if path.is_dir() and not (path / "metadata.yaml").is_file():
        raise RadiomapError(f"{path} is a folder with no metadata.yaml or survey.db: name the log files in it")
    with (
        parsing(f"{path.name} is not a readable ROS 2 bag"),
        AnyReader([_BoundedPath(path)], default_typestore=_usual_types()) as reader,
    ):
        return _Bag(reader, path.name, hints.part).log()


def _usual_types() -> Typestore:
    """For a bag without definitions, as Humble records them. A batch's fields have changed, so it needs its own."""
    store = get_typestore(Stores.ROS2_HUMBLE)
    store.register(get_types_from_msg(_READING_FIELDS, _READING))
    return store


class _Bag:
    def __init__(self, reader: AnyReader, name: str, part: str) -> None:
        self.reader = reader
        self.name = name
        self.part = part
        self.types = {link.topic: link.msgtype for link in reader.connections if link.msgcount}
        if part and part not in self.types:
            raise RadiomapError(f"{name} has no topic {part}; it has {', '.join(self.types)}")

    def log(self) -> Log:
        log = Log(self.name, pd.DataFrame(), f"no {_READING} among the topics {', '.join(self.types)}")
        raw, batches, fixes, poses = map(self._topics, ([_READING], [_BATCH], [_FIX], _POSES))
        fixes = [] if self.part in poses + batches else fixes
        batches = batches if _BATCH in self.reader.typestore.types else []
        if batches and not (raw and (fixes or self.part in poses)):
            names = list(Readings.of().columns())
            parts = [
                Readings.of(**{name: getattr(m, name) for name in names if hasattr(m, name)})
                for _, m in self._messages(batches)
            ]
            check_size(self.name, sum(map(len, parts)))
            log.rows = pd.DataFrame(Readings.joined(parts).columns())
            log.columns["readings"] = ", ".join(batches)
            log.heights = Heights(above=Above.TAKE_OFF)
            log.drop("repeated", log.rows.duplicated(_IDENTITY))
            return log
        if raw:
            log.rows = self._readings(raw)
            log.columns["level"] = ", ".join(raw)
            log.drop("repeated", log.rows.duplicated(_IDENTITY) & (log.rows["boot"] != 0))
            log.rows = log.rows.drop(columns=_IDENTITY)
        if topics := fixes or poses:
            if len(topics) > 1 and len(topics := [t for t in topics if t.endswith(_MAVROS_TOPICS)]) != 1:
                raise RadiomapError(f"{self.name} has positions on {', '.join(fixes or poses)}: choose with --part")
            log.fixes = self._fixes(topics) if fixes else self._poses(topics)
            log.columns["position"] = topics[0]
            if fixes:
                log.heights = Heights(above=Above.TAKE_OFF if self._height_topic(topics[0]) else Above.SEA)
        return log

    def _topics(self, types: Sequence[str]) -> list[str]:
        """A setpoint is where the vehicle was told to be, not where it was."""
        topics = [topic for topic, kind in self.types.items() if kind in types]
        return [self.part] if self.part in topics else [t for t in topics if "setpoint" not in t and "goal" not in t]

    def _messages(self, topics: Sequence[str]) -> Iterator[tuple[int, Any]]:
        links = [link for link in self.reader.connections if link.topic in topics]
        check_size(self.name, sum(link.msgcount for link in links))
        for link, arrival_ns, data in self.reader.messages(links):
            yield arrival_ns, self.reader.deserialize(data, link.msgtype)

    def _stamped(self, topics: Sequence[str]) -> Iterator[tuple[float, Any]]:
        for arrival_ns, message in self._messages(topics):
            stamp = message.header.stamp
            yield stamp.sec + stamp.nanosec / 1e9 or arrival_ns / 1e9, message

    def _readings(self, topics: Sequence[str]) -> pd.DataFrame:
        rows = [
            (time_s, m.rss_dbm, m.transmitter, m.los, m.below_sensitivity, m.source, m.boot, m.sequence)
            for time_s, m in self._stamped(topics)
        ]
        return pd.DataFrame(rows, columns=["time_s", "rss_dbm", "transmitter", "los", "censored", *_IDENTITY])

    def _fixes(self, topics: Sequence[str]) -> pd.DataFrame:
        rows = [(t, m.latitude, m.longitude, m.altitude) for t, m in self._stamped(topics) if m.status.status >= 0]
        fixes = pd.DataFrame(np.reshape(rows, (-1, 4)), columns=["time_s", "lat", "lon", "z"])
        if (height := self._height_topic(topics[0])) and len(fixes):
            arrivals_ns = [arrival_ns for arrival_ns, m in self._messages(topics) if m.status.status >= 0]
            fixes["z"] = np.interp(arrivals_ns, *np.transpose([(ns, m.data) for ns, m in self._messages([height])]))
        return fixes

    def _height_topic(self, fixes: str) -> str:
        """A fix's altitude is above the ellipsoid. MAVROS sends the height above home with each, without a stamp."""
        topic = fixes.removesuffix("global") + "rel_alt"
        return topic if topic in self.types else ""

    def _poses(self, topics: Sequence[str]) -> pd.DataFrame:
        points = [(time_s, getattr(m.pose, "pose", m.pose).position) for time_s, m in self._stamped(topics)]
        return pd.DataFrame([(time_s, p.x, p.y, p.z) for time_s, p in points], columns=["time_s", "x", "y", "z"])
