"""A batch of positioned radio readings, column by column."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from radiomap_ros.arrays import Bools, Floats, Ints

LOS_UNKNOWN = -1
LOS_OBSTRUCTED = 0
LOS_CLEAR = 1
ALTITUDE_TOLERANCE_M = 5.0
UNKNOWN_SERVER = -1
LEVEL_LIMIT_DB = 200.0  # uncalibrated receivers report positive levels, but none goes past this
NO_SERVICE_DBM = -120.0  # about where a phone gives up on a cell
QUALITIES = {"rsrq": 0.2, "sinr": 0.6}  # each measure, and how much it varies beside a level
Texts = NDArray[np.object_]
# Each column's type, and its value where a source does not give one.
_COLUMNS: dict[str, tuple[type, Any]] = {
    "x": (float, np.nan),
    "y": (float, np.nan),
    "rss_dbm": (float, np.nan),
    "z": (float, np.nan),
    "time_s": (float, np.nan),
    "transmitter": (object, ""),
    "los": (np.int64, LOS_UNKNOWN),
    "censored": (bool, False),
    "vehicle": (object, ""),
    "source": (object, ""),
    "boot": (np.int64, 0),
    "sequence": (np.int64, 0),
    "visit": (np.int64, 0),
    "flight": (np.int64, 0),
    "device": (object, ""),
    "heading_deg": (float, np.nan),
    "rsrq_db": (float, np.nan),
    "sinr_db": (float, np.nan),
}


@dataclass(frozen=True, eq=False)
class Readings:
    """Positions are in the site's metres. A reading's identity is (source, boot, sequence)."""

    x: Floats
    y: Floats
    rss_dbm: Floats  # where censored, the receiver's sensitivity
    z: Floats  # NaN if unknown
    time_s: Floats  # NaN if unknown
    transmitter: Texts
    los: Ints
    censored: Bools  # scanned, but below sensitivity
    vehicle: Texts
    source: Texts
    boot: Ints
    sequence: Ints
    visit: Ints  # to the site, from zero
    flight: Ints  # of the survey, from zero; each log counts as one
    device: Texts  # the receiver, where a log names it
    heading_deg: Floats  # of the vehicle's nose, clockwise from north; NaN if unknown, as the next two are
    rsrq_db: Floats
    sinr_db: Floats

    @classmethod
    def of(cls, x: ArrayLike = (), **columns: ArrayLike) -> "Readings":
        """Scalars broadcast, absent columns get their defaults, and `sequence` counts up from zero."""
        count = np.size(x)
        given = {name: default for name, (_, default) in _COLUMNS.items()}
        given |= {"x": x, "sequence": np.arange(count), **columns}
        return cls(**{name: np.broadcast_to(np.asarray(given[name], _COLUMNS[name][0]), count) for name in given})

    def of_vehicle(self, name: str) -> "Readings":
        """As a fleet has them: under a source that no other drone shares, and from a receiver of their own."""
        own = np.full(len(self), name, object)
        return replace(self, vehicle=own, device=own, source=own + "/" + self.source)

    @classmethod
    def joined(cls, batches: Iterable["Readings"]) -> "Readings":
        parts = [batch.columns().values() for batch in (cls.of(), *batches)]
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def columns(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def xy_m(self) -> Floats:
        return np.c_[self.x, self.y]

    @property
    def no_service(self) -> Bools:
        """Censored, and of no transmitter in particular: every one of them is below that level."""
        return self.censored & (self.transmitter == "")

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: slice | Ints | Bools) -> "Readings":
        return Readings(*(column[rows] for column in self.columns().values()))


def numbered(names: Iterable[Hashable], numbers: dict[Any, int]) -> Ints:
    """Each name's number. Names that are new to `numbers` are added to it, in order."""
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int64)


def is_dated(seconds: ArrayLike) -> bool:
    """Whether most of the known times lie between 1990 and 2100."""
    known = np.ravel(seconds)[np.isfinite(np.ravel(seconds))]
    return bool(len(known) and 6.3e8 < np.median(known) < 4.1e9)
