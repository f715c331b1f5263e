"""Where and when each row of a table was taken. Each function adds columns to the log, if the table has them."""

import re

import numpy as np
import pandas as pd

from radiomap_ros.errors import RadiomapError
from radiomap_ros.ingest.logs.columns import Table
from radiomap_ros.ingest.logs.names import DEGREES, METRES, Column, words_of
from radiomap_ros.ingest.logs.numbers import read_numbers
from radiomap_ros.ingest.logs.times import Clock, Times, read_times
from radiomap_ros.site.heights import Above, Heights
from radiomap_ros.text import quoted

_LIMITS = {"lat": ("latitude", 90), "lon": ("longitude", 180)}
_ANGLE = r"[NSEW] ?\d+[.,]\d+°?|[-+−]?\d+[.,]\d+°?(?: ?[NSEW])?|\d+°[^NSEW]{1,20}[NSEW]"
_PAIR = rf"^\W*?(POINT[ Z]*\(\s*)?({_ANGLE})[\s,;/|]+({_ANGLE})"
_NO_FIX = re.compile(r"no\b|no.?fix|no.?gps|none|false|invalid|void|lost|searching|[vn]$", re.IGNORECASE)
_FEWEST_SATELLITES = 4
_WORST = {"accuracy": 50.0, "hdop": 10.0}
_WORSE_THAN_USUAL = 5.0
_HIGHEST_FLIGHT_M = 150.0
_SAMPLE = 200


def read_position(table: Table) -> None:
    chosen = table.hints.columns
    pairs = [("x", "y")] if "x" in chosen and "lat" not in chosen else [("lat", "lon"), ("x", "y")]
    pair = next((pair for pair in pairs if all(table.only(role) for role in pair)), None)
    if (chosen.get("position") or not pair) and _read_both(table):
        return
    for role in pair or ():
        _read_coordinate(table, role)


def read_height(table: Table) -> None:
    if column := table.only("z"):
        z_m = table.numbers("z", column) * METRES.get(column.unit, 1)
        aloft = z_m[z_m != 0].median() > _HIGHEST_FLIGHT_M and column.above in (Above.SEA, Above.UNKNOWN)
        table.log.rows["z"] = z_m.mask((z_m == 0) & aloft)  # a phone's way of saying "unknown"
        table.log.heights = Heights(above=column.above)


def read_heading(table: Table) -> None:
    if column := table.first("heading"):
        table.log.rows["heading_deg"] = table.any_numbers(column) * DEGREES.get(column.unit, 1)
        table.use("heading", column)


def read_fix(table: Table) -> None:
    """A receiver that has lost its fix goes on reporting the last position, or a wild one."""
    poor = pd.Series(False, table.text.index)
    moving = (table.log.rows[table.log.axes].diff() != 0).any(axis=1)
    nmea = (column for column in table.filled("status") if set(table.text[column.place]) == {"A", "V"})
    for role in ("fix", "satellites", *_WORST):
        if column := table.first(role) or (role == "fix" and next(nmea, None)):
            rows = _is_poor(role, table.any_numbers(column), table.text[column.place])
            belied = role not in _WORST and rows.mean() > 0.5 and moving[rows].mean() > 0.8
            if rows.any() and not (rows.all() or belied):  # or else the column is not kept up, or has other codes
                poor |= rows
                table.use(role, column)
    if poor.any():
        table.log.rows["poor_fix"] = poor


