"""Planning the next route while the last one is still being flown."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from radiomap_ros.arrays import Floats
from radiomap_ros.belief.belief import Belief
from radiomap_ros.belief.channel import Channel
from radiomap_ros.planning.route import Progress, Route
from radiomap_ros.settings.settings import Settings
from radiomap_ros.site.polyline import length_m, points_at
from radiomap_ros.site.site import Site
from radiomap_ros.survey.mapper import belief_of
from radiomap_ros.survey.pilots import make_pilot


class Underway(NamedTuple):
    """What the follower reports. Points are `[n, 2]`."""

    ahead_m: Floats  # still to fly, from the setpoint on
    flown_m: float  # up to the setpoint
    range_m: float  # from the setpoint; NaN if unknown
    corners_m: Floats  # of the whole route being flown
    waypoints_m: Floats


class Lookahead:
    """A pilot for a real vehicle: it plans from the end of the present route, and every survey ends at home."""

    def __init__(self, site: Site, settings: Settings) -> None:
        self._site, self._pilot, self._spacing_m = site, make_pilot(site, settings), settings.flight.spacing_m
        self._paper, self._margin_m = settings.planner.protocol == "paper", settings.site.margin_m

    def next_route(self, channels: Mapping[str, Channel], underway: Underway) -> Route:
        coming_m, corners_m = underway.waypoints_m, underway.corners_m
        if len(corners_m) and not self._paper:
            coming_m = points_at(corners_m, np.arange(0, length_m(corners_m), self._spacing_m))
        route = self._pilot.next_route(self._anticipated(channels, coming_m), self._progress(underway))
        if route.final and self._paper:
            return replace(route, points_m=np.vstack([route.points_m[:-1], self.way_home(route.points_m[-1])]))
        return route

    def revise(self, channels: Mapping[str, Channel], underway: Underway) -> None:
        self._pilot.revise(belief_of(self._site, channels), self._progress(underway))

    def way_home(self, xy_m: Floats) -> Floats:
        """A vehicle in the margin steps back first. From beyond the fence there is no way, so it stays."""
        inside_m = self._site.airspace.nearest(xy_m)
        if math.dist(inside_m, xy_m) > self._margin_m:
            return xy_m[None]
        path_m = self._site.airspace.path(inside_m, self._site.home_m)
        return path_m if (inside_m == xy_m).all() else np.vstack([xy_m, path_m])

    def _progress(self, underway: Underway) -> Progress:
        left_m, end_m = length_m(underway.ahead_m), underway.ahead_m[-1]
        # The follower does not fly on an unknown charge, so such a route is only a preview.
        range_m = math.inf if math.isnan(underway.range_m) else underway.range_m - left_m
        return Progress(tuple(end_m.tolist()), underway.flown_m + left_m, range_m)

    def _anticipated(self, channels: Mapping[str, Channel], xy_m: Floats) -> Belief:
        """As if each unmeasured cell among the points had been read: what that teaches does not depend on the level."""
        cells, expected = self._site.grid.cells(xy_m), dict(belief_of(self._site, channels).channels)
        for name, channel in expected.items():
            if len(new := cells[channel.evidence.count[cells] == 0]):
                evidence = channel.evidence.copy()
                evidence.add(new, channel.factors.mean.ravel()[new])
                expected[name] = channel.with_evidence(evidence)
        return belief_of(self._site, expected)
