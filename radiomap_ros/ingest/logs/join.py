"""Positions for readings that have only times, and the offset between two loggers' clocks."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from scipy.spatial import KDTree

from radiomap_ros.arrays import Floats
from radiomap_ros.errors import RadiomapError
from radiomap_ros.ingest.logs.checks import fixes_of
from radiomap_ros.ingest.logs.log import Log, axes_of
from radiomap_ros.ingest.logs.times import DAY_S, Clock
from radiomap_ros.readings import is_dated
from radiomap_ros.site.datum import Datum

_LONGEST_GAP_S = 5.0
_GAP_STEPS = 3  # a gap between fixes is bridged if it is within either
_WIDEST_ZONE_S = 15 * 3600
_SAMPLE = 200
_CANDIDATE_ROWS = 40
_CANDIDATES_EACH = 12
_FARTHEST_M = 100.0  # between two receivers' positions, beyond which they are simply apart
_MATCHED_M = 50.0
_LEAST_GAIN = 0.15
_FEWEST_PLACES = 5
_LEAST_GAIN_M = 2.0


def positions_at(
    log: Log, fixes: pd.DataFrame, offset_s: float = 0.0, bridged_s: float = _LONGEST_GAP_S
) -> pd.DataFrame:
    """For each row of the log, the position interpolated at its time plus the offset; NaN in a gap or off the ends."""
    times = _times_s(log) + offset_s
    known = fixes["time_s"].to_numpy()
    longest_s = max(bridged_s, _GAP_STEPS * np.median(np.diff(known)) if len(known) > 1 else 0)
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


def clock_offset_s(log: Log, track: Log, given_s: float | None) -> float:
    """What to add to the log's times for the position log's. Unless it is given, the log's own positions may tell."""
    offset_s = given_s or 0.0
    offset_s += _missing_date_s(log, track, _times_s(log) + offset_s)
    own = fixes_of(log)
    if given_s is not None or own is None or ("lat" in own) != ("lat" in track.rows):
        return offset_s
    found_s = _matching_s(own.assign(time_s=own["time_s"] + offset_s), track.rows)
    if found_s is None:
        log.notes.append(f"its own positions do not follow those of {track.name} at any offset of its clock")
        return offset_s
    if log.clock is track.clock is Clock.DATED and abs(found_s) > _WIDEST_ZONE_S:
        raise RadiomapError(
            f"{log.name} follows the track of {track.name}, but {abs(found_s) / DAY_S:.1f} days apart. If that is the "
            f"same flight and a wrong clock, give --time-offset {found_s:.1f}"
        )
    if found_s:
        log.notes.append(
            f"its own positions show its clock to be off, so {found_s:+.1f} s were added to its times; "
            "--time-offset sets another"
        )
    return offset_s + found_s


def _times_s(log: Log) -> Floats:
    if "time_s" not in log.rows or not log.rows["time_s"].count():
        raise RadiomapError("; ".join([f"{log.name} needs a time column, to be joined with positions", *log.notes]))
    return log.rows["time_s"].to_numpy()


def _missing_date_s(log: Log, track: Log, times_s: Floats) -> float:
    """A log with only times of day takes the other's date, if that has but one. A counter is never given a date."""
    if {log.clock, track.clock} != {Clock.DATED, Clock.OF_DAY}:
        return 0.0
    known_s = track.rows["time_s"].to_numpy()
    dated, undated = (log, track) if log.clock is Clock.DATED else (track, log)
    if np.ptp(np.nanquantile(dated.rows["time_s"], [0.01, 0.99])) > DAY_S:
        raise RadiomapError(
            f"{undated.name} has only times of day, and {dated.name} covers several days: "
            "give it a date column, or keep only that day's rows in the other"
        )
    log.notes.append(f"{undated.name} has no dates, so it was taken to be of the same day as {dated.name}")
    return DAY_S * round((np.median(known_s) - np.nanmedian(times_s)) / DAY_S)


def _matching_s(own: pd.DataFrame, fixes: pd.DataFrame) -> float | None:
    """The offset at which the two tracks lie closest; zero unless that is clearly better. None if they never agree."""
    axes = axes_of(own)
    own = own[(own[axes].diff() != 0).any(axis=1)]  # a position that is held is true only when it is new
    own = own[:: 1 + len(own) // _SAMPLE]
    own_s = own["time_s"].to_numpy()
    known_s = fixes["time_s"].to_numpy()
    own_m, known_m = (_metres(rows, fixes) for rows in (own, fixes))
    if len(own) < _FEWEST_PLACES:
        return 0.0
    if not (np.isfinite(own_m).all() and np.isfinite(known_m).all()):
        return None

    def misses_m(offset_s: float) -> Floats:
        return abs(np.interp(own_s + offset_s, known_s, known_m, np.nan, np.nan) - own_m)

    def misfit_m(offset_s: float) -> float:
        return float(np.fmin(misses_m(offset_s), _FARTHEST_M).mean())

    step = 1 + len(own) // _CANDIDATE_ROWS
    passes = np.unique(np.c_[(known_m / 3).round(), known_s // 10], axis=0, return_index=True)[1]
    tree = KDTree(np.c_[known_m.real, known_m.imag][passes])
    near = tree.query(np.c_[own_m.real, own_m.imag][::step], range(1, min(_CANDIDATES_EACH, len(passes)) + 1))[1]
    rough_s = min(np.unique((known_s[passes][near] - own_s[::step, None]).round()), key=misfit_m)
    best_s = round(float(minimize_scalar(misfit_m, bounds=(rough_s - 3, rough_s + 3), method="bounded").x), 1)
    misses = misses_m(best_s)
    if np.isnan(misses).all() or np.nanmedian(misses) > _MATCHED_M:
        return None
    return best_s if misfit_m(0.0) - misfit_m(best_s) > max(_LEAST_GAIN_M, _LEAST_GAIN * misfit_m(0.0)) else 0.0


def _metres(rows: pd.DataFrame, about: pd.DataFrame) -> np.ndarray:
    """East and north, as complex numbers."""
    if "lat" not in rows:
        return rows[["x", "y"]].to_numpy() @ [1, 1j]
    datum = Datum(about["lat"].iloc[0], about["lon"].iloc[0])
    return datum.to_metres(rows["lat"].to_numpy(), rows["lon"].to_numpy()) @ [1, 1j]


def _span(seconds: np.ndarray) -> str:
    ends = np.nanmin(seconds), np.nanmax(seconds)
    return " to ".join(f"{datetime.fromtimestamp(s, UTC):%F %T}" if is_dated(s) else f"{s:g} s" for s in ends)