def read_time(table: Table) -> None:
    """From the clock that tells the most: dates before times of day before counters, and UTC before local time."""
    date = table.first("date")
    clocks = {column: _stamps(table, column, date) for column in [*table.filled("time"), *filter(None, [date])]}
    if not clocks:
        return

    def times(column: Column, step: int = 1) -> Times:
        return read_times(clocks[column][1][::step], column.unit, table.hints.time_format)

    samples = {column: times(column, 1 + len(table.text) // _SAMPLE) for column in clocks}
    usable = [column for column in clocks if samples[column].seconds.count() and (column != date or len(clocks) == 1)]
    best = min(usable or clocks, key=lambda column: (samples[column].clock, "utc" not in words_of(column.name)))
    seconds, clock, remark = times(best)
    name, text = clocks[best]
    table.log.clock = clock
    table.log.columns["time"] = name
    for counter in (column for column in usable if column != best and samples[column].clock is Clock.COUNTER):
        seconds = _refined(seconds, times(counter).seconds)
    table.log.rows["time_s"] = seconds
    if not seconds.count():
        remark = f"times such as {quoted(text.iloc[0])} were not understood; --time-format reads them"
    if remark:
        table.log.notes.append(remark)


def _read_coordinate(table: Table, role: str) -> None:
    column = table.only(role)
    assert column
    scale = (DEGREES if role in _LIMITS else METRES).get(column.unit, 1)
    table.log.rows[role] = _within_limits(table, role, column, table.numbers(role, column) * scale)


def _read_both(table: Table) -> bool:
    """From one column: latitude first, unless its name says otherwise, or it is spelled as in WKT or GeoJSON."""
    for column in table.filled("position"):
        parts = table.text[column.place].str.slice(0, 100).str.extract(_PAIR).astype(object)
        if parts[1].count():
            swapped = column.key.startswith(("lon", "lng")) or parts[0].count() or parts[1].str.contains("[EW]").any()
            geojson = column.key in ("coordinates", "geometry") and table.text[column.place].str.match(r"\[").any()
            swapped = swapped or geojson
            for role, part in zip(("lat", "lon"), (2, 1) if swapped else (1, 2), strict=True):
                degrees = read_numbers(parts[part].fillna(""), angle=True)
                table.log.rows[role] = _within_limits(table, role, column, degrees)
            table.use("position", column)
            return True
    return False


def _within_limits(table: Table, role: str, column: Column, numbers: pd.Series) -> pd.Series:
    name, limit = _LIMITS.get(role, (role, np.inf))
    if 2 * (beyond := numbers.abs() > limit).sum() > numbers.count():
        raise RadiomapError(
            f"{table.log.name}, line {beyond.idxmax()}: the {name} column {quoted(column.name)} holds "
            f"{numbers[beyond].iloc[0]:.10g}, but a {name} lies within ±{limit}°. If the header is out of step "
            f"with the values, name the right columns with --column {role}=NAME"
        )
    return numbers


def _is_poor(role: str, numbers: pd.Series, text: pd.Series) -> pd.Series:
    if role == "satellites":
        return numbers.between(0, _FEWEST_SATELLITES - 1)
    if role in _WORST:
        return numbers > max(_WORST[role], _WORSE_THAN_USUAL * np.nan_to_num(numbers.median()))
    # No fix is −1 in ROS, 0 in NMEA, and 0 or 1 where a good one is 3, as in MAVLink.
    least = 0 if (numbers < 0).any() else 2 if (numbers == 3).mean() > 0.1 else 1
    return (numbers < least) | text.isin([value for value in text.unique() if _NO_FIX.match(value.strip())])


def _stamps(table: Table, column: Column, date: Column | None) -> tuple[str, pd.Series]:
    text = table.text[column.place]
    if date and date != column and text.str.match(r" ?\d\d?:").any():
        return f"{date.name} + {column.name}", table.text[date.place].str.removesuffix(" 00:00:00") + " " + text
    return column.name, text


def _refined(seconds: pd.Series, counter_s: pd.Series) -> pd.Series:
    """A clock of whole seconds takes its fractions from a counter that runs with it."""
    start_s = seconds - counter_s
    runs_with = (seconds.dropna() % 1 == 0).all() and start_s.max() - start_s.min() < 2
    return (counter_s + start_s.max()).fillna(seconds) if runs_with else seconds
