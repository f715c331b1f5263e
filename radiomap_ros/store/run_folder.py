"""The run folder: what every survey, simulation and mapped log leaves behind."""

import csv
import json
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from radiomap_ros.arrays import Floats
from radiomap_ros.readings import Readings
from radiomap_ros.spreadsheet import protected
from radiomap_ros.store.archives import opened_arrays
from radiomap_ros.store.journal import Journal
from radiomap_ros.store.parsing import parsing
from radiomap_ros.store.staging import replacing
from radiomap_ros.store.stored_map import StoredMap

FORMAT_VERSION = 3
JOURNAL = "survey.db"
PICTURE = "map.png"
_MAP = "map.npz"
_TRACK = "track.csv"
_SUMMARY = "summary.json"


class Track(NamedTuple):
    points_m: Floats  # [n, 2], or [n, 3] in three dimensions
    time_s: Floats | None = None  # at each
    vehicle: str = ""


def joined(tracks_m: Sequence[Floats]) -> Floats:
    """Several vehicles' points as one array, with a row of NaN between two vehicles."""
    gap = np.full((1, tracks_m[0].shape[1]), np.nan)
    return np.vstack([part for track_m in tracks_m for part in (gap, track_m)][1:])


def write_run(
    folder: Path, journal: Journal, stored: StoredMap, tracks: Sequence[Track], summary: Mapping[str, Any]
) -> None:
    """Everything but the journal and the picture. A reader never meets half a file."""
    with replacing(folder / _MAP) as path:
        _write_map(path, journal, stored)
    with replacing(folder / "readings.csv") as path:
        _write_readings(path, journal)
    with replacing(folder / _TRACK) as path:
        _write_tracks(path, tracks)
    with replacing(folder / _SUMMARY) as path:
        path.write_text(json.dumps({"format_version": FORMAT_VERSION, "plans": [], **summary}, indent=1))


def read_map(folder: Path, journal: Journal) -> StoredMap | None:
    """None if there is none, or if the survey has gone on since it was written."""
    path = folder / _MAP
    if not path.exists():
        return None
    refreshes = journal.refreshes
    with (
        parsing(f"{path} cannot be read; remove it, and the journal is used"),
        path.open("rb") as file,
        opened_arrays(file) as arrays,
    ):
        if not 1 <= arrays["format_version"] <= FORMAT_VERSION:
            raise ValueError(f"its format is not 1 to {FORMAT_VERSION}")
        if arrays["refreshes"] < refreshes:
            return None
        return StoredMap.from_arrays(arrays, journal.site.shape)


def read_summary(folder: Path) -> dict[str, Any]:
    path = folder / _SUMMARY
    if not path.exists():
        return {}
    with parsing(f"{path} cannot be read"):
        summary = json.loads(path.read_bytes())
    return summary if isinstance(summary, dict) else {}


def read_track(folder: Path) -> Floats | None:
    """As `joined` gives it. None for an interrupted survey, which has no track file."""
    path = folder / _TRACK
    if not path.exists():
        return None
    with parsing(f"{path} cannot be read"):
        lines = list(csv.reader(path.read_text("utf-8").splitlines()))
        if len(lines) < 2:
            return None
        header, *rows = lines
        axes = 3 if "z" in header else 2
        by_vehicle = groupby(filter(None, rows), key=lambda row: row[4:])
        return joined([np.array([row[:axes] for row in own], float) for _, own in by_vehicle])


def _write_map(path: Path, journal: Journal, stored: StoredMap) -> None:
    site = journal.site
    np.savez_compressed(
        path,
        format_version=FORMAT_VERSION,
        refreshes=journal.refreshes,
        cell_m=site.grid.cell_m,
        origin_m=site.grid.origin_m,
        levels_m=np.array(site.levels_m, float),
        **stored.to_arrays(),
    )


def _write_tracks(path: Path, tracks: Sequence[Track]) -> None:
    timed = tracks[0].time_s is not None
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*"xyz"[: tracks[0].points_m.shape[1]], *("time_s", "vehicle") * timed])
        for points_m, time_s, vehicle in tracks:
            whose = [] if time_s is None else [time_s.round(4).tolist(), [protected(vehicle)] * len(time_s)]
            writer.writerows(zip(*points_m.T.tolist(), *whose, strict=True))


def _write_readings(path: Path, journal: Journal) -> None:
    datum = journal.site.datum
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*Readings.of().columns(), *(("lat", "lon") if datum else ())])
        for page in journal.pages():
            degrees = datum.to_degrees(page.xy_m).round(9).T if datum else ()
            writer.writerows(zip(*map(_cells, (*page.columns().values(), *degrees)), strict=True))


def _cells(column: np.ndarray) -> list[Any]:
    if column.dtype == object:
        return list(map({text: protected(text) for text in set(column)}.get, column))
    return np.where(np.isnan(column), None, column).tolist()  # type: ignore[call-overload]
