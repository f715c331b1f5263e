"""The journal's record of a flight: enough to resume it, and to write its run folder."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from radiomap_ros.arrays import Floats
from radiomap_ros.io.journal import Journal
from radiomap_ros.io.run import Correction, write_run
from radiomap_ros.survey.mapper import Mapper


class Entry(NamedTuple):
    mode: str
    reason: str
    at_m: list[float]
    flown_m: float
    corner_m: float = -1.0  # the distance flown at the last corner recorded
    ticket: int = 0  # of the last plan recorded
    memory: str = ""  # the follower's own


def last_entry(journal: Journal) -> Entry:
    fields = journal.note("flight")
    entry = Entry(**fields) if fields else Entry("waiting", "", list(journal.site.home_m), 0.0)
    return entry._replace(memory=journal.note("follower", ""))


def log_flight(
    journal: Journal, entry: Entry, corners: Iterable[tuple[float, list[float]]], plan: Mapping[str, Any] | None
) -> Entry:
    """Record the entry, with those `corners` (distance flown, point) and the plan that the journal lacks."""
    last = last_entry(journal)
    new = [(flown_m, point_m) for flown_m, point_m in corners if flown_m > last.corner_m and entry.flown_m]
    events: list[tuple[str, Any]] = [("corner", point_m) for _, point_m in new]
    if plan and entry.ticket != last.ticket:
        events.append(("plan", plan))
    entry = entry._replace(corner_m=new[-1][0] if new else last.corner_m)
    if entry != last:
        fields = entry._asdict()
        journal.record(events, {"follower": fields.pop("memory"), "flight": fields})
    return entry


def write_flight(
    folder: Path,
    mapper: Mapper,
    summary: Mapping[str, Any],
    truth_dbm: Floats | None = None,
    correction: Correction | None = None,
) -> None:
    journal = mapper.journal
    entry, corners = last_entry(journal), journal.events("corner")
    track_m = np.array(corners + [entry.at_m] * (corners[-1:] != [entry.at_m]))
    facts = {
        "stopped": entry.reason if entry.mode == "finished" else "interrupted",
        "readings": {**journal.counts(), "missed": journal.missed()},
        "flown_m": entry.flown_m,
        "plans": journal.events("plan"),
    }
    write_run(folder, journal, mapper.belief, track_m, {**summary, **facts}, truth_dbm, correction)
