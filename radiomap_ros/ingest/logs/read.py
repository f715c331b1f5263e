"""Any log, as rows that each have a position and a possible level."""

from contextlib import closing
from pathlib import Path

import pandas as pd

from radiomap_ros.errors import RadiomapError
from radiomap_ros.ingest.logs.checks import fixes_of, impossible, position_faults
from radiomap_ros.ingest.logs.frames import Frame
from radiomap_ros.ingest.logs.join import positions_at
from radiomap_ros.ingest.logs.log import Hints, Log
from radiomap_ros.ingest.logs.table import read_table
from radiomap_ros.store.journal import DAMAGED, Journal
from radiomap_ros.store.run_folder import JOURNAL

Source = Path | Frame
_SPARSE_SHARE = 0.1  # of the readings without a position, above which that is the logger's design, not a lost fix


def read_log(source: Source, hints: Hints, fixes: pd.DataFrame | None = None, offset_s: float = 0.0) -> Log:
    """`fixes`, from `read_fixes`, take the place of the log's own positions."""
    log = _opened(source, hints)
    if "rss_dbm" not in log.rows:
        raise RadiomapError(
            f"{log.name} has no column with levels in it: name one with --column level=NAME. It has {log.contents}"
        )
    _place(log, fixes, offset_s)
    if hints.to_dbm:
        log.rows["rss_dbm"] = hints.to_dbm[0] * log.rows["rss_dbm"] + hints.to_dbm[1]
        log.notes.append("levels were converted as dBm = {:.4g} × value {:+.4g}".format(*hints.to_dbm))
    elif log.device_units:
        raise RadiomapError(
            f"{log.name}: {log.columns['level']} is in the device's own units, not dBm. "
            "State the conversion with --to-dbm SCALE,OFFSET, or --to-dbm sik for a SiK radio"
        )
    log.drop("no level", log.rows["rss_dbm"].isna())
    log.drop(
        "an impossible level", impossible(log.rows["rss_dbm"].to_numpy(float)) & (log.rows.get("censored", 0) == 0)
    )
    for reason, rows in position_faults(log.rows).items():
        log.drop(reason, rows[log.rows.index])
    if log.rows["rss_dbm"].median() > 0:
        log.notes.append("its levels are positive, so they were taken as uncalibrated dB, with larger being stronger")
    return log


def read_fixes(source: Source, hints: Hints) -> pd.DataFrame:
    """A position log."""
    log = _opened(source, hints)
    if (fixes := fixes_of(log)) is None:
        raise RadiomapError("; ".join([f"{log.name} has no rows with both a time and a position", *log.notes]))
    return fixes


def _opened(path: Source, hints: Hints) -> Log:
    if isinstance(path, Frame):
        return read_table(path, hints)
    suffix = path.suffix.lower()
    if (path / JOURNAL).is_file() or suffix == ".db":
        return _read_journal(path / JOURNAL if path.is_dir() else path)
    if path.is_dir() or suffix in (".mcap", ".db3"):
        from radiomap_ros.ingest.logs.bag import read_bag

        return read_bag(path, hints)
    if suffix == ".tlog":
        from radiomap_ros.ingest.logs.tlog import read_tlog

        return read_tlog(path, hints)
    return read_table(path, hints)


def _read_journal(path: Path) -> Log:
    with closing(Journal(path)) as journal:
        rows = pd.DataFrame(journal.readings().columns())
        log = Log(f"{path.resolve().parent.name}/{path.name}", rows, columns={"readings": "journal"})
        log.site = journal.site
        log.home_m = journal.home_m
        log.notes += [DAMAGED] * journal.damaged
        return log


def _place(log: Log, fixes: pd.DataFrame | None, offset_s: float) -> None:
    """Give every row a position: from the position log, from the log's own messages, or from its other rows."""
    if fixes is None and log.fixes is not None and (fixes := fixes_of(log)) is None:
        raise RadiomapError(f"{log.name} never has a satellite fix: give a position log with --positions")
    if fixes is not None:
        positions = positions_at(log, fixes, offset_s)
        log.rows = positions.combine_first(log.rows.drop(columns=log.axes))
        log.site = None
        log.drop("no position at that time", log.rows["rss_dbm"].notna() & positions.isna().all(axis=1))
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
