"""A route that keeps the link between two points, and the link along a user's own mission."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from radiomap_ros.arrays import Floats
from radiomap_ros.errors import RadiomapError
from radiomap_ros.ingest.missions import read_mission
from radiomap_ros.ingest.sites import load_drawing
from radiomap_ros.link.airways import airways_of, heights_to_fly
from radiomap_ros.link.chance import Link
from radiomap_ros.link.corridor import NoMission, mission_along
from radiomap_ros.link.profile import Profile, profile_of, sampled
from radiomap_ros.link.search import Search
from radiomap_ros.missions.mission import Mission
from radiomap_ros.settings.settings import Settings
from radiomap_ros.site.airspace import Airspace
from radiomap_ros.site.datum import Datum
from radiomap_ros.site.fence import FARTHEST_M
from radiomap_ros.site.heights import Above
from radiomap_ros.site.polyline import length_m, without_repeats
from radiomap_ros.site.site import Site
from radiomap_ros.survey.radio_map import RadioMap

_LONGEST_MISSION_M = 500_000.0


@dataclass(frozen=True, eq=False)
class LinkRoute:
    radio_map: RadioMap
    profile: Profile
    searched: bool  # otherwise it is the user's own
    mission: Mission | None
    notes: list[str]

    @property
    def kept(self) -> bool:
        """Whether every point has the link with the stated probability."""
        return self.profile.kept

    @property
    def title(self) -> str:
        if not self.searched:
            return "The mission keeps the link" if self.kept else "The mission may lose the link"
        return "The shortest route that keeps the link" if self.kept else "No route keeps the link: the least outage"

    def __str__(self) -> str:
        return f"{self.title}\n{self.profile}"


def find_route(
    radio_map: RadioMap, start: Sequence[float], end: Sequence[float], altitude_m: float | None, settings: Settings
) -> LinkRoute:
    """Each end is a latitude and a longitude, or a run's local metres; in a volume, perhaps with a height."""
    site = radio_map.site
    start_m = _in_metres(site, "--from", start)
    end_m = _in_metres(site, "--to", end)
    if np.linalg.norm(start_m[:2] - end_m[:2]) < 1 and np.array_equal(start_m[2:], end_m[2:]):
        raise RadiomapError("--from and --to are the same place")
    heights_m = heights_to_fly(radio_map, settings.site, altitude_m)
    airways = airways_of(radio_map, settings.site, heights_m, start_m)
    link = Link(radio_map, settings.flight.threshold_dbm)
    promise = settings.report.link_probability
    start_gates_m = airways.gates("--from", start_m)
    end_gates_m = airways.gates("--to", end_m)
    inner_m = Search(link, airways.space, promise).path(start_gates_m, end_gates_m)
    path_m = without_repeats(np.vstack([[*start_m[:2], inner_m[0, 2]], inner_m, [*end_m[:2], inner_m[-1, 2]]]))
    notes = []
    if altitude_m is not None and not radio_map.heights.may_be_flown and not site.is_volume:
        notes.append(f"nothing says that the map holds {altitude_m:g} m above take-off: {radio_map.heights}")
    try:
        typed = altitude_m is not None or len(start) > 2
        mission = mission_along(radio_map, path_m, airways.fenced, typed, settings)
    except NoMission as error:
        mission = None
        notes.append(f"no mission was written: {error}")
    return LinkRoute(radio_map, profile_of(link, path_m, promise), True, mission, notes)


def check_mission(radio_map: RadioMap, path: Path, settings: Settings) -> LinkRoute:
    """Straight from waypoint to waypoint, without the take-off and the landing."""
    site = radio_map.site
    if site.datum is None:
        raise RadiomapError("the run has only local metres: say where x = y = 0 lies with --origin LAT,LON")
    flown = read_mission(path)
    path_m = np.c_[site.datum.to_metres(*flown.places[:, :2].T), flown.places[:, 2]]
    if not (abs(path_m) < FARTHEST_M).all() or length_m(path_m) > _LONGEST_MISSION_M:
        limits = f"{FARTHEST_M / 1000:g} km from the run's site, or is over {_LONGEST_MISSION_M / 1000:g} km long"
        raise RadiomapError(f"{path} flies over {limits}")
    link = Link(radio_map, settings.flight.threshold_dbm)
    points_m, distance_m, corner = sampled(link, path_m)
    z_m, above = _as_the_map_counts(site, points_m, flown.above, site.datum.to_metres(*flown.home))
    points_m[:, 2] = z_m
    held = radio_map.heights.hold(z_m, above)
    levels = link.at(points_m, held)
    profile = Profile(
        site.datum, link.threshold_dbm, settings.report.link_probability, points_m, distance_m, corner, levels
    )
    notes = [] if held.all() else [f"it flies at heights {above} that the map does not speak for: {radio_map.heights}"]
    if site.restricted and not site.airspace.allows(path_m[:-1, :2], path_m[1:, :2]).all():
        notes.append("it leaves the run's airspace")
    if settings.site.fence:
        fenced = Airspace(load_drawing(settings.site, site.datum).flyable)
        if not fenced.allows(path_m[:-1, :2], path_m[1:, :2]).all():
            notes.append(f"it leaves the fence of {settings.site.fence}, or crosses one of its no-fly zones")
    return LinkRoute(radio_map, profile, False, None, notes)


def _as_the_map_counts(site: Site, points_m: Floats, above: Above, home_m: Floats) -> tuple[Floats, Above]:
    scenery = site.scenery
    if scenery.terrain is None or above is Above.GROUND:
        return points_m[:, 2], above
    zero_m = scenery.ground_m(home_m) if above is Above.TAKE_OFF else 0.0
    return points_m[:, 2] + zero_m - scenery.ground_m(points_m[:, :2]), Above.GROUND


def _in_metres(site: Site, name: str, given: Sequence[float]) -> Floats:
    first, second, *height_m = given
    if height_m and not site.is_volume:
        raise RadiomapError(f"this map has one level, so {name} takes no height: see --altitude")
    if site.datum:
        place = Datum(first, second)
        first, second = site.datum.to_metres(place.latitude, place.longitude).tolist()
    if not max(abs(first), abs(second)) < FARTHEST_M:
        advice = "are latitude and longitude swapped?" if site.datum else "give the run's own metres"
        raise RadiomapError(f"{name} is over {FARTHEST_M / 1000:g} km from the site: {advice}")
    return np.array([first, second, *height_m])
