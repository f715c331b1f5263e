"""Each kind of export, from a map."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from radiomap_ros import background
from radiomap_ros.analysis.brief import briefed, placed
from radiomap_ros.analysis.verdict import Verdict, verdict_of
from radiomap_ros.errors import RadiomapError
from radiomap_ros.progress import announce
from radiomap_ros.settings.settings import Settings
from radiomap_ros.site.datum import Datum
from radiomap_ros.site.heights import USUAL_HEIGHTS_M, Above
from radiomap_ros.store.staging import staged
from radiomap_ros.survey.radio_map import RadioMap

KINDS = ("plan", "geotiff", "geojson", "kmz", "report")  # the plan first, since it runs beside the others
_NEXT_FLIGHT_M = 3000.0


class Unavailable(RadiomapError):
    """This run lacks what one kind of export needs. The others can still be written."""


@dataclass
class Exported:
    files: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    omissions: list[str] = field(default_factory=list)  # the kinds that were left out, and why
    verdict: Verdict | None = None  # the report's


def export(
    radio_map: RadioMap,
    out: Path,
    settings: Settings,
    only: Sequence[str] = (),
    origin: Datum | None = None,
    altitude_m: float | None = None,
) -> Exported:
    """`out` gets all the files, or none. A kind that is asked for by name must be possible."""
    if not set(only) <= set(KINDS):
        raise RadiomapError(f"--only takes {', '.join(KINDS)}")
    kinds = [kind for kind in KINDS if kind in (only or KINDS)]
    with staged(out) as stage:
        writer = _Writer(placed(radio_map, origin), stage, settings, altitude_m, required=bool(only))
        parts = writer.write_all(kinds)
    return Exported(
        files=[out / path.name for part in parts for path in part.files],
        notes=[note for part in parts for note in part.notes],
        omissions=[omission for part in parts for omission in part.omissions],
        verdict=parts[-1].verdict,
    )


class _Writer:
    """Each method named in `KINDS` writes that kind's files."""

    def __init__(
        self, radio_map: RadioMap, folder: Path, settings: Settings, altitude_m: float | None, required: bool
    ) -> None:
        self._as_flown = radio_map
        self._map, self._brief = briefed(radio_map, settings)
        self._folder = folder
        self._settings = settings
        self._altitude_m = altitude_m
        self._required = required

    def write_all(self, kinds: Sequence[str]) -> list[Exported]:
        first, *others = kinds
        if first != "plan" or not others or not self._map.site.datum:
            return list(map(self._written, kinds))
        run = self._map.run
        _ = run.survey, run.read_m, run.superseded_m  # the plan needs these, and may not read the journal
        with background.started(partial(self._written, "plan")) as plan:
            rest = list(map(self._written, others))
            return [plan(), *rest]

    def _written(self, kind: str) -> Exported:
        announce(f"writing the {kind}")
        try:
            return getattr(self, kind)()
        except Unavailable as error:
            if self._required:
                raise
            return Exported(omissions=[f"no {kind}: {error}"])

    def geotiff(self) -> Exported:
        from radiomap_ros.export.geotiff import write_geotiffs

        files = list(write_geotiffs(self._folder, self._map, self._brief.threshold_dbm))
        unplaced = "the GeoTIFFs are in local metres, with no CRS; --origin LAT,LON gives them one"
        return Exported(files, [] if self._map.site.datum else [unplaced])

    def geojson(self) -> Exported:
        from radiomap_ros.export import geojson

        datum = self._datum
        layers = {
            "holes": geojson.hole_features(self._map, self._brief.threshold_dbm),
            "readings": geojson.reading_features(datum, self._map.run.survey.journal.pages(mapped_only=True)),
            "track": geojson.track_features(datum, self._map.track_m),
        }
        return Exported([geojson.write_features(self._folder / f"{name}.geojson", one) for name, one in layers.items()])

    def kmz(self) -> Exported:
        from radiomap_ros.export.kmz import write_kmz
        from radiomap_ros.web.scene import Scene

        datum = self._datum
        title = self._settings.report.title or self._map.name
        scene = Scene.of(self._map, self._brief)
        return Exported([write_kmz(self._folder / "coverage.kmz", scene, datum, title, self._verdict)])

    def report(self) -> Exported:
        from radiomap_ros.web.report import write_report

        path = write_report(self._folder / "report.html", self._map, self._brief, self._verdict, self._settings.report)
        return Exported([path], verdict=self._verdict)

    def plan(self) -> Exported:
        datum = self._datum
        altitude_m = self._altitude_m or self._readings_altitude_m()
        from radiomap_ros.export.plans import write_survey_plan
        from radiomap_ros.missions.clearance import NoClearance
        from radiomap_ros.missions.endurance import Endurance
        from radiomap_ros.missions.field import field_of_run
        from radiomap_ros.missions.sorties import plan_sorties

        settings = self._settings
        endurance = Endurance(settings.vehicle, settings.planner.distance_m or _NEXT_FLIGHT_M)
        try:
            ground = field_of_run(self._as_flown, datum, settings.site)
            plan = plan_sorties(ground, [altitude_m], endurance, settings, 1, [self._as_flown])
        except NoClearance as error:
            raise Unavailable(str(error)) from None
        (sortie,) = plan.sorties
        legs = f"{sortie.distance_m:,.0f} m in {len(sortie.points_m) - 1} waypoints"
        files = write_survey_plan(self._folder, plan, "next_flight", sets_speed=False)
        return Exported(files, [f"the plan flies {legs}, {altitude_m:g} m {self._flown_above}", *ground.notes])

    @cached_property
    def _verdict(self) -> Verdict:
        return verdict_of(self._map, self._brief)

    def _readings_altitude_m(self) -> float:
        known_m = self._map.site.altitude_m
        above = self._map.heights.above
        advice = f"so give --altitude: how high {self._flown_above} to fly"
        if known_m is None or self._map.site.is_volume:
            raise Unavailable(f"the readings were not taken at one height, {advice}")
        if above is not self._flown_above:
            raise Unavailable(f"the readings are {known_m:.0f} m {above}, {advice}")
        if not USUAL_HEIGHTS_M[0] <= known_m <= USUAL_HEIGHTS_M[1]:
            raise Unavailable(f"the readings are {known_m:.0f} m {above}: confirm or change that with --altitude")
        return round(known_m, 1)

    @property
    def _flown_above(self) -> Above:
        return Above.GROUND if self._settings.site.terrain or self._map.site.scenery.terrain else Above.TAKE_OFF

    @property
    def _datum(self) -> Datum:
        if not self._map.site.datum:
            raise Unavailable("the run has only local metres: say where x = y = 0 lies with --origin LAT,LON")
        return self._map.site.datum
