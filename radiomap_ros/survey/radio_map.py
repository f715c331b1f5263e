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

from radiomap_ros.arguments import as_columns, as_datum, as_number, as_text, naming_arguments, with_argument_names
from radiomap_ros.arrays import Bools, Floats, Ints
from radiomap_ros.belief.airframe import Airframe
from radiomap_ros.belief.answers import Answers, answer
from radiomap_ros.belief.channel import Posterior
from radiomap_ros.belief.factors import Noise
from radiomap_ros.errors import RadiomapError, RadiomapWarning
from radiomap_ros.power import total_dbm
from radiomap_ros.readings import ALTITUDE_TOLERANCE_M
from radiomap_ros.settings.usage import given, settings_for
from radiomap_ros.site.heights import Heights
from radiomap_ros.site.site import Site
from radiomap_ros.store.journal import Journal
from radiomap_ros.store.run_folder import JOURNAL, read_map
from radiomap_ros.store.stored_map import Layer, Serving, StoredMap
from radiomap_ros.survey import querying
from radiomap_ros.survey.run import FolderRun, Run
from radiomap_ros.text import find_transmitter, quoted

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from radiomap_ros.analysis.verdict import Verdict

LAYERS = ("posterior", "corrected")


@dataclass(frozen=True, eq=False, repr=False)
class RadioMap:
    """Maps are `[transmitter, row, column]`, or `[row, column]` for all together. Row 0 is in the south.

    A volume has a level axis before the rows.
    """

    site: Site
    transmitters: tuple[str, ...]
    mean_dbm: Floats
    std_db: Floats
    noise: tuple[Noise, ...]
    source: Run | None = None  # None for a live map, which has only its numbers
    correction: Mapping[str, str] = field(default_factory=dict)  # of the corrected layer: how much was applied
    serving: Serving | None = None
    quality: Mapping[str, Layer] = field(default_factory=dict)  # the best server's "rsrq" and "sinr", if logged
    heights: Heights = Heights()  # noqa: RUF009
    offsets_db: Mapping[str, float] = field(default_factory=dict)  # how much higher each device reads than the map
    drawn: Bools | None = None  # an area that the user has given since the run was made
    counted: Bools | None = None  # of one level of a volume: its part of that one's `area`
    airframes: Mapping[str, Airframe] = field(default_factory=dict)  # by transmitter; they are not in the map
    take_off_m: tuple[float, float] = (0.0, 0.0)
    masts_m: Mapping[str, Sequence[float]] = field(default_factory=dict)  # those that were given

    def __post_init__(self) -> None:
        for name in ("mean_dbm", "std_db"):
            object.__setattr__(self, name, _read_only(getattr(self, name)))

    def __repr__(self) -> str:
        rows, columns = self.site.grid.shape
        levels = f" at {len(self.site.levels_m)} levels" * self.site.is_volume
        return f"<RadioMap of {len(self.transmitters)} transmitters on {columns} × {rows} cells{levels}>"

    @classmethod
    def of_stored(cls, site: Site, stored: StoredMap, source: Run | None = None) -> "RadioMap":
        return cls(
            site=site,
            transmitters=tuple(stored.transmitters),
            mean_dbm=stored.posterior.mean_dbm,
            std_db=stored.posterior.std_db,
            noise=tuple(stored.noise),
            source=source,
            serving=stored.serving,
            quality=stored.quality,
        )

    @classmethod
    def open(cls, folder: Path) -> "RadioMap":
        """The stored map or, where a survey has gone on since or never wrote one, the journal's."""
        with closing(Journal(folder / JOURNAL, thorough=False)) as journal:
            stored = read_map(folder, journal)
            run = FolderRun(folder, stored and stored.correction)
            return cls.of_run(journal, stored or run.survey.solved(), run)

    @classmethod
    def of_run(cls, journal: Journal, stored: StoredMap, run: Run) -> "RadioMap":
        return replace(
            cls.of_stored(journal.site, stored, run),
            heights=journal.heights,
            offsets_db=journal.offsets_db,
            airframes=journal.airframes,
            take_off_m=journal.home_m,
            masts_m=journal.masts_m,
        )

    @property
    def run(self) -> Run:
        if self.source is None:
            raise RadiomapError("this map has no run behind it")
        return self.source

    @property
    def name(self) -> str:
        """Its run folder's."""
        return self.source.folder.resolve().name if self.source and self.source.folder else "a map in memory"

    @property
    def summary(self) -> dict[str, Any]:
        """As in `summary.json`."""
        return self.run.summary

    @property
    def track_m(self) -> Floats:
        return _read_only(self.run.track_m)

    @property
    def servers(self) -> tuple[str, ...]:
        """The transmitters, then any without a map of their own that are the best server somewhere."""
        return self.serving.servers if self.serving else self.transmitters

    @cached_property
    def best_server(self) -> Ints:
        """The index in `servers` of each cell's strongest transmitter, or −1 where that is unknown."""
        return _read_only(self.serving.best_server if self.serving else self.mean_dbm.argmax(0))

    @cached_property
    def strongest(self) -> Posterior:
        """The mean and the deviation of each cell's strongest level."""
        if self.serving:
            return Posterior(*map(_read_only, self.serving.strongest.posterior))
        best = self.best_server[None]
        return Posterior(*(_read_only(np.take_along_axis(part, best, 0)[0]) for part in (self.mean_dbm, self.std_db)))

    @cached_property
    def area(self) -> Bools:
        """The cells that count toward shares and holes: the user's area, or else where readings give support."""
        if self.counted is not None:
            return self.counted
        wanted = self.site.weights * self.site.free > 0
        if self.drawn is not None:
            return _read_only(wanted & self.drawn)
        if self.has_drawn_area or not (wanted & self.supported).any():
            return _read_only(wanted)
        return _read_only(wanted & self.supported)

    @cached_property
    def measured(self) -> Ints:
        """The cells, or voxels, that hold a reading."""
        read_m = self.run.read_m
        return np.unique(self.site.voxels(read_m[:, :2], read_m[:, 2]))

    @cached_property
    def supported(self) -> Bools:
        """The cells near and between the readings."""
        from radiomap_ros.belief.support import support_of_site

        return _read_only(support_of_site(self.site, self.measured))

    @cached_property
    def surveyed(self) -> Bools:
        """The same, twice as far out. A verdict counts no other cell as covered."""
        from radiomap_ros.belief.support import SURVEYED_REACHES, support_of_site

        return _read_only(support_of_site(self.site, self.measured, SURVEYED_REACHES))

    @property
    def has_drawn_area(self) -> bool:
        return bool(self.site.airspace_wkt) or self.drawn is not None

    def coverage(self, threshold_dbm: float = -90.0) -> Floats:
        """The probability that the true level of at least one transmitter is above the threshold."""
        from scipy.special import ndtr

        if self.serving:
            return ndtr((self.strongest.mean_dbm - threshold_dbm) / self.strongest.std_db)
        return 1 - ndtr((threshold_dbm - self.mean_dbm) / self.std_db).prod(0)

    def covered_share(self, threshold_dbm: float = -90.0) -> float:
        """The expected share of `area` that is above the threshold."""
        return float(self.coverage(threshold_dbm)[self.area].mean())

    @naming_arguments
    def verdict(
        self, threshold_dbm: float = -90.0, share_percent: float = 95.0, fence: str | Path | None = None
    ) -> "Verdict":
        """The report's: whether that much of the area, or of a fence file's area to map, is above the threshold."""
        from radiomap_ros.analysis.brief import briefed
        from radiomap_ros.analysis.verdict import verdict_of

        asked = {
            "flight.threshold_dbm": threshold_dbm,
            "report.share_percent": share_percent,
            "site.fence": as_text(fence),
        }
        return verdict_of(*briefed(self, settings_for("export", given(asked))))

    def of(self, transmitter: str) -> "RadioMap":
        """One transmitter's map, by its name or a unique part of that."""
        name = find_transmitter(transmitter, self.servers)
        if name not in self.transmitters:
            raise RadiomapError(f"{quoted(name)} has no map of its own: map the log again with --transmitter")
        k = self.transmitters.index(name)
        return self._alone(name, self.mean_dbm[k], self.std_db[k], self.noise[k])

    def total(self) -> "RadioMap":
        """All transmitters together (HGAT eq. 7). Each one's deviation counts by its share of the power.

        Where scans omit transmitters, the strongest level stands in for the strongest of their own maps.
        """
        mean_dbm = self.mean_dbm.copy()
        std_db = self.std_db.copy()
        if self.serving:
            best = mean_dbm.argmax(0)[None]
            np.put_along_axis(mean_dbm, best, self.strongest.mean_dbm, 0)
            np.put_along_axis(std_db, best, self.strongest.std_db, 0)
        sum_dbm = total_dbm(mean_dbm)
        shares = 10 ** ((mean_dbm - sum_dbm) / 10)
        noisiest = max(self.noise, key=lambda noise: noise.reading)
        alone = self._alone("", sum_dbm, np.linalg.norm(shares * std_db, axis=0), noisiest)
        return replace(alone, source=None, airframes={})

    def corrected(self) -> "RadioMap":
        """With HGAT's correction in the mean."""
        correction = self.run.correction
        if correction.mean_dbm.shape[1:] != self.site.shape:
            raise RadiomapError("correct a volume first, and then take its level")
        order = [list(correction.notes).index(name) for name in self.transmitters]
        notes = {name: correction.notes[name] for name in self.transmitters}
        return replace(self, mean_dbm=correction.mean_dbm[order], correction=notes)

    def layer(self, name: str) -> "RadioMap":
        """One of `LAYERS`."""
        return self.corrected() if name == "corrected" else self

    def level(self, k: int) -> "RadioMap":
        """The map of one level of a volume, counted from the lowest."""
        if not self.site.is_volume:
            return self

        def plane(layer: Layer) -> Layer:
            return Layer(layer.mean[k], layer.std_db[k], layer.noise)

        serving = self.serving and Serving(plane(self.serving.strongest), self.servers, self.serving.best_server[k])
        level_m = self.site.levels_m[k]
        return replace(
            self,
            site=self.site.level(k),
            mean_dbm=self.mean_dbm[:, k],
            std_db=self.std_db[:, k],
            serving=serving,
            quality={name: plane(layer) for name, layer in self.quality.items()},
            heights=Heights(level_m - ALTITUDE_TOLERANCE_M, level_m + ALTITUDE_TOLERANCE_M, self.heights.above),
            counted=self.area[k] if self.source else None,
        )

    @property
    def levels(self) -> list["RadioMap"]:
        """One for each level of a volume; otherwise this map alone."""
        return [self.level(k) for k in range(max(len(self.site.levels_m), 1))]

    def answers(self, points_m: ArrayLike) -> Answers:
        """Each transmitter's level at `[point, 2]` site metres, or at `[point, 3]` with their heights."""
        return answer(self.site, Posterior(self.mean_dbm, self.std_db), self.noise, points_m)

    def best_answers(self, points_m: ArrayLike, heading_deg: ArrayLike = np.nan) -> querying.Columns:
        """The columns of a query: each point's strongest level, its transmitter, and its quality if that was logged."""
        return querying.best_answers(self, points_m, heading_deg)

    @naming_arguments
    def at(self, points: Any, columns: Mapping[str, str | int] | None = None) -> "pd.DataFrame":
        """The points' own columns, then those of a query. `points` is a table, or site metres as for `answers`."""
        from radiomap_ros.ingest.logs.points import located

        table, places = located(points, as_columns("columns", columns), self.site.datum)
        answers, omission = querying.query(self, places)
        if omission:
            warnings.warn(with_argument_names(omission), RadiomapWarning, stacklevel=3)
        return table.drop(columns=list(answers), errors="ignore").assign(**answers)

    def plot(self, path: str | Path | None = None) -> "Figure":
        """The strongest level, and its uncertainty with the track. Given a path, it is saved there too."""
        from radiomap_ros.export.picture import DOTS_PER_INCH, map_figure

        figure = map_figure(self)
        if path:
            figure.savefig(Path(path).expanduser(), dpi=DOTS_PER_INCH)
        return figure

    @naming_arguments
    def export(
        self,
        out: str | Path,
        only: str | Sequence[str] = (),
        *,
        threshold_dbm: float | None = None,
        share_percent: float | None = None,
        origin: Sequence[float] | None = None,
        fence: str | Path | None = None,
        home: Sequence[float] | None = None,
        altitude_m: float | None = None,
        distance_m: float | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> list[Path]:
        """As `radiomap export`. Returns the files, and warns of any kind that this run cannot give."""
        from radiomap_ros.export.deliverables import export

        options = {
            "flight.threshold_dbm": threshold_dbm,
            "report.share_percent": share_percent,
            "site.fence": as_text(fence),
            "site.home": home,
            "planner.distance_m": as_number("distance_m", distance_m, above=0),
        }
        chosen = settings_for("export", {**(settings or {}), **given(options)})
        kinds = [only] if isinstance(only, str) else only
        flown_at_m = as_number("altitude_m", altitude_m, above=0)
        exported = export(self, Path(out).expanduser(), chosen, kinds, as_datum(origin), flown_at_m)
        for omission in exported.omissions:
            warnings.warn(with_argument_names(omission), RadiomapWarning, stacklevel=3)
        return exported.files

    def _alone(self, name: str, mean_dbm: Floats, std_db: Floats, noise: Noise) -> "RadioMap":
        """The quality measures are the best server's, so they stay only with the sole transmitter."""
        quality = self.quality if len(self.servers) == 1 else {}
        own = replace(self, transmitters=(name,), mean_dbm=mean_dbm[None], std_db=std_db[None], noise=(noise,))
        return replace(own, serving=None, quality=quality)


def correction_lines(notes: Mapping[str, str]) -> list[str]:
    return [f"correction{f' of {quoted(name)}' if name else ''}: {note}" for name, note in notes.items()]


def _read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view
