"""The journal: one SQLite file with the site, every raw reading and the current factors."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from radiomap_ros.arrays import Bools, Floats
from radiomap_ros.belief.airframe import Airframe
from radiomap_ros.belief.factors import Factors
from radiomap_ros.errors import RadiomapError
from radiomap_ros.readings import ALTITUDE_TOLERANCE_M, Readings
from radiomap_ros.settings.correction import CorrectionSettings
from radiomap_ros.site.heights import Above, Heights
from radiomap_ros.site.site import Site
from radiomap_ros.store import schema
from radiomap_ros.store.parsing import parsing
from radiomap_ros.store.salvage import is_intact, salvaged
from radiomap_ros.store.stored_map import VolumeEstimate

DAMAGED = "the journal is damaged, and only what it still holds was read"
_NAMES = list(Readings.of().columns())
_PAGE_ROWS = 50_000
_ESTIMATE = "\x1festimate"  # its name among the factors


class NoRoom(RadiomapError):
    """The disk is full, or fails. Another try may succeed."""


class Journal:
    """Each write is one transaction, on the disk before the call returns. Readers and the writer never wait."""

    def __init__(self, path: Path | None, site: Site | None = None, thorough: bool = True) -> None:
        """With a site, create the journal or resume that site's. Without one, open it to read. No path: in memory.

        A damaged file gives what it still holds. Unless `thorough`, only a cut one is noticed.
        """
        self.path = path
        self.damaged = False
        self._writes = site is not None
        if site is None and not (path and path.is_file()):
            raise RadiomapError(f"there is no journal at {path}")
        with self._explained():
            self._db = self._connected()
            if path and not is_intact(self._db, thorough):
                self._db.close()
                self._db = salvaged(path)
                self.damaged = True
            if site and not self._db.execute("SELECT 1 FROM sqlite_master").fetchone():
                self._write_ahead()
                with self._transaction():
                    schema.create(self._db, site)
            self.version = schema.version_of(self._db, path)
            self.site = self._stored_site()
            if site:
                self._take_over(site)

    def append(self, readings: Readings, mapped: Bools) -> Bools:
        """Store the readings whose identity is new, and say which those were."""
        slots = ", ".join("?" * (len(_NAMES) + 1))
        insert = f"INSERT INTO readings ({', '.join(_NAMES)}, mapped) VALUES ({slots}) ON CONFLICT DO NOTHING"
        columns = (*readings.columns().values(), mapped)
        new: list[int] = []
        with self._transaction():
            cursor = self._db.cursor()
            for first in range(0, len(readings), _PAGE_ROWS):
                page = [column[first : first + _PAGE_ROWS].tolist() for column in columns]
                new += [cursor.execute(insert, row).rowcount for row in zip(*page, strict=True)]
        return np.array(new, bool)

    def pages(self, mapped_only: bool = False, rows: range = range(2**62)) -> Iterator[Readings]:
        """The readings in the order taken, a bounded number at a time. `rows` count from zero, mapped or not."""
        names = [name for name in _NAMES if schema.has_column(self.version, name)]
        with self._explained():
            query = (
                f"SELECT {', '.join(names)} FROM readings WHERE mapped >= ? AND rowid BETWEEN ? AND ? ORDER BY rowid"
            )
            cursor = self._db.execute(query, [mapped_only, rows.start + 1, rows.stop])
            while page := cursor.fetchmany(_PAGE_ROWS):
                yield self._readings_of(names, page)

    def readings(self, mapped_only: bool = False) -> Readings:
        return Readings.joined(self.pages(mapped_only))

    @property
    def rows(self) -> int:
        """Of readings, so far."""
        with self._explained():
            return self._db.execute("SELECT MAX(rowid) FROM readings").fetchone()[0] or 0

    def identities(self, first: int) -> list[tuple[int, str, int, str]]:
        """The row, source, boot and vehicle of each reading from that row on."""
        with self._explained():
            query = "SELECT rowid - 1, source, boot, vehicle FROM readings WHERE rowid > ? ORDER BY rowid"
            return self._db.execute(query, [first]).fetchall()

    def at_rows(self, rows: Sequence[int]) -> Readings:
        """A few hundred at most."""
        query = f"SELECT {', '.join(_NAMES)} FROM readings WHERE rowid IN ({', '.join('?' * len(rows))}) ORDER BY rowid"
        with self._explained():
            found = self._db.execute(query, [row + 1 for row in rows]).fetchall()
        return self._readings_of(_NAMES, found)

    def places_m(self, mapped: bool = True) -> Floats:
        """`[n, 3]`: where the mapped readings were taken, or else the others. It is much quicker than `readings`."""
        with self._explained():
            found = self._db.execute("SELECT DISTINCT x, y, z FROM readings WHERE mapped = ?", [mapped]).fetchall()
        return np.array(found, float).reshape(-1, 3)

    def counts(self) -> dict[str, int]:
        with self._explained():
            stored, mapped = self._db.execute("SELECT COUNT(*), TOTAL(mapped) FROM readings").fetchone()
        return {"mapped": int(mapped), "stored but not mapped": stored - int(mapped)}

    def missed(self, vehicle: str | None = None) -> int:
        """Readings that a source numbered but that never arrived; of one vehicle, or of all."""
        gaps = (
            "SELECT MAX(sequence) - MIN(sequence) + 1 - COUNT(*) AS n FROM readings "
            "WHERE :name IS NULL OR vehicle = :name GROUP BY source, boot"
        )
        with self._explained():
            return int(self._db.execute(f"SELECT TOTAL(n) FROM ({gaps})", {"name": vehicle}).fetchone()[0])

    def factors(self) -> dict[str, Factors]:
        """A damaged record is left out, since the readings can rebuild it."""
        sound = {}
        with self._explained():
            for name, npz in self._db.execute("SELECT transmitter, npz FROM factors"):
                with suppress(RadiomapError), self._parsing():
                    sound[name] = Factors.from_bytes(npz)
        return {name: factors for name, factors in sound.items() if factors.mean.shape == self.site.grid.shape}

    def set_factors(self, factors: Mapping[str, Factors], descriptions: Mapping[str, str]) -> None:
        """`descriptions` say which prior made them."""
        with self._transaction():
            self._refresh({name: value.to_bytes() for name, value in factors.items()}, descriptions)

    def estimate(self) -> VolumeEstimate | None:
        """Of a site in three dimensions. None if it is missing or damaged."""
        with self._explained():
            row = self._db.execute("SELECT npz FROM factors WHERE transmitter = ?", [_ESTIMATE]).fetchone()
        with suppress(RadiomapError), self._parsing():
            return VolumeEstimate.from_bytes(row[0], self.site.shape)
        return None

    def set_estimate(
        self,
        estimate: VolumeEstimate,
        descriptions: Mapping[str, str],
        airframes: Mapping[str, Airframe],
        readings: int,
    ) -> None:
        """It was made from so many readings."""
        with self._transaction():
            self._refresh({_ESTIMATE: estimate.to_bytes()}, descriptions)
            self.set_airframes(airframes)
            self.set_note("estimated", readings)

    @property
    def airframes(self) -> dict[str, Airframe]:
        """By transmitter, where the readings showed a pattern."""
        with self._parsing():
            return {name: Airframe.from_tree(tree) for name, tree in self.note("airframes", {}).items()}

    def set_airframes(self, airframes: Mapping[str, Airframe]) -> None:
        self.set_note("airframes", {name: airframe.to_tree() for name, airframe in airframes.items()})

    @property
    def refreshes(self) -> int:
        """How often the factors have been replaced."""
        return self.note("refreshes", 0)

    @property
    def homes_m(self) -> dict[str, list[float]]:
        """Where each vehicle last took off."""
        return self.note("vehicles") or schema.first_homes(self.note("site"))

    @property
    def home_m(self) -> tuple[float, float]:
        """The first vehicle's; the datum if none is known."""
        with self._parsing():
            east_m, north_m = map(float, next(iter(self.homes_m.values()), (0.0, 0.0)))
        return east_m, north_m

    @property
    def heights(self) -> Heights:
        """Those that the map speaks for. Mapped logs note them; a flight keeps to its levels."""
        with self._parsing():
            if noted := self.note("heights"):
                low_m, high_m, above = noted
                return Heights(float(low_m), float(high_m), Above(above))
            return Heights() if self.site.altitude_m is None else self._flown_heights()

    @property
    def masts_m(self) -> dict[str, Sequence[float]]:
        """Those of the site, of the settings and of the logs."""
        with self._parsing():
            given = CorrectionSettings(**self.note("correction", {})).masts_m
            return {**self.site.scenery.masts_m, **given, **self.note("tx_position_m", {})}

    @property
    def offsets_db(self) -> dict[str, float]:
        """How much higher each device reads than the first. Readings are stored as they were taken."""
        return self.note("offsets_db", {})

    def note(self, name: str, default: Any = None) -> Any:
        """A small JSON value kept with the survey."""
        with self._explained():
            row = self._db.execute("SELECT json FROM notes WHERE name = ?", [name]).fetchone()
        with self._parsing():
            return json.loads(row[0]) if row else default

    def set_note(self, name: str, value: Any) -> None:
        """An unchanged note is not written."""
        if json.dumps(self.note(name)) != (text := json.dumps(value)):
            with self._explained():
                self._db.execute("REPLACE INTO notes VALUES (?, ?)", [name, text])

    def events(self, name: str) -> list[Any]:
        """The small JSON values recorded under a name, in order."""
        with self._explained():
            rows = self._db.execute("SELECT json FROM events WHERE name = ? ORDER BY rowid", [name]).fetchall()
        with self._parsing():
            return [json.loads(text) for (text,) in rows]

    def record(self, events: Iterable[tuple[str, Any]], notes: Mapping[str, Any]) -> None:
        """Add named events and replace notes, all or none. The main file then catches up with the write-ahead log."""
        with self._transaction():
            self._db.executemany("INSERT INTO events VALUES (?, ?)", ((n, json.dumps(value)) for n, value in events))
            for name, value in notes.items():
                self.set_note(name, value)
        with self._explained():
            self._db.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def close(self) -> None:
        """The writer leaves one plain file, which opens on a read-only disk too. A reader still at it prevents that."""
        if self._writes:
            self._writes = False
            with suppress(sqlite3.Error):
                self._db.execute("PRAGMA busy_timeout = 0")
                self._db.execute("PRAGMA journal_mode = DELETE")
        self._db.close()

    def _refresh(self, records: Mapping[str, bytes], descriptions: Mapping[str, str]) -> None:
        self._db.executemany("REPLACE INTO factors VALUES (?, ?)", records.items())
        self.set_note("priors", self.note("priors", {}) | dict(descriptions))
        self.set_note("refreshes", self.refreshes + 1)

    def _connected(self) -> sqlite3.Connection:
        return sqlite3.connect(self.path or ":memory:", isolation_level=None, check_same_thread=False)

    def _stored_site(self) -> Site:
        text = self.note("site")
        if text is None:
            raise RadiomapError(f"the journal {self.path} is damaged, and has lost its site")
        with self._parsing():
            return Site.from_json(schema.current_site(text))

    def _flown_heights(self) -> Heights:
        tolerance_m = self.note("model", {}).get("altitude_tolerance_m", ALTITUDE_TOLERANCE_M)
        flown = self.note("tx_position_m") is None
        above = Above.GROUND if self.site.scenery.terrain else Above.TAKE_OFF if flown else Above.UNKNOWN
        return Heights(self.site.levels_m[0] - tolerance_m, self.site.levels_m[-1] + tolerance_m, above)

    def _readings_of(self, names: Sequence[str], rows: Sequence[tuple]) -> Readings:
        with self._parsing():
            return Readings.of(**dict(zip(names, zip(*rows, strict=True), strict=True)))

    def _take_over(self, site: Site) -> None:
        """Become the journal's writer. Another site's is left untouched, and a damaged one is kept aside."""
        if not site.same_as(self.site):
            raise RadiomapError(f"{self.path} is the journal of another site: choose a new run folder")
        if self.damaged and self.path:
            repair = self._db
            self._db = self._set_aside(self.path)
            repair.backup(self._db)
        self._write_ahead()
        if self.version < schema.VERSION:
            with self._transaction():
                self.set_note("vehicles", self.homes_m)
                self.set_note("site", site.to_json())
                schema.migrate(self._db, self.version)
            self.version = schema.VERSION

    def _set_aside(self, path: Path) -> sqlite3.Connection:
        copies = len(list(path.parent.glob(f"{path.name}.damaged*")))
        path.rename(path.with_name(f"{path.name}.damaged{copies or ''}"))
        return self._connected()

    def _write_ahead(self) -> None:
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = FULL")

    def _parsing(self) -> AbstractContextManager[None]:
        """SQLite has no checksums, so a value can be damaged in a file that passes its checks."""
        return parsing(f"the journal {self.path} holds a damaged value")

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._explained(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            cause = getattr(error, "sqlite_errorcode", 0) & 0xFF
            kind = NoRoom if cause in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR) else RadiomapError
            raise kind(f"the journal {self.path} cannot be used: {error}") from error
