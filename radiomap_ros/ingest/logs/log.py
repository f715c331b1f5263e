"""What every reader is told, and what it returns."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from radiomap_ros.errors import RadiomapError
from radiomap_ros.ingest.logs.times import Clock
from radiomap_ros.site.heights import Heights
from radiomap_ros.site.site import Site

MOST_ROWS = 5_000_000
MOST_BYTES = 1_000_000_000
SIK = (1 / 1.9, -127.0)  # from ArduPilot's documentation of the SiK radio
FIX_3D = 3  # MAVLink's GPS_FIX_TYPE, which the autopilots' logs keep
UNKNOWN_RSSI = 255  # in MAVLink's RADIO_STATUS, and in the autopilots' records of it


class Outage(IntEnum):
    NEVER = -2  # the row has a level in a column that is not used
    SUSPECTED = -1  # it names no technology
    NONE = 0
    LOST_LINK = 1
    NO_SERVICE = 2


@dataclass(frozen=True)
class Hints:
    """The user's word on what a file leaves open."""

    columns: Mapping[str, str] = field(default_factory=dict)  # role: the column's name or number, or "" for none
    part: str = ""  # a workbook's sheet, a bag's topic or a telemetry log's vehicle
    decimal: str = ""
    time_format: str = ""
    to_dbm: tuple[float, ...] | None = None  # dBm = scale × value + offset


@dataclass
class Log:
    """`rows` is indexed by line or message number, and NaN marks a missing value.

    Its columns are `lat` and `lon` or `x` and `y`, if it has positions, and any of the others of `Readings`.
    A table may add `poor_fix`, and an `Outage` as `outage`.
    """

    name: str
    rows: pd.DataFrame
    contents: str = ""  # the file's columns or topics, for messages
    columns: dict[str, str] = field(default_factory=dict)  # role: where in the file it came from
    dropped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    fixes: pd.DataFrame | None = None  # timed positions that were logged apart from the levels
    level_unit: str | None = None  # as the file has it, "" if it does not say; None for radiomap's own readings
    unused_levels: list[str] = field(default_factory=list)
    clock: Clock = Clock.COUNTER
    heights: Heights = field(default_factory=Heights)  # what they count from; and a journal's range
    site: Site | None = None  # a journal's
    home_m: tuple[float, float] = (0.0, 0.0)  # on that site

    @property
    def axes(self) -> list[str]:
        return axes_of(self.rows)

    def drop(self, reason: str, rows: ArrayLike) -> None:
        if count := int(np.count_nonzero(rows)):
            self.dropped[reason] += count
            self.rows = self.rows[~np.asarray(rows)]


def axes_of(rows: pd.DataFrame) -> list[str]:
    """The columns of the position."""
    return [name for name in ("lat", "lon", "x", "y") if name in rows]


def read_bytes(path: Path) -> bytes:
    check_bytes(path)
    return path.read_bytes()


def check_bytes(path: Path, most: int | None = None) -> None:
    if path.stat().st_size > (most := most or MOST_BYTES):
        raise RadiomapError(f"{path.name} is over the limit of {most:,} bytes; split or thin the log")


def check_size(name: str, rows: int) -> None:
    if rows > MOST_ROWS:
        raise RadiomapError(f"{name}: over the limit of {MOST_ROWS:,} rows; split or thin the log")
