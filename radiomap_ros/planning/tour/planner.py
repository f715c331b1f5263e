"""The whole remaining tour: dense where the map is rough or matters most, and away from what was flown."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from radiomap_ros.arrays import Bools, Floats
from radiomap_ros.errors import RadiomapError
from radiomap_ros.planning.tour.annealing import Schedule, Terms, anneal
from radiomap_ros.planning.tour.cost import add_track, elasticity, error_field
from radiomap_ros.planning.tour.legs import readings_along
from radiomap_ros.settings.flight import FlightSettings
from radiomap_ros.site.airspace import Airspace
from radiomap_ros.site.flight_area import FlightArea
from radiomap_ros.site.polyline import length_m, points_at, stretch
from radiomap_ros.site.site import Site

QUICK = Schedule(130, 0.1, 0.01)
WARM = Schedule(350, 0.12, 0.01)
THOROUGH = Schedule(2000, 0.2, 0.01)
_SMOOTHEST_DB2 = 0.05
_ROUGHNESS_POWER = 0.85  # how a cell's error grows with its roughness
_MOST_STOPS = 500


def plan_tour(
    site: Site,
    roughness: Floats,
    flown: Bools,
    distance_m: float,
    flight: FlightSettings | None = None,
    home_m: ArrayLike | None = None,
) -> Floats:
    """`[n, 2]` corners of a legal tour from home to home, of at most `distance_m`.

    `roughness` (`Factors.roughness`, or ones) and the cells already `flown` are `[row, column]`; the site's weights
    apply on top. If nothing to map is within reach, the tour stays at home, which is by default at or near the datum.
    """
    area = FlightArea.nearest_datum(site) if home_m is None else FlightArea(site, tuple(np.asarray(home_m, float)))
    planner = TourPlanner(area, flight or FlightSettings(), site.weights * need_of(roughness), flown)
    return planner.fresh(np.array(area.home_m), min(distance_m, useful_m(area)), THOROUGH)


def need_of(roughness: Floats) -> Floats:
    """Each cell's squared error under an even survey, up to a common factor."""
    return (roughness + _SMOOTHEST_DB2) ** _ROUGHNESS_POWER


def useful_m(area: FlightArea) -> float:
    """The distance that passes over every cell to map, with the way there and back."""
    site = area.site
    wanted_m = site.grid.centres(np.flatnonzero(site.weights))
    farthest_m = wanted_m[np.argmax(np.linalg.norm(wanted_m - area.home_m, axis=1))]
    way_m = area.airspace.path(area.home_m, area.airspace.nearest(farthest_m))
    return len(wanted_m) * max(site.grid.cell_m) + 2 * length_m(way_m)


@dataclass(frozen=True, eq=False)
class TourPlanner:
    area: FlightArea
    flight: FlightSettings
    need: Floats  # [row, column]: `need_of` the roughness, times the weights
    flown: Bools  # [row, column]

    @property
    def flown_m(self) -> float:
        """Over the map, judged by the cells read, so that hovering counts for nothing."""
        return np.count_nonzero(self.flown) * self._cell_m

    def fresh(self, start_m: Floats, distance_m: float, schedule: Schedule) -> Floats:
        """A tour home, from a greedy path through points spread by need."""
        airspace = self.area.airspace
        home_m = np.array(self.area.home_m)
        cells = np.flatnonzero(self.need)
        cells = cells[airspace.contains(self.area.site.grid.centres(cells))]
        spots_m = self.area.site.grid.centres(cells)
        detours_m = np.linalg.norm(spots_m - start_m, axis=1) + np.linalg.norm(spots_m - home_m, axis=1)
        near = detours_m < distance_m
        direct_m = airspace.path(start_m, home_m)
        if not near.any():
            return direct_m
        chance = np.cumsum(self.need.flat[cells] * near)
        count = int(np.clip(distance_m / self._lane_m(distance_m), 2, _MOST_STOPS))
        picks = np.searchsorted(
            chance, (np.arange(count) + np.random.default_rng(0).random(count)) / count * chance[-1]
        )
        stops_m = spots_m[np.union1d(picks, np.argmin(detours_m))]
        order_m = [start_m]
        while len(stops_m):
            nearest = np.argmin(np.linalg.norm(stops_m - order_m[-1], axis=1))
            order_m.append(stops_m[nearest])
            stops_m = np.delete(stops_m, nearest, 0)
        draft_m = shortened(airspace, airspace.through(np.array([*order_m, home_m])), 1.2 * distance_m)
        tour_m = self.improved(draft_m, distance_m, schedule)
        return tour_m if self.need.flat[readings_along(self.area.site.grid, tour_m, 1.0)[0]].any() else direct_m

    def improved(self, draft_m: Floats, distance_m: float, schedule: Schedule, kept_m: float = 0.0) -> Floats:
        """Anneal a legal draft, keeping its first `kept_m` and its end."""
        grid = self.area.site.grid
        airspace = self.area.airspace
        lane_m = self._lane_m(distance_m)
        field, origin_m = error_field(grid, self.need, lane_m)
        kept = stretch(draft_m, 0, kept_m) if kept_m else draft_m[:1]
        draft = (np.vstack([kept, stretch(draft_m, kept_m)[1:]]) - origin_m) / lane_m
        read = (grid.centres(np.flatnonzero(self.flown)) - origin_m) / lane_m
        half = (self._cell_m / lane_m / 2, 0)
        add_track(field, read - half, read + half)
        add_track(field, draft[:-1], draft[1:])
        terms = Terms(
            fence=np.ascontiguousarray(((airspace.edges_m - origin_m) / lane_m).reshape(-1, 4).T),
            fixed=len(kept),
            budget=distance_m / lane_m,
            price=max(elasticity(field), 1e-9) * lane_m / (self.flown_m + distance_m),
            turn=min(self.flight.turn_m / lane_m, 0.5),
        )
        corners_m = anneal(field, draft, terms, schedule, int(self.flown_m) % 2**31) * lane_m + origin_m
        tour_m = np.vstack([kept, corners_m[len(kept) : -1], draft_m[-1]])
        return shortened(airspace, airspace.through(tour_m), distance_m)  # the exact check, and the exact budget

    @property
    def _cell_m(self) -> float:
        """The distance flown for each cell read."""
        return max(self.flight.spacing_m, sum(self.area.site.grid.cell_m) / 2)

    def _lane_m(self, distance_m: float) -> float:
        """The mean gap between tracks once this distance is flown too: the scale of the whole problem."""
        area_m2 = np.count_nonzero(self.need) * np.prod(self.area.site.grid.cell_m)
        total_m = self.flown_m + distance_m
        return float(max(min(area_m2 / total_m, total_m / 6), *self.area.site.grid.cell_m))


def shortened(airspace: Airspace, tour_m: Floats, distance_m: float) -> Floats:
    """Follow the tour while the shortest way to its end still fits the distance, then take that way."""
    if length_m(tour_m) <= distance_m:
        return tour_m
    best_m = airspace.path(tour_m[0], tour_m[-1])
    if length_m(best_m) > distance_m:
        raise RadiomapError(f"the way home takes {length_m(best_m):.0f} m, and only {distance_m:.0f} m are left")
    low_m = 0.0
    high_m = distance_m
    for _ in range(12):
        along_m = (low_m + high_m) / 2
        home_m = airspace.path(airspace.nearest(points_at(tour_m, along_m)), tour_m[-1])
        if length_m(cut_m := np.vstack([stretch(tour_m, 0, along_m)[:-1], home_m])) <= distance_m:
            low_m = along_m
            best_m = cut_m
        else:
            high_m = along_m
    return best_m
