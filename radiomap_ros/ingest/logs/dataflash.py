"""An ArduPilot log from the vehicle's own card: a `.bin`, or the same as text."""

import io
from collections import defaultdict
from contextlib import closing, redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
from pymavlink import DFReader

from radiomap_ros.errors import RadiomapError
from radiomap_ros.ingest.logs.log import FIX_3D, UNKNOWN_RSSI, Hints, Log, check_bytes, check_size
from radiomap_ros.site.heights import Above, Heights
from radiomap_ros.store.parsing import parsing

_LEVELS = {"rssi": ("RAD", "RSSI"), "remrssi": ("RAD", "RemRSSI"), "rxrssi": ("RSSI", "RXRSSI")}  # the best first
_FIELDS = {
    "RAD": ("RSSI", "RemRSSI"),
    "RSSI": ("RXRSSI",),
    "POS": ("Lat", "Lng", "Alt", "RelHomeAlt"),
    "GPS": ("Lat", "Lng", "Alt", "Status", "I"),
}


def read(path: Path, hints: Hints) -> Log:
    wanted = hints.columns.get("level", "").lower()
    if wanted and wanted not in _LEVELS:
        raise RadiomapError(f"{path.name}: an ArduPilot log's level is one of {', '.join(_LEVELS)}")
    tables = _messages(path)
    log = Log(path.name, pd.DataFrame(), "no RAD or RSSI message")
    present = [name for name, (kind, _) in _LEVELS.items() if kind in tables]
    if chosen := next((name for name in present if name == (wanted or name)), None):
        kind, field = _LEVELS[chosen]
        levels = tables[kind][field]
        log.rows = pd.DataFrame({"time_s": tables[kind]["time_s"], "rss_dbm": levels.where(levels != UNKNOWN_RSSI)})
        log.columns["level"] = f"{kind}.{field}"
        log.level_unit = "raw"
        log.unused_levels = [name for name in present if name != chosen]
    _add_fixes(log, tables)
    return log


def _add_fixes(log: Log, tables: dict[str, pd.DataFrame]) -> None:
    """The autopilot's own estimate, or else its first satellite receiver's."""
    if (kind := next((kind for kind in ("POS", "GPS") if kind in tables), None)) is None:
        return
    rows = tables[kind]
    if kind == "GPS":
        rows = rows[(rows["Status"] >= FIX_3D) & ~(rows["I"] > 0)]
    height = "RelHomeAlt" if kind == "POS" and rows["RelHomeAlt"].count() else "Alt"
    log.fixes = rows[["time_s", "Lat", "Lng", height]].set_axis(["time_s", "lat", "lon", "z"], axis=1)
    log.heights = Heights(above=Above.SEA if height == "Alt" else Above.TAKE_OFF)
    log.columns |= {"position": kind, "z": f"{kind}.{height}"}


def _messages(path: Path) -> dict[str, pd.DataFrame]:
    """Times are UTC if the log has a satellite's, and otherwise count from power-on."""
    check_bytes(path)
    with path.open("rb") as file:
        reader = DFReader.DFReader_binary if file.read(1) == b"\xa3" else DFReader.DFReader_text
    rows = defaultdict(list)
    with parsing(f"{path.name} is not a readable ArduPilot log"):
        # The library prints a line for each damaged byte.
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()), closing(reader(str(path))) as log:
            while message := log.recv_match(type=list(_FIELDS)):
                kind = message.get_type()
                rows[kind].append((message._timestamp, *(getattr(message, name, np.nan) for name in _FIELDS[kind])))
                check_size(path.name, len(rows[kind]))
        return {kind: pd.DataFrame(rows[kind], columns=["time_s", *_FIELDS[kind]], dtype=float) for kind in rows}
