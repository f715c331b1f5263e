"""Any log, as rows that each have a position and a possible level."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from radiomap_ros.errors import RadiomapError
from radiomap_ros.ingest.logs.checks import fixes_of, position_faults
from radiomap_ros.ingest.logs.formats import Source, opened
from radiomap_ros.ingest.logs.join import clock_offset_s, positions_at
from radiomap_ros.ingest.logs.log import Hints, Log
from radiomap_ros.ingest.logs.names import DEVICE_UNITS, MILLIWATTS
from radiomap_ros.ingest.logs.outages import settle_levels
from radiomap_ros.readings import LEVEL_LIMIT_DB
from radiomap_ros.text import quoted

_SPARSE_SHARE = 0.1  # of the readings without a position, above which that is the logger's design, not a lost fix
_LONGEST_OUTAGE_S = 30.0  # across which the way of a vehicle that sent no positions is taken to be straight
_STRONGEST_DBM = 30.0
_POSITION_ROLES = ("lat", "lon", "position", "x", "y", "z")


@dataclass(frozen=True)
class Logs:
    """What to read, and how."""

    sources: Sequence[Source]
    hints: Hints = field(default_factory=Hints)
    positions: Source | None = None  # a position log, to join by time
    position_columns: Mapping[str, str] = field(default_factory=dict)
    time_offset_s: float | None = None

    def read(self) -> tuple[list[Log], Log | None]:
        """The logs, and the position log. Columns that are named for a position are that one's, if there is one."""
        hints = self.hints
        if self.positions is None:
            if self.position_columns:
                raise RadiomapError("--position-column is for the log that --positions names")
            return [read_log(source, hints, None, self.time_offset_s) for source in self.sources], None
        placing = {role: name for role, name in hints.columns.items() if role in _POSITION_ROLES}
        others = {role: name for role, name in hints.columns.items() if role not in placing}
        track = read_track(self.positions, replace(hints, columns=placing | {**self.position_columns}, time_format=""))
        logs = [read_log(source, replace(hints, columns=others), track, self.time_offset_s) for source in self.sources]
        return logs, track


def read_log(source: Source, hints: Hints, track: Log | None = None, offset_s: float | None = None) -> Log:
    """A `track`, from `read_track`, takes the place of the log's own positions."""
    log = opened(source, hints)
    if "rss_dbm" not in log.rows:
        raise RadiomapError(
            f"{log.name} has no column with levels in it: name one with --column level=NAME, or give this log as "
            f"--positions beside one that has them. It has {log.contents}"
        )
    if log.unused_levels:
        names = ", ".join(map(quoted, log.unused_levels))
        log.notes.append(f"these levels were not used: {names}; --column level=NAME chooses one")
    _place(log, track, offset_s)
    _convert(log, hints)
    if log.site is None:
        settle_levels(log)
        _place_outages(log)
    if track or log.fixes is not None:
        log.drop("no position at that time", log.rows[log.axes].isna().all(axis=1))
    for reason, rows in position_faults(log.rows).items():
        log.drop(reason, rows[log.rows.index])
    if log.rows["rss_dbm"].median() > 0:
        log.notes.append("its levels are positive, so they were taken as uncalibrated dB, with larger being stronger")
    return log


def read_track(source: Source, hints: Hints) -> Log:
    """A position log, with only its usable fixes for rows."""
    try:
        log = opened(source, hints, levels=False)
    except RadiomapError as error:
        raise RadiomapError(str(error).replace("--column ", "--position-column ")) from None
    if (fixes := fixes_of(log)) is None:
        problem = f"{log.name} has no rows with both a time and a position; --position-column ROLE=NAME names them"
        raise RadiomapError("; ".join([problem, *log.notes]))
    return replace(log, rows=fixes, fixes=None, columns={r: c for r, c in log.columns.items() if r != "level"})


