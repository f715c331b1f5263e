"""The map: one immutable result, which every query, export and picture reads."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from radiomap_ros.arguments import naming_arguments
from radiomap_ros.arrays import Floats, Ints
from radiomap_ros.belief.answers import Answers, answer
from radiomap_ros.belief.channel import Posterior
from radiomap_ros.belief.factors import Noise
from radiomap_ros.errors import RadiomapError, RadiomapWarning
from radiomap_ros.power import total_dbm
from radiomap_ros.site.site import Site
from radiomap_ros.store.journal import Journal
from radiomap_ros.store.run_folder import JOURNAL, StoredMap, read_map
from radiomap_ros.survey.run import FolderRun, Run
from radiomap_ros.text import find_transmitter, quoted

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

LAYERS = ("posterior", "corrected")


@dataclass(frozen=True, eq=False, repr=False)
class RadioMap:
    """Maps are `[transmitter, row, column]`, or `[row, column]` for all together. Row 0 is in the south."""

    site: Site
    transmitters: tuple[str, ...]
    mean_dbm: Floats
    std_db: Floats
    noise: tuple[Noise, ...]
    source: Run | None = None  # None for a live map, which has only its numbers
    correction: Mapping[str, str] = field(default_factory=dict)  # of the corrected layer: how much was applied

    def __post_init__(self) -> None:
        for name in ("mean_dbm", "std_db"):
            object.__setattr__(self, name, _read_only(getattr(self, name)))

    def __repr__(self) -> str:
        rows, columns = self.site.grid.shape
        return f"<RadioMap of {len(self.transmitters)} transmitters on {columns} × {rows} cells>"

    @classmethod
    def of_stored(cls, site: Site, stored: StoredMap, source: Run | None = None) -> "RadioMap":
        return cls(site, tuple(stored.transmitters), *stored.posterior, tuple(stored.noise), source)

    @classmethod
    def open(cls, folder: Path) -> "RadioMap":
        """The stored map or, where a survey has gone on since or never wrote one, the journal's."""
        with closing(Journal(folder / JOURNAL, thorough=False)) as journal:
            stored = read_map(folder, journal)
        run = FolderRun(folder, stored and stored.correction)
        return cls.of_stored(journal.site, stored or run.survey.solved(), run)

    @property
    def run(self) -> Run:
        if self.source is None:
            raise RadiomapError("this map has no run behind it")
        return self.source

    @property
    def summary(self) -> dict[str, Any]:
        """As in `summary.json`."""
        return self.run.summary

    @property
    def track_m(self) -> Floats:
        return _read_only(self.run.track_m)

    @cached_property
    def best_server(self) -> Ints:
        """The index of each cell's strongest transmitter."""
        return _read_only(self.mean_dbm.argmax(0))

    @cached_property
    def strongest(self) -> Posterior:
        """The mean and the deviation of each cell's best server."""
        best = self.best_server[None]
        return Posterior(*(_read_only(np.take_along_axis(part, best, 0)[0]) for part in (self.mean_dbm, self.std_db)))

    def coverage(self, threshold_dbm: float = -90.0) -> Floats:
        """The probability that the true level of at least one transmitter is above the threshold."""
        from scipy.special import ndtr

        return 1 - ndtr((threshold_dbm - self.mean_dbm) / self.std_db).prod(0)

    def of(self, transmitter: str) -> "RadioMap":
        """One transmitter's map, by its name or a unique part of that."""
        name = find_transmitter(transmitter, self.transmitters)
        k = self.transmitters.index(name)
        return replace(
            self, transmitters=(name,), mean_dbm=self.mean_dbm[[k]], std_db=self.std_db[[k]], noise=(self.noise[k],)
        )

    def total(self) -> "RadioMap":
        """All transmitters together (HGAT eq. 7). Each one's deviation counts by its share of the power."""
        mean_dbm = total_dbm(self.mean_dbm)[None]
        shares = 10 ** ((self.mean_dbm - mean_dbm) / 10)
        std_db = np.linalg.norm(shares * self.std_db, axis=0, keepdims=True)
        noisiest = max(self.noise, key=lambda noise: noise.reading)
        return RadioMap(self.site, ("",), mean_dbm, std_db, (noisiest,))

    def corrected(self) -> "RadioMap":
        """With HGAT's correction in the mean."""
        correction = self.run.correction
        order = [list(correction.notes).index(name) for name in self.transmitters]
        notes = {name: correction.notes[name] for name in self.transmitters}
        return replace(self, mean_dbm=correction.mean_dbm[order], correction=notes)

    def layer(self, name: str) -> "RadioMap":
        """One of `LAYERS`."""
        return self.corrected() if name == "corrected" else self

    def answers(self, xy_m: ArrayLike) -> Answers:
        """Each transmitter's level at `[point, 2]` site metres."""
        return answer(self.site, Posterior(self.mean_dbm, self.std_db), self.noise, xy_m)

    def best_answers(self, xy_m: ArrayLike) -> dict[str, np.ndarray]:
        """The columns of a query: each point's strongest transmitter, and its level."""
        answers = self.answers(xy_m)
        best = answers.mean_dbm.argmax(0)
        columns = {name: values[best, np.arange(len(best))] for name, values in answers._asdict().items()}
        if len(self.transmitters) > 1:
            names = np.array(self.transmitters, object)[best]
            columns["best_server"] = np.where(np.isfinite(columns["mean_dbm"]), names, "")
        return columns

    @naming_arguments
    def at(self, points: Any, columns: Mapping[str, str] | None = None) -> "pd.DataFrame":
        """The points' own columns, then those of a query. `points` is a table, or `[point, 2]` site metres."""
        from radiomap_ros.ingest.logs.points import located

        table, xy_m = located(points, columns or {}, self.site.datum)
        answers = self.best_answers(xy_m)
        return table.drop(columns=list(answers), errors="ignore").assign(**answers)

    def plot(self, path: str | Path | None = None) -> "Figure":
        """The strongest level, and its uncertainty with the track. Given a path, it is saved there too."""
        from radiomap_ros.export.picture import map_figure

        figure = map_figure(self)
        if path:
            figure.savefig(path, dpi=100)
        return figure

    @naming_arguments
    def export(
        self,
        out: str | Path,
        only: str | Sequence[str] = (),
        *,
        threshold_dbm: float | None = None,
        origin: Sequence[float] | None = None,
        fence: str | Path | None = None,
        home: Sequence[float] | None = None,
        altitude_m: float | None = None,
        distance_m: float | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> list[Path]:
        """As `radiomap export`. Returns the files, and warns of any kind that this run cannot give."""
        from radiomap_ros.arguments import as_datum, with_argument_names
        from radiomap_ros.export.deliverables import export, export_settings

        chosen = export_settings(settings or {}, threshold_dbm, fence, home, distance_m)
        kinds = [only] if isinstance(only, str) else only
        exported = export(self, Path(out), chosen, kinds, as_datum(origin), altitude_m)
        for omission in exported.omissions:
            warnings.warn(with_argument_names(omission), RadiomapWarning, stacklevel=3)
        return exported.files


def correction_lines(notes: Mapping[str, str]) -> list[str]:
    return [f"correction{f' of {quoted(name)}' if name else ''}: {note}" for name, note in notes.items()]


def _read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view
