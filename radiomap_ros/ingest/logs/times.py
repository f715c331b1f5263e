"""Times, as seconds since 1970 in UTC or, where a log has no dates, since its first midnight."""

import re
import warnings
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from radiomap_ros.errors import RadiomapError
from radiomap_ros.ingest.logs.names import SECONDS
from radiomap_ros.ingest.logs.numbers import read_numbers
from radiomap_ros.readings import is_dated

DAY_S = 86_400.0
_SPREADSHEET_EPOCH_DAYS = 25_569
_CLOCK = re.compile(r"\d{1,2}:\d\d(:\d\d(\.\d+)?)? ?([ap]m|z)?", re.IGNORECASE)
_DOTTED = re.compile(r"(\d{4})\.(\d\d)\.(\d\d)[_ ](\d\d)\.(\d\d)\.(\d\d)")  # G-NetTrack's
_YEAR_LAST = re.compile(r"\d\d?[-./]\d\d?[-./]\d\d")
_AMERICAN = re.compile(r"/.*[ap]m", re.IGNORECASE)
_SAMPLE = 50


class Clock(IntEnum):
    """The one that tells the most comes first."""

    DATED = 0
    OF_DAY = 1
    COUNTER = 2


class Times(NamedTuple):
    seconds: pd.Series  # NaN where unreadable
    clock: Clock
    remark: str  # on any guess that the user should know of


def read_times(text: pd.Series, unit: str = "", time_format: str = "") -> Times:
    codes, distinct = pd.factorize(text)
    stamps = pd.Series([value.strip()[:60] for value in distinct], dtype=object)
    remark = ""
    undated = Clock.OF_DAY
    sample = stamps[:: max(1, len(stamps) // _SAMPLE)]

    def mostly(pattern: re.Pattern[str]) -> bool:
        return bool(2 * sum(bool(pattern.match(value)) for value in sample) >= (sample != "").sum())

    if time_format:
        try:
            seconds = _parsed(stamps, format=time_format)
        except (ValueError, re.error) as error:
            raise RadiomapError(f"bad --time-format: {error}") from None
    elif 2 * read_numbers(sample).count() >= (sample != "").sum():
        seconds = _counted(read_numbers(stamps), unit)
        undated = Clock.COUNTER
    else:
        stamps = stamps.str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)
        if mostly(_CLOCK):
            seconds = _parsed("1970-01-01 " + stamps.where(stamps.str.match(_CLOCK)))
            known = seconds.dropna()
            seconds[known.index] = _across_midnight(known.to_numpy())
        elif mostly(_YEAR_LAST):
            seconds, remark = _day_or_month_first(stamps)
        elif mostly(_DOTTED):
            seconds = _parsed(stamps.str.replace(_DOTTED, r"\1-\2-\3 \4:\5:\6", regex=True))
        else:
            seconds = _parsed(stamps)
    clock = Clock.DATED if is_dated(seconds) else undated
    return Times(pd.Series(seconds.to_numpy()[codes], text.index), clock, remark)


def _parsed(stamps: pd.Series, dayfirst: bool = False, format: str | None = None) -> pd.Series:
    def seconds(values: pd.Series, spelling: str | None) -> pd.Series:
        times = pd.to_datetime(values, errors="coerce", utc=True, dayfirst=dayfirst, format=spelling)
        return (times - pd.Timestamp(0, tz="UTC").as_unit("s")).dt.total_seconds()

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if format:
            return seconds(stamps, format)
        iso = seconds(stamps, "ISO8601")
        if 2 * iso.count() > len(iso):
            return iso
        return seconds(stamps.where(stamps.str.contains(r"\d:\d", na=False)), None)


def _counted(numbers: pd.Series, unit: str) -> pd.Series:
    """A clock's count. Since 1970, its size gives its unit."""
    size = numbers.abs().median()
    step = numbers.sort_values().diff().median()
    if size > 1e11 and unit in ("", "s"):
        return numbers / 1000 ** np.round(np.log10(size / 1.5e9) / 3)
    if not unit and 36_000 < size < 60_000 and step < 5e-4:
        return (numbers - _SPREADSHEET_EPOCH_DAYS) * DAY_S
    return numbers * SECONDS.get(unit, 1)


def _across_midnight(seconds: np.ndarray) -> np.ndarray:
    """If the times leave most of the day between them empty, the early ones belong to the next day."""
    ordered = np.sort(seconds)
    gaps = np.diff(ordered, append=ordered[-1:])
    return seconds + DAY_S * (seconds <= ordered[gaps.argmax()]) if (gaps > DAY_S * 2 / 3).any() else seconds


def _day_or_month_first(stamps: pd.Series) -> tuple[pd.Series, str]:
    """The order that reads more of the dates, then the one that makes the log shorter, then the clock's custom."""
    orders = [_parsed(stamps, dayfirst) for dayfirst in (True, False)]
    day, month = ((-order.count(), order.max() - order.min()) for order in orders)
    if day == month and not orders[0].equals(orders[1]):
        american = bool(_AMERICAN.search(stamps.iloc[0]))
        first = "month" if american else "day"
        remark = f"its dates could be day or month first, and were read {first} first; see --time-format"
        return orders[american], remark
    return orders[bool(month < day)], ""
