"""What a damaged journal still holds, as after a cut copy or a failing memory card."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from radiomap_ros.store import schema

_LARGEST_PAGE = 65_536
_LONGEST_GAP = 50_000  # rows in a row that cannot be read, after which a table is taken to have ended
_TABLES = ("notes", "events", "factors", "readings")


def is_intact(db: sqlite3.Connection, thorough: bool) -> bool:
    """A thorough check reads the whole file."""
    try:
        db.execute("SELECT 1 FROM sqlite_master").fetchone()
        return not thorough or db.execute("PRAGMA quick_check(1)").fetchone() == ("ok",)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_CORRUPT:
            raise
        return False
    except UnicodeDecodeError:  # SQLite's complaint quotes the damaged schema
        return False


def salvaged(path: Path) -> sqlite3.Connection:
    """A journal in memory, with every row that can be read. The file is not changed."""
    kept = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(shutil.copyfile(path, Path(scratch) / path.name))
        os.truncate(copy, -(-copy.stat().st_size // _LARGEST_PAGE) * _LARGEST_PAGE)
        with closing(sqlite3.connect(copy)) as damaged:
            damaged.execute("PRAGMA locking_mode = EXCLUSIVE")  # or else each row tried takes a lock
            damaged.execute("PRAGMA writable_schema = ON")  # or else a short file is refused whole
            schema.create_tables(kept, schema.version_of(damaged, path))
            for table in _TABLES:
                for row in _rows(damaged, table):
                    with suppress(sqlite3.IntegrityError):  # a row that was cut in the middle
                        kept.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
    return kept


def _rows(db: sqlite3.Connection, table: str) -> Iterator[tuple]:
    """In order while that works, and past a damaged page one by one."""
    last = 0
    while True:
        try:
            for rowid, *row in db.execute(f"SELECT rowid, * FROM {table} WHERE rowid > ? ORDER BY rowid", [last]):
                last = rowid
                yield tuple(row)
            return
        except sqlite3.DatabaseError:
            if (found := _next_readable(db, table, last)) is None:
                return
        last, *row = found
        yield tuple(row)


def _next_readable(db: sqlite3.Connection, table: str, last: int) -> tuple | None:
    for rowid in range(last + 1, last + _LONGEST_GAP + 2):
        with suppress(sqlite3.DatabaseError):
            if row := db.execute(f"SELECT rowid, * FROM {table} WHERE rowid = ?", [rowid]).fetchone():
                return row
    return None
