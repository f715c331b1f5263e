"""Which rows say that nothing could be heard, and which levels are a receiver stuck on one value."""

import numpy as np
import pandas as pd

from radiomap_ros.arrays import Bools, Floats
from radiomap_ros.ingest.logs.checks import WEAKEST_DBM, impossible
from radiomap_ros.ingest.logs.log import Log, Outage, axes_of
from radiomap_ros.readings import NO_SERVICE_DBM, numbered

_LOST_LINK_DBM = -100.0  # about where a telemetry or Wi-Fi link gives up
_NO_SERVICE_MARKER = -200  # G-NetTrack's
_SHORTEST_RUN = 3
_WEAK_DB = 8.0  # over the log's weakest levels
_STRONGEST_FADE_DBM = -82.0  # no link fails for want of signal above this
_LOW_MARKERS = (-128, -127)
_ISOLATED_DB = 15.0
_FEWEST_VALUES = 8
_USUAL_DBM = (-157.0, -45.0)
_FEWEST_STRONG = 8  # repeats of an isolated level, for it to be stuck although it is a usual one
_SHORTEST_FROZEN = 15
_FROZEN_RATIO = 8  # to the usual length of a run of equal levels
_JUMP_DB = 8.0
_UNKNOWN = {"transmitter": "", "rsrq_db": np.nan, "sinr_db": np.nan}


def settle_levels(log: Log) -> None:
    """Rows without service become censored readings of every transmitter. Other rows without a level are dropped."""
    given = log.rows.get("censored", 0) != 0
    outages = log.rows.get("outage", pd.Series(0, log.rows.index)).fillna(0).to_numpy(int, copy=True)
    levels = log.rows["rss_dbm"].to_numpy(float)
    heard = ~np.asarray(given) & (outages <= Outage.NONE) & ~impossible(levels)
    stuck = np.zeros(len(levels), bool)
    stuck[heard] = _stuck(log.rows[heard])
    unsaid = _unsaid_outages(log.rows, heard & ~stuck, ~np.asarray(given) & ~stuck & (outages != Outage.NEVER), outages)
    outages = np.maximum(outages, unsaid)
    lost = outages != Outage.NONE
    if lost.any():
        _censor(log, outages, levels[heard & ~stuck & ~lost])
    faults = {"no level": np.isnan(levels), "a stuck level": stuck, "an impossible level": ~heard & ~np.asarray(given)}
    reasons = pd.Series(np.select(list(faults.values()), list(faults), ""), log.rows.index).mask(lost, "")
    for reason in faults:
        log.drop(reason, reasons[log.rows.index] == reason)


def _censor(log: Log, outages: np.ndarray, heard_dbm: Floats) -> None:
    """Below the weakest level heard, and below where such a link usually fails."""
    lost = outages != Outage.NONE
    weakest_dbm = heard_dbm.min(initial=np.inf)
    usual_dbm = np.where(outages == Outage.NO_SERVICE, NO_SERVICE_DBM, _LOST_LINK_DBM)
    calibrated = not len(heard_dbm) or np.median(heard_dbm) < 0
    floor_dbm = np.minimum(weakest_dbm, usual_dbm if calibrated else np.full(len(lost), np.inf))
    rows = log.rows
    log.rows = rows.assign(
        rss_dbm=rows["rss_dbm"].mask(lost, floor_dbm),
        censored=(rows.get("censored", 0) != 0) | lost,
        **{name: rows[name].mask(lost, value) for name, value in _UNKNOWN.items() if name in rows},
    )
    log.notes.append(
        f"{lost.sum():,} rows with no service or a lost link count as below {floor_dbm[lost].max():.0f} dBm"
    )


