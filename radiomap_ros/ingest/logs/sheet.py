"""A text table or a workbook, as rows of text under the line that names its columns."""

import csv
import io
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from radiomap_ros.errors import RadiomapError
from radiomap_ros.ingest.decoding import decoded
from radiomap_ros.ingest.logs.log import MOST_BYTES, Hints, check_size, read_bytes
from radiomap_ros.ingest.logs.names import UNITS, Column, find_columns, is_number, words_of
from radiomap_ros.store.archives import check_packing, unpacked_bytes
from radiomap_ros.store.parsing import parsing
from radiomap_ros.text import quoted

_MOST_TITLE_LINES = 200
_MOST_COLUMNS = 2000
_LONGEST_HEADER = 50_000
_MOST_VALUES = 50_000_000  # in the columns that are kept
Rows = Iterator[tuple[int, list[str]]]  # each with its line number


@dataclass(frozen=True)
class Sheet:
    name: str
    header: list[str]
    columns: dict[str, list[Column]]
    text: pd.DataFrame  # indexed by line number; its columns are places in the header
    overlong: list[int]  # lines left out because they have more values than the header has names
    separator: str


def read_sheet(path: Path, hints: Hints, every_column: bool = False) -> Sheet:
    """Keeps only the columns that have a role, unless `every_column`."""
    data = read_bytes(path)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise RadiomapError(f"{path.name} is an old or password-protected Excel file: save it as .xlsx or .csv")
    if data.startswith(b"PK\3\4"):
        separator = ""
        rows = _workbook(path.name, data, hints)
    else:
        separator, rows = _text(path.name, data, hints)
    _, header = next(rows)
    while not header[-1].strip():
        header.pop()
    second = list(islice(rows, 1))
    if second and _is_units(second[0][1]):
        units = chain(second.pop()[1], [""] * len(header))
        header = [f"{name} ({unit})" if unit.strip() else name for name, unit in zip(header, units, strict=False)]
    columns = find_columns(header, hints.columns)
    width = len(header)
    places = list(range(width)) if every_column else sorted({0, *(c.place for role in columns.values() for c in role)})
    lines = []
    overlong = []
    kept = list[str]()
    for line, row in chain(second, rows):
        check_size(path.name, line)
        if len(kept) > _MOST_VALUES:
            raise RadiomapError(f"{path.name} is over the limit of {_MOST_VALUES:,} values: remove rows or columns")
        if len(row) > width and "".join(row[width:]).strip() and separator:
            overlong.append(line)
        elif "".join(row).strip():
            row += [""] * (width - len(row))
            lines.append(line)
            kept.extend(map(row.__getitem__, places))
    if len(overlong) > len(lines):
        raise RadiomapError(
            f"{path.name}: line {overlong[0]} has more values than the header's {width} names, as do most lines. "
            f"Name every column, and quote any value that holds {separator!r}, such as a decimal comma"
        )
    text = pd.DataFrame({place: kept[k :: len(places)] for k, place in enumerate(places)}, lines, dtype=object)
    return Sheet(path.name, header, columns, text, overlong, separator)


def _text(name: str, data: bytes, hints: Hints) -> tuple[str, Rows]:
    """The separator is the one under which some line names the most roles."""
    if not data.strip(b"\xef\xbb\xbf\xff\xfe"):
        raise _no_header(name, "")
    text = decoded(data).replace("\0", "")
    check_size(name, text.count("\n"))
    stream = io.StringIO(text, newline=None)
    top = list(islice(stream, _MOST_TITLE_LINES))
    for separators in ("\t;,|", " "):
        splits = {s: [next(_reader([line[:_LONGEST_HEADER]], s)) for line in top] for s in separators}
        found = {separator: _find_header(rows, hints) for separator, rows in splits.items()}
        separator = max(found, key=lambda s: found[s][0])
        roles, first = found[separator]
        if roles >= 2:
            top[first] = top[first].lstrip("#% ")  # NumPy and MATLAB write the header as a comment
            return separator, _records(name, chain(top[first:], stream), separator, first)
    for separator in "\t;,| ":
        if header := _numbered_header([next(_reader([line[:_LONGEST_HEADER]], separator)) for line in top], hints):
            return separator, chain([(0, header)], _records(name, chain(top, stream), separator, 0))
    raise _no_header(name, next((line.strip() for line in top if line.strip()), ""))


