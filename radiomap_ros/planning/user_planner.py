"""A user's own planner, held to the same airspace and distance budget as the built-in ones."""

from typing import Any

import numpy as np

from radiomap_ros.arrays import Floats
from radiomap_ros.errors import RadiomapError
from radiomap_ros.planning.reasons import Stop
from radiomap_ros.planning.route import AnyBelief, Progress, Route, Vehicle
from radiomap_ros.planning.tour.planner import shortened
from radiomap_ros.settings.flight import DEFAULT_DISTANCE_M
from radiomap_ros.settings.settings import Settings
from radiomap_ros.site.flight_area import FlightArea
from radiomap_ros.site.polyline import length_m, without_repeats

_LEAST_STEP_M = 1e-3
_MOST_IDLE_CALLS = 100


class UserPlanner:
    """`choose(area, belief, vehicle)` returns the next corners, or None to go home. They are led around obstacles."""

    def __init__(self, choose: Any, area: FlightArea, settings: Settings) -> None:
        self._choose = choose
        self._area = area
        self._settings = settings
        self._idle_calls = 0
        if not callable(choose):
            raise RadiomapError("`planner` must be a function of the flight's area, the belief and the vehicle")

    def revise(self, belief: AnyBelief, progress: Progress) -> None:
        """The user's function does all its thinking when it is asked for a route."""

    def next_route(self, belief: AnyBelief, progress: Progress) -> Route:
        area = self._area
        budget_m = self._settings.planner.distance_m or DEFAULT_DISTANCE_M
        vehicle = Vehicle(self._settings.vehicle.name, area.start_m, budget_m, progress.position_m, progress.flown_m)
        chosen = self._choose(area, belief, vehicle)
        if chosen is None:
            return Route(area.way_home(progress.position_m), reason=Stop.COVERED)
        corners_m = self._checked(chosen)
        path_m = area.space.through(without_repeats(np.vstack([progress.position_m, corners_m])))
        way_home_m = area.way_home(path_m[-1])
        if area.cost_m(path_m) + area.cost_m(way_home_m) > vehicle.left_m:
            last_m = shortened(area.space, np.vstack([path_m, way_home_m[1:]]), vehicle.left_m)
            fits = area.cost_m(last_m) <= vehicle.left_m  # over hills too
            return Route(last_m if fits else area.way_home(progress.position_m), reason=Stop.DISTANCE)
        self._idle_calls = self._idle_calls + 1 if length_m(path_m) < _LEAST_STEP_M else 0
        if self._idle_calls > _MOST_IDLE_CALLS:
            raise RadiomapError("`planner` keeps the vehicle where it is: return None to end the mission")
        halts = self._settings.planner.halts or self._idle_calls == 1
        return Route(path_m, way_home_m=way_home_m, halts_m=corners_m if halts else corners_m[:0])

    def _checked(self, chosen: Any) -> Floats:
        try:
            corners_m = np.atleast_2d(np.asarray(chosen, float))
        except (TypeError, ValueError):
            corners_m = np.empty((0, 0))
        axes = self._area.site.axes
        if corners_m.shape[1:] != (axes,) or not len(corners_m) or not np.isfinite(corners_m).all():
            raise RadiomapError(f"`planner` must return a point or [n, {axes}] points in the site's metres, or None")
        if not (inside := self._area.space.contains(corners_m)).all():
            raise RadiomapError(f"`planner` chose {corners_m[inside.argmin()].round(1)}, which is outside the airspace")
        return corners_m