def _unsaid_outages(rows: pd.DataFrame, heard: Bools, eligible: Bools, said: np.ndarray) -> np.ndarray:
    """A long run of markers or blanks: that names no cell, or that the signal faded into or came back out of."""
    levels = rows["rss_dbm"].to_numpy(float)
    named = (rows["transmitter"] != "").to_numpy() if "transmitter" in rows else np.zeros(len(rows), bool)
    calibrated = heard.any() and np.median(levels[heard]) < -30
    heard = heard & ~(calibrated & (levels == 0))
    quiet = eligible & ~heard
    if "time_s" in rows:  # a neighbour without a level is no outage
        quiet &= ~(rows["time_s"].isin(rows["time_s"][heard].dropna()).to_numpy() & named)
    outages = np.where(quiet & ~named & (levels == _NO_SERVICE_MARKER), Outage.NO_SERVICE, Outage.NONE)
    if not (quiet.any() and heard.any()):
        return outages
    known = pd.Series(np.where(heard, levels, np.nan))
    before_dbm = known.ffill().to_numpy()
    long = _in_long_runs(quiet) & np.isfinite(before_dbm)  # a radio may take a while to start
    weak_dbm = min(np.quantile(levels[heard], 0.02) + _WEAK_DB, _STRONGEST_FADE_DBM if calibrated else np.inf)
    faded = np.fmin(before_dbm, known.bfill().to_numpy()) <= weak_dbm
    low = _in_long_runs(quiet & ((levels <= WEAKEST_DBM) | np.isin(levels, _LOW_MARKERS)))
    cell_lost = (said == Outage.SUSPECTED) | (~named & named[heard].all() & np.isfinite(levels))
    lost = np.where(cell_lost, Outage.NO_SERVICE, Outage.LOST_LINK * (faded | (low & ~named)))
    return np.maximum(outages, long * lost)


def _in_long_runs(quiet: Bools) -> Bools:
    """Longer than the usual ones, as between a slow radio's levels."""
    runs = np.cumsum(~quiet)[quiet]
    lengths = np.bincount(runs)
    usual = np.median(lengths[lengths > 0]) if np.count_nonzero(lengths) > 20 else 0
    long = np.zeros(len(quiet), bool)
    long[quiet] = lengths[runs] >= max(_SHORTEST_RUN, 4 * usual)
    return long


def _stuck(rows: pd.DataFrame) -> Bools:
    levels = rows["rss_dbm"].to_numpy(float)
    values, places, counts = np.unique(levels, return_inverse=True, return_counts=True)
    if len(values) < _FEWEST_VALUES:
        return np.zeros(len(levels), bool)
    gaps_db = np.diff(values, prepend=-np.inf, append=np.inf)
    isolated = (np.minimum(gaps_db[:-1], gaps_db[1:]) >= _ISOLATED_DB) & (counts >= _SHORTEST_RUN)
    unusual = (values < _USUAL_DBM[0]) | (values > _USUAL_DBM[1])
    unusual |= (values > np.median(levels)) & (counts >= _FEWEST_STRONG)
    return (isolated & unusual)[places] | _frozen(rows, levels)


def _frozen(rows: pd.DataFrame, levels: Floats) -> Bools:
    """One value for far longer than usual, on the move, and then a jump. The weakest may be the receiver's floor."""
    names = numbered(rows["transmitter"], {}) if "transmitter" in rows else np.zeros(len(rows), int)
    order = np.argsort(names, kind="stable")
    ordered = levels[order]
    firsts = np.flatnonzero(np.r_[True, (np.diff(ordered) != 0) | (np.diff(names[order]) != 0)])
    lengths = np.diff(firsts, append=len(order))
    steps_db = abs(np.diff(ordered[firsts])) * (np.diff(names[order][firsts]) == 0)
    jumps = np.maximum(np.r_[0, steps_db], np.r_[steps_db, 0]) >= _JUMP_DB
    long = lengths >= max(_SHORTEST_FROZEN, _FROZEN_RATIO * np.median(lengths))
    frozen = np.zeros(len(rows), bool)
    positions = rows[axes_of(rows)].to_numpy()
    for run in np.flatnonzero(long & jumps & (ordered[firsts] > levels.min())):
        members = order[firsts[run] : firsts[run] + lengths[run]]
        frozen[members] = len(np.unique(positions[members], axis=0)) >= _SHORTEST_FROZEN
    return frozen
