"""A GPX track. It has no levels, so it serves as a position log."""

from datetime import UTC, datetime
from pathlib import Path

import gpxpy
import numpy as np
import pandas as pd

from radiomap_ros.ingest.decoding import decoded
from radiomap_ros.ingest.logs.log import Hints, Log, check_bytes, read_bytes
from radiomap_ros.site.heights import Above, Heights
from radiomap_ros.store.parsing import parsing

MOST_BYTES = 100_000_000


def read(path: Path, hints: Hints) -> Log:
    check_bytes(path, MOST_BYTES)
    with parsing(f"{path.name} is not a readable GPX file"):
        points = list(gpxpy.parse(decoded(read_bytes(path)).lstrip()).walk(only_points=True))
        rows = [(_seconds(p.time), p.latitude, p.longitude, p.elevation) for p in points if p.type_of_gpx_fix != "none"]
    log = Log(path.name, pd.DataFrame(), "only a GPX track", {"position": "trkpt", "z": "ele", "time": "time"})
    log.fixes = pd.DataFrame(rows, columns=["time_s", "lat", "lon", "z"], dtype=float)
    log.heights = Heights(above=Above.SEA)
    return log


def _seconds(time: datetime | None) -> float:
    return np.nan if time is None else time.replace(tzinfo=time.tzinfo or UTC).timestamp()
