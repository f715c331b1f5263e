"""The journal's tables in each format, and the steps between them.

The third has the tables of the second. Its site may be in three dimensions, and its notes may hold airframes.
"""

import json
import sqlite3
from pathlib import Path

from radiomap_ros.errors import RadiomapError
from radiomap_ros.site.site import Site, levels_of

VERSION = 3
_TABLES = (
    "CREATE TABLE notes (name TEXT PRIMARY KEY, json TEXT NOT NULL)",
    "CREATE TABLE events (name TEXT NOT NULL, json TEXT NOT NULL)",
    "CREATE TABLE factors (transmitter TEXT PRIMARY KEY, npz BLOB NOT NULL)",
    """CREATE TABLE readings (
        x REAL NOT NULL, y REAL NOT NULL, rss_dbm REAL NOT NULL, z REAL, time_s REAL, transmitter TEXT NOT NULL,
        los INTEGER NOT NULL, censored INTEGER NOT NULL, vehicle TEXT NOT NULL,
        source TEXT NOT NULL, boot INTEGER NOT NULL, sequence INTEGER NOT NULL, mapped INTEGER NOT NULL,
        UNIQUE (source, boot, sequence)
    )""",
)
_SINCE_VERSION_2 = {  # further columns of the readings
    "visit": "INTEGER NOT NULL DEFAULT 0",
    "flight": "INTEGER NOT NULL DEFAULT 0",
    "device": "TEXT NOT NULL DEFAULT ''",
    "heading_deg": "REAL",
    "rsrq_db": "REAL",
    "sinr_db": "REAL",
}


def create(db: sqlite3.Connection, site: Site) -> None:
    create_tables(db, VERSION)
    db.execute("INSERT INTO notes VALUES ('site', ?)", [json.dumps(site.to_json())])


def create_tables(db: sqlite3.Connection, version: int) -> None:
    for statement in (*_TABLES, "PRAGMA user_version = 1"):
        db.execute(statement)
    if version > 1:
        migrate(db, 1)


def migrate(db: sqlite3.Connection, version: int) -> None:
    """From an earlier format's tables. No row is rewritten."""
    if version == 1:
        for name, kind in _SINCE_VERSION_2.items():
            db.execute(f"ALTER TABLE readings ADD COLUMN {name} {kind}")
    db.execute(f"PRAGMA user_version = {VERSION}")


def version_of(db: sqlite3.Connection, path: Path | None) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if not 1 <= version <= VERSION:
        raise RadiomapError(f"{path} is not a journal of format 1 to {VERSION} (it says {version})")
    return version


def has_column(version: int, name: str) -> bool:
    return version > 1 or name not in _SINCE_VERSION_2


def current_site(text: str) -> str:
    """The first format's site had one altitude."""
    fields = json.loads(text)
    return json.dumps(fields | {"levels_m": levels_of(fields["altitude_m"])}) if "altitude_m" in fields else text


def first_homes(site_text: str) -> dict[str, list[float]]:
    """The first format kept one take-off point, in the site."""
    fields = json.loads(site_text)
    return {"": fields["home_m"]} if "home_m" in fields else {}
