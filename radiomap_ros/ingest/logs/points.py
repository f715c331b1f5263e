"""The points of a query."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from radiomap_ros.arrays import Floats
from radiomap_ros.errors import RadiomapError
from radiomap_ros.ingest.logs.frames import source_of
from radiomap_ros.ingest.logs.log import Hints
from radiomap_ros.ingest.logs.sheet import Sheet, read_sheet
from radiomap_ros.ingest.logs.table import Table
from radiomap_ros.site.datum import Datum


def read_points(path: Path, hints: Hints, datum: Datum | None) -> tuple[Sheet, Floats]:
    """The whole table, and `[row, 2]` site metres, NaN where a row has no position."""
    sheet = read_sheet(path, hints, every_column=True)
    if sheet.overlong:
        raise RadiomapError(f"{sheet.name}: line {sheet.overlong[0]} has more values than the header has names")
    return sheet, _positions_m(sheet, hints, datum)


def located(points: Any, columns: Mapping[str, str], datum: Datum | None) -> tuple[pd.DataFrame, Floats]:
    """The same of the Python API's `points`: a table, a file, or `[point, 2]` site metres."""
    hints = Hints(columns)
    if isinstance(points, list | tuple | np.ndarray) and not getattr(getattr(points, "dtype", None), "names", None):
        try:
            points = pd.DataFrame(np.atleast_2d(np.asarray(points, float)), columns=["x", "y"])
        except (TypeError, ValueError):
            raise RadiomapError("`points` must be a table, or pairs of x and y") from None
    source = source_of("points", points)
    if isinstance(source, Path):
        sheet, xy_m = read_points(source, hints, datum)
        return sheet.text.set_axis(sheet.header, axis=1).reset_index(drop=True), xy_m
    return source.table, _positions_m(*source.sheet(hints), datum) if len(source.table) else np.empty((0, 2))


def _positions_m(sheet: Sheet, hints: Hints, datum: Datum | None) -> Floats:
    if datum is None and "x" in sheet.columns:
        sheet = replace(sheet, columns={role: found for role, found in sheet.columns.items() if role != "lat"})
    table = Table(sheet, hints)
    table.read_position()
    rows = table.log.rows
    if "x" in rows:
        return rows[["x", "y"]].to_numpy()
    if "lat" not in rows:
        raise RadiomapError(f"{sheet.name} needs the columns x and y, or lat and lon. It has {table.log.contents}")
    if datum is None:
        raise RadiomapError("this run has only local metres: give x and y, or map it again with --origin LAT,LON")
    return datum.to_metres(rows["lat"].to_numpy(), rows["lon"].to_numpy())
