"""What stands behind a map: its survey, its track and its summary, in a folder or in memory."""

from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from radiomap_ros.arrays import Floats
from radiomap_ros.store.journal import Journal
from radiomap_ros.store.run_folder import JOURNAL, read_summary, read_track
from radiomap_ros.store.stored_map import Correction

if TYPE_CHECKING:
    from radiomap_ros.survey.survey import Survey


class Run(Protocol):
    @property
    def folder(self) -> Path | None: ...

    @property
    def survey(self) -> "Survey": ...

    @property
    def summary(self) -> dict[str, Any]: ...

    @property
    def track_m(self) -> Floats: ...

    @property
    def correction(self) -> Correction: ...

    @property
    def read_m(self) -> Floats:
        """`[n, 3]`: the places of the mapped readings."""

    @property
    def superseded_m(self) -> Floats:
        """Likewise, of those that a later visit has overruled."""


@dataclass(frozen=True, eq=False)
class MemoryRun:
    survey: "Survey"
    summary: dict[str, Any]
    track_m: Floats
    folder: None = None

    @cached_property
    def correction(self) -> Correction:
        return self.survey.corrected()

    @cached_property
    def read_m(self) -> Floats:
        return self.survey.journal.places_m()

    @cached_property
    def superseded_m(self) -> Floats:
        return _superseded_m(self.survey.journal)


@dataclass(frozen=True, eq=False)
class FolderRun:
    """Each part is read when it is first wanted, so that a query reads no more than the stored map."""

    folder: Path
    stored_correction: Correction | None = None

    @cached_property
    def survey(self) -> "Survey":
        from radiomap_ros.survey.survey import Survey

        return Survey.reopen(self.folder)

    @cached_property
    def summary(self) -> dict[str, Any]:
        return read_summary(self.folder)

    @cached_property
    def track_m(self) -> Floats:
        """An interrupted survey's readings show its way."""
        track_m = read_track(self.folder)
        return self.survey.site.points_of(self.survey.journal.readings()) if track_m is None else track_m

    @cached_property
    def correction(self) -> Correction:
        """One that was not stored is made now."""
        return self.stored_correction or self.survey.corrected()

    @cached_property
    def read_m(self) -> Floats:
        with closing(Journal(self.folder / JOURNAL, thorough=False)) as journal:
            return journal.places_m()

    @cached_property
    def superseded_m(self) -> Floats:
        return _superseded_m(self.survey.journal)


def _superseded_m(journal: Journal) -> Floats:
    """Nothing else keeps a reading off the map that lies on it and at its heights."""
    xyz_m = journal.places_m(mapped=False)
    return xyz_m[journal.site.grid.contains(xyz_m[:, :2]) & journal.heights.hold(xyz_m[:, 2])]
