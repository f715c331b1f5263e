"""Tables that are already in memory, read by the same rules as those in files."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from radiomap_ros.errors import RadiomapError
from radiomap_ros.ingest.logs.log import Hints, check_size
from radiomap_ros.ingest.logs.names import find_columns
from radiomap_ros.ingest.logs.sheet import Sheet


class Frame(NamedTuple):
    name: str  # of the argument that it came in
    table: pd.DataFrame

    def sheet(self, hints: Hints) -> tuple[Sheet, Hints]:
        """Only the columns that have a role, as text. A named index counts as a column, and rows count from zero."""
        table = self.table
        named = [name for name in table.index.names if name is not None and name not in table.columns]
        table = table.reset_index(named) if named else table
        check_size(self.name, len(table))
        header = list(map(str, table.columns))
        columns = find_columns(header, hints.columns)
        places = sorted({column.place for role in columns.values() for column in role})
        text = pd.DataFrame(
            {place: _as_text(table.iloc[:, place]) for place in places}, range(len(table)), dtype=object
        )
        numeric = all(
            table.dtypes.iloc[column.place].kind in "fiu" for axis in "xyz" for column in columns.get(axis, [])
        )
        return Sheet(self.name, header, columns, text, [], ""), replace(hints, decimal=".") if numeric else hints


def source_of(name: str, given: Any) -> Path | Frame:
    """A path, a DataFrame, a dict of arrays or a structured array."""
    if isinstance(given, str | os.PathLike):
        return Path(given).expanduser()
    if not (isinstance(given, pd.DataFrame | Mapping) or getattr(getattr(given, "dtype", None), "names", None)):
        raise RadiomapError(f"`{name}` must be a DataFrame, a dict of arrays or a path, not {type(given).__name__}")
    try:
        return Frame(f"`{name}`", pd.DataFrame(given))
    except (TypeError, ValueError) as error:
        raise RadiomapError(f"`{name}` must have columns of one length: {error}") from None


def _as_text(column: pd.Series) -> list[str]:
    return [
        "" if missing else str(value) for value, missing in zip(column.tolist(), column.isna().tolist(), strict=True)
    ]
