"""Logs of several devices and visits, made to agree before they are mapped."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from radiomap_ros.arrays import Bools
from radiomap_ros.estimation.borders import border_offsets_db
from radiomap_ros.estimation.devices import MOST_DEVICES, MOST_OFFSET_DB, calibrated, device_offsets_db
from radiomap_ros.estimation.visits import Change, changes
from radiomap_ros.ingest.recording import Recording
from radiomap_ros.readings import Readings, is_dated
from radiomap_ros.text import quoted


class Reconciled(NamedTuple):
    offsets_db: dict[str, float]  # empty for a single device
    superseded: Bools  # of the recording's readings
    transmitters: list[str]  # the recording's, less any that is heard no more
    notes: list[str]


def reconcile(recording: Recording) -> Reconciled:
    grid = recording.site.grid
    rows = np.flatnonzero(recording.usable)
    readings = recording.readings[rows]
    devices = recording.devices
    of_fleet = (readings.device == readings.vehicle).all()
    fit = border_offsets_db if of_fleet else device_offsets_db
    offsets_db = fit(grid, readings, devices, recording.transmitters) if len(devices) > 1 else {}
    found = changes(grid, calibrated(readings, offsets_db), recording.transmitters)
    superseded = np.zeros(len(recording.readings), bool)
    for change in found:
        superseded[rows[change.rows]] = True
    heard = set(readings.transmitter[~superseded[rows] & ~readings.no_service])
    transmitters = [name for name in recording.transmitters if name in heard]
    notes = [*_device_notes(devices, offsets_db), *_visit_notes(readings, found), *_network_notes(readings)]
    return Reconciled(offsets_db, superseded, transmitters, notes)


def _device_notes(devices: Sequence[str], offsets_db: dict[str, float]) -> Iterator[str]:
    for name in devices[1:MOST_DEVICES]:
        if offsets_db.get(name) == 0:
            yield f"the device {_named(name)} shows no offset from {_named(devices[0])}"
        elif name in offsets_db:
            yield (
                f"the device {_named(name)} has an offset of {offsets_db[name]:+.1f} dB from {_named(devices[0])}, "
                "which was taken off its readings"
            )
        else:
            yield (
                f"the device {_named(name)} gets no offset: it shares too little ground with the others, or differs "
                f"from them by over {MOST_OFFSET_DB:g} dB"
            )
    if len(devices) > MOST_DEVICES:
        yield f"only the first {MOST_DEVICES} of {len(devices):,} devices get an offset"


def _visit_notes(readings: Readings, found: Sequence[Change]) -> Iterator[str]:
    by_visit = defaultdict(list)
    for change in found:
        by_visit[change.visit].append(change)
    for visit, parts in sorted(by_visit.items()):
        own = readings[readings.visit == visit]
        start = f" of {datetime.fromtimestamp(np.nanmin(own.time_s), UTC):%F %R}" if is_dated(own.time_s) else ""
        yield (
            f"the site has changed since the visit{start} in {quoted(own.source[0])}: where "
            f"{sum(len(part.rows) for part in parts):,} of its readings were taken, a later visit differs by about "
            f"{max(parts, key=lambda part: len(part.rows)).later_db:+.0f} dB, and the later one wins"
        )


def _network_notes(readings: Readings) -> Iterator[str]:
    last = readings.visit == readings.visit.max()
    later = set(readings.transmitter[last & ~readings.no_service])
    earlier = set(readings.transmitter[~last & ~readings.no_service])
    if later and earlier and later.isdisjoint(earlier):
        yield (
            "the last visit shares no transmitter with the earlier ones, so it was taken to be of another network, and "
            "all count; if the earlier transmitters have gone, map the last visit alone"
        )


def _named(device: str) -> str:
    return quoted(device) if device else "without a name"