def _reader(lines: Iterable[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _records(name: str, lines: Iterable[str], separator: str, skipped: int) -> Rows:
    reader = _reader(lines, separator)
    line = 0
    width = 0
    try:
        for row in reader:
            width = width or len(row)
            # A quoted value may span lines, but not swallow rows.
            if reader.line_num > line + 1 and any("\n" in cell and cell.count(separator) >= width - 1 for cell in row):
                raise csv.Error("a quotation mark is not closed")
            yield skipped + line + 1, row
            line = reader.line_num
    except csv.Error as error:
        raise RadiomapError(f"{name}, line {skipped + line + 1}: {error}") from None


def _workbook(name: str, data: bytes, hints: Hints) -> Rows:
    from openpyxl import load_workbook

    with parsing(f"{name} is not a readable .xlsx workbook"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        if unpacked_bytes(archive) > MOST_BYTES:
            raise RadiomapError(f"{name} unpacks to more than the limit of {MOST_BYTES:,} bytes")
        check_packing(archive)
        tables = {}
        for sheet in load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()
            rows = (["" if v is None else str(v) for v in row[:_MOST_COLUMNS]] for row in sheet.values)
            top = list(islice(rows, _MOST_TITLE_LINES))
            roles, first = _find_header(top, hints)
            if roles >= 2:
                tables[sheet.title] = enumerate(chain(top[first:], rows), first + 1)
            elif header := _numbered_header(top, hints):
                tables[sheet.title] = enumerate(chain([header], top, rows))
        if not tables:
            raise _no_header(name, "a workbook")
        if len(tables) > 1 and hints.part not in tables:
            raise RadiomapError(f"{name} has tables in the sheets {list(tables)}: choose one with --part")
        yield from tables.get(hints.part) or tables.popitem()[1]


def _find_header(rows: Sequence[list[str]], hints: Hints) -> tuple[int, int]:
    """How many roles the best row names, and its index."""
    named = {role: name for role, name in hints.columns.items() if not is_number(name)}

    def may_name(row: list[str]) -> bool:
        return len(row) <= _MOST_COLUMNS and (bool(named) or any(map(str.isalpha, "".join(row))))

    roles = [len(find_columns(row, named)) if may_name(row) else 0 for row in rows] or [0]
    return max(roles), roles.index(max(roles))


def _numbered_header(rows: Sequence[list[str]], hints: Hints) -> list[str]:
    """For rows that have no names, if columns are chosen by number and most rows have that many."""
    numbers = [int(name) for name in hints.columns.values() if is_number(name)]
    widths = sorted(len(row) for row in rows if row)
    if not (numbers and widths and max(*numbers, 2) <= widths[len(widths) // 2] <= widths[-1] <= _MOST_COLUMNS):
        return []
    return [str(number) for number in range(1, widths[-1] + 1)]


def _is_units(row: list[str]) -> bool:
    """Whether a row holds units and no number."""
    words = [word for cell in row for word in words_of(cell)]
    return not UNITS.isdisjoint(words) and not any(cell.strip(" -+")[:1].isdigit() for cell in row)


def _no_header(name: str, start: str) -> RadiomapError:
    if not start:
        return RadiomapError(f"{name} is empty")
    return RadiomapError(
        f"{name} ({quoted(start)}) has no line that names its columns, such as lat,lon,rss_dbm or x,y,rss_dbm: "
        "add one, or give each one's name or number with --column ROLE=NAME"
    )
