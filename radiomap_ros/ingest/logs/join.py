"""Positions for readings that have only times."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd

from radiomap_ros.errors import RadiomapError
from radiomap_ros.ingest.logs.log import Log
from radiomap_ros.ingest.logs.times import DAY_S

_LONGEST_GAP_S = 5.0
_GAP_STEPS = 3  # a gap between fixes is bridged if it is within either
_DATED_S = 1e8


def positions_at(log: Log, fixes: pd.DataFrame, offset_s: float = 0.0) -> pd.DataFrame:
    """For each row of the log, the position interpolated at its time plus the offset; NaN in a gap or off the ends."""
    if "time_s" not in log.rows or not log.rows["time_s"].count():
        raise RadiomapError("; ".join([f"{log.name} needs a time column, to be joined with positions", *log.notes]))
    times = log.rows["time_s"].to_numpy() + offset_s
    known = fixes["time_s"].to_numpy()
    apart_s = np.median(known) - np.nanmedian(times)
    if (np.median(known) > _DATED_S) != (np.nanmedian(times) > _DATED_S):  # only one of the two has dates
        times = times + DAY_S * np.round(apart_s / DAY_S)
    longest_s = max(_LONGEST_GAP_S, _GAP_STEPS * np.median(np.diff(known)) if len(known) > 1 else 0)
    after = np.minimum(np.searchsorted(known, times), len(known) - 1)
    before = np.maximum(after - 1, 0)
    found = (known[after] == times) | ((known[before] < times) & (times < known[after]))
    found &= (known[after] == times) | (known[after] - known[before] <= longest_s)
    if not found.any():
        raise RadiomapError(
            f"{log.name}: its readings ({_span(times)}) and the positions ({_span(known)}) share no moment. "
            "If the clocks or time zones differ, give --time-offset, the seconds to add to the readings' times"
        )
    positions = pd.DataFrame(index=log.rows.index)
    for name in fixes.columns.drop("time_s"):
        given = fixes[name].dropna()
        if len(given):
            values = np.unwrap(given, period=360) if name == "lon" else given
            positions[name] = np.where(found, np.interp(times, known[given.index], values), np.nan)
    if "lon" in positions:
        positions["lon"] -= 360 * (positions["lon"] / 360).round()
    return positions


def _span(seconds: np.ndarray) -> str:
    ends = np.nanmin(seconds), np.nanmax(seconds)
    return " to ".join(f"{datetime.fromtimestamp(s, UTC):%F %T}" if _DATED_S < s < 1e10 else f"{s:g} s" for s in ends)
