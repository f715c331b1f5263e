"""A PX4 log, `.ulg`."""

import io
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
from pyulog import ULog

from radiomap_ros.errors import RadiomapError
from radiomap_ros.ingest.logs.log import FIX_3D, UNKNOWN_RSSI, Hints, Log, check_size, read_bytes
from radiomap_ros.site.heights import Above, Heights
from radiomap_ros.store.parsing import parsing

_LEVELS = {  # the best first: topic, field and unit
    "rssi": ("radio_status", "rssi", "raw"),
    "remote_rssi": ("radio_status", "remote_rssi", "raw"),
    "rc_rssi_dbm": ("input_rc", "rssi_dbm", "dbm"),
    "rc_rssi": ("input_rc", "rssi", "percent"),
}
_ESTIMATE = "vehicle_global_position"
_RECEIVERS = ("vehicle_gps_position", "sensor_gps")
_HOME = "home_position"
_MOST_STEPS_BACK = 100_000
Topics = dict[str, pd.DataFrame]


class _Onward(io.BytesIO):
    """On some damage near the end of a file, pyulog steps back over the same bytes for ever."""

    _farthest = 0
    _steps_back = 0

    def seek(self, offset: int, whence: int = 0, /) -> int:
        position = super().seek(offset, whence)
        self._steps_back = 0 if position > self._farthest else self._steps_back + 1
        self._farthest = max(position, self._farthest)
        if self._steps_back > _MOST_STEPS_BACK:
            raise EOFError("its end is damaged")
        return position


def read(path: Path, hints: Hints) -> Log:
    wanted = hints.columns.get("level", "").lower()
    if wanted and wanted not in _LEVELS:
        raise RadiomapError(f"{path.name}: a PX4 log's level is one of {', '.join(_LEVELS)}")
    log = Log(path.name, pd.DataFrame(), "no level in radio_status or input_rc")
    with parsing(f"{path.name} is not a readable PX4 log"):  # a damaged topic may lack any field
        topics = _topics(path)
        _add_levels(log, topics, wanted)
        _add_fixes(log, topics)
    return log


def _topics(path: Path) -> Topics:
    """The first instance of each. Times are UTC if the log has a satellite's, and otherwise count from power-on."""
    names = [*{topic for topic, _, _ in _LEVELS.values()}, _ESTIMATE, *_RECEIVERS, _HOME]
    with redirect_stdout(io.StringIO()):
        data = ULog(_Onward(read_bytes(path)), names).data_list
    topics = {one.name: pd.DataFrame(one.data, dtype=float) for one in sorted(data, key=lambda one: -one.multi_id)}
    check_size(path.name, max(map(len, topics.values()), default=0))
    timed = (rows[rows["time_utc_usec"] > 0] for name, rows in topics.items() if name in _RECEIVERS)
    start_us = next(((rows["time_utc_usec"] - rows["timestamp"]).median() for rows in timed if len(rows)), 0.0)
    return {name: rows.assign(time_s=(rows["timestamp"] + start_us) / 1e6) for name, rows in topics.items()}


def _add_levels(log: Log, topics: Topics, wanted: str) -> None:
    levels = {}
    for name, (topic, field, unit) in _LEVELS.items():
        if field in topics.get(topic, ()):
            values = topics[topic][field]
            values = values.where(values < 0 if unit == "dbm" else (values >= 0) & (values != UNKNOWN_RSSI))
            if values.fillna(0).any():
                levels[name] = pd.DataFrame({"time_s": topics[topic]["time_s"], "rss_dbm": values})
    if chosen := next((name for name in levels if name == (wanted or name)), None):
        topic, field, log.level_unit = _LEVELS[chosen]
        log.rows = levels[chosen]
        log.columns["level"] = f"{topic}.{field}"
        log.unused_levels = [name for name in levels if name != chosen]


def _add_fixes(log: Log, topics: Topics) -> None:
    """The autopilot's own estimate, or else its satellite receiver's, whose units changed in PX4 1.15."""
    if (name := next((name for name in (_ESTIMATE, *_RECEIVERS) if name in topics), None)) is None:
        return
    rows = topics[name]
    if name == _ESTIMATE:
        positions = rows[["lat", "lon", "alt"]]
    else:
        rows = rows[rows["fix_type"] >= FIX_3D]
        new = ["latitude_deg", "longitude_deg", "altitude_msl_m"]
        positions = rows[new] if new[0] in rows else rows[["lat", "lon", "alt"]] / [1e7, 1e7, 1e3]
    log.fixes = positions.set_axis(["lat", "lon", "z"], axis=1).assign(time_s=rows["time_s"])
    log.heights = Heights(above=Above.TAKE_OFF if _HOME in topics else Above.SEA)
    log.columns["position"] = name
    if _HOME in topics:
        latest = np.searchsorted(topics[_HOME]["time_s"], rows["time_s"], "right") - 1
        log.fixes["z"] -= topics[_HOME]["alt"].to_numpy()[np.maximum(latest, 0)]
