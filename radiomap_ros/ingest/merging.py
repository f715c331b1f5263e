"""Several logs as one batch of readings, in one site's metres and in the order taken."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from radiomap_ros.arrays import Floats, Ints
from radiomap_ros.errors import RadiomapError
from radiomap_ros.ingest.logs.log import Log
from radiomap_ros.readings import Readings, is_dated
from radiomap_ros.site.datum import Datum, moved

_PAUSE_S = 1800.0  # between two visits
_PAUSE_BETWEEN_LOGS_S = 300.0


def datum_of(logs: Sequence[Log]) -> Datum | None:
    """A journal's own, or else a round position amid the readings."""
    for log in logs:
        if log.site and log.site.datum:
            return log.site.datum
    degrees = [log.rows[["lat", "lon"]].to_numpy() for log in logs if "lat" in log.rows]
    if not degrees:
        return None
    middle = (np.quantile(np.unique(axis.round(4)), 0.5, method="lower") for axis in np.concatenate(degrees).T)
    return Datum(*(round(float(angle), 3) for angle in middle))


def check_metres(log: Log, datum: Datum | None, placed: bool, sized: bool) -> None:
    """Of a log in local metres. The user may have `placed` them with an origin, or `sized` their cells."""
    if "lat" in log.rows or (log.site and log.site.datum):
        return
    if datum and not placed:
        raise RadiomapError(f"{log.name} is in local metres and others in degrees: place it with --origin")
    xy = log.rows[["x", "y"]].to_numpy()
    if not sized and 1 < abs(xy).max() <= 180 and 0 < np.ptp(xy, axis=0).max() < 0.5:
        raise RadiomapError(
            f"{log.name}: x and y look like degrees. If so, give --column lon=x --column lat=y; if they are "
            "metres, give --cell"
        )


def merged(logs: Sequence[Log], datum: Datum | None) -> Readings:
    """Exports overlap, so a reading that is also in an earlier log is left out. Within one log, equal rows are kept."""
    parts = [_readings(log, number, datum) for number, log in enumerate(logs)]
    readings = replace(Readings.joined(parts), visit=_visits(parts))
    table = pd.DataFrame(readings.columns())[["time_s", "x", "y", "rss_dbm", "transmitter"]]
    table["log"] = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    order = np.argsort(table.groupby("log")["time_s"].ffill().fillna(-np.inf).to_numpy(), kind="stable")
    if len(logs) > 1:
        table["turn"] = table.groupby(list(table), dropna=False).cumcount()
        order = order[~table.drop(columns="log").duplicated().to_numpy()[order]]
    return readings[order]


def places_m(log: Log, datum: Datum | None) -> Floats:
    """Its rows in the datum's metres."""
    if "lat" in log.rows and datum:
        return datum.to_metres(log.rows["lat"].to_numpy(), log.rows["lon"].to_numpy())
    return moved(log.rows[["x", "y"]].to_numpy(), log.site.datum if log.site else None, datum)


def _readings(log: Log, number: int, datum: Datum | None) -> Readings:
    rows = log.rows.copy()
    rows[["x", "y"]] = places_m(log, datum)
    if number and "source" in rows:  # separate surveys may number their readings alike
        rows["source"] += f" ({number + 1})"
    given = {"source": log.name, "boot": number, "flight": number, "sequence": rows.index, **dict(rows.items())}
    return Readings.of(**{name: given[name] for name in Readings.of().columns() if name in given})


def _visits(logs: Sequence[Readings]) -> Ints:
    """A long pause starts a new visit. Without dates, so does each log, in the order given."""
    if all(is_dated(log.time_s) for log in logs):
        times_s = np.concatenate([pd.Series(log.time_s).ffill().bfill() for log in logs])
        order = np.argsort(times_s)
        numbers = np.repeat(np.arange(len(logs)), [len(log) for log in logs])[order]
        paused = np.diff(times_s[order]) > np.where(np.diff(numbers), _PAUSE_BETWEEN_LOGS_S, _PAUSE_S)
        return np.searchsorted(times_s[order][1:][paused], times_s, "right")
    own = [_visits([log]) if is_dated(log.time_s) else log.visit for log in logs]
    firsts = np.cumsum([0, *(visits.max() + 1 for visits in own)])
    return np.concatenate([first + visits for first, visits in zip(firsts, own, strict=False)])