def _place(log: Log, track: Log | None, offset_s: float | None) -> None:
    """Give every row a position: from the position log, from the log's own messages, or from its other rows."""
    if track:
        _replace_positions(log, positions_at(log, track.rows, clock_offset_s(log, track, offset_s)))
        log.heights = track.heights if "z" in track.rows else log.heights
    elif log.fixes is not None:
        if (fixes := fixes_of(log)) is None:
            raise RadiomapError(f"{log.name} never has a satellite fix: give a position log with --positions")
        _replace_positions(log, positions_at(log, fixes, offset_s or 0.0))
    elif not log.axes:
        raise RadiomapError(
            f"{log.name} has no positions: name their columns with --column lat=NAME --column lon=NAME (or x and y), "
            f"or give a position log with --positions. It has {log.contents}"
        )
    else:
        unplaced = log.rows[log.axes].isna().all(axis=1)
        silent = log.rows["rss_dbm"].isna()
        # A logger that writes one row for each event has positions and levels on different rows.
        sparse = unplaced[~silent].mean() > _SPARSE_SHARE and (silent & ~unplaced).any()
        if sparse and (own := fixes_of(log)) is not None:
            log.rows = log.rows.combine_first(positions_at(log, own)[unplaced])
            log.drop("no level", silent)


def _replace_positions(log: Log, positions: pd.DataFrame) -> None:
    log.rows = positions.combine_first(log.rows.drop(columns=[*log.axes, "poor_fix"], errors="ignore"))
    log.site = None


def _place_outages(log: Log) -> None:
    """Positions often come over the very link that was lost. A long outage is known only where it began."""
    if "censored" not in log.rows:
        return
    unplaced = log.rows["censored"].astype(bool) & log.rows[log.axes].isna().all(axis=1)
    if unplaced.any() and log.fixes is None and (own := fixes_of(log)) is not None:
        positions = positions_at(log, own, bridged_s=_LONGEST_OUTAGE_S).ffill(limit=1)
        log.rows = positions[unplaced].combine_first(log.rows)
        if "poor_fix" in log.rows:
            log.rows["poor_fix"] = log.rows["poor_fix"].astype(bool) & ~unplaced


def _convert(log: Log, hints: Hints) -> None:
    if hints.to_dbm:
        levels = log.rows["rss_dbm"]
        if log.level_unit in DEVICE_UNITS and levels.min() == 0:  # on a scale from zero, that is no signal at all
            levels = levels.mask(levels == 0)
        log.rows["rss_dbm"] = hints.to_dbm[0] * levels + hints.to_dbm[1]
        log.notes.append("levels were converted as dBm = {:.4g} × value {:+.4g}".format(*hints.to_dbm))
    elif _in_device_units(log):
        low, high = log.rows["rss_dbm"].quantile([0, 1])
        raise RadiomapError(
            f"{log.name}: {log.columns['level']} runs from {low:g} to {high:g}, which is the device's own units, not "
            "dBm. State the conversion with --to-dbm SCALE,OFFSET: -1,0 for dBm without their sign, 1,0 for "
            "uncalibrated dB, or --to-dbm sik for a SiK radio"
        )


def _in_device_units(log: Log) -> bool:
    """By their unit; or an indicator or a count from zero up, which no receiver reports in dBm."""
    if log.level_unit is None or log.level_unit in MILLIWATTS:
        return False
    levels = log.rows["rss_dbm"][log.rows["rss_dbm"].between(-LEVEL_LIMIT_DB, 1e6) & (log.rows["rss_dbm"] != 0)]
    if log.level_unit in DEVICE_UNITS or levels.median() > LEVEL_LIMIT_DB:
        return True
    if log.level_unit == "dbm":
        return bool(levels.median() > _STRONGEST_DBM)
    counted = log.level_unit == "" and (levels % 1 == 0).all()
    return bool(levels.median() > 0 and (counted or log.level_unit == "indicator"))
