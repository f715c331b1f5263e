"""A whole next flight over a run's gaps, for a drone with no companion computer."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import shapely

from radiomap_ros.arrays import Floats
from radiomap_ros.belief.belief import Belief
from radiomap_ros.errors import RadiomapError
from radiomap_ros.ingest.sites import load_area
from radiomap_ros.planning.tour import plan_tour
from radiomap_ros.planning.tour.goals import assess
from radiomap_ros.settings.settings import Settings
from radiomap_ros.site.airspace import Airspace
from radiomap_ros.site.datum import Datum
from radiomap_ros.site.polyline import length_m, without_repeats
from radiomap_ros.site.site import Site
from radiomap_ros.survey.survey import Survey

DEFAULT_DISTANCE_M = 3000.0
_LEAST_MARGIN_M = 0.5  # a plan's degrees are rounded, and an autopilot's again


class NextFlight(NamedTuple):
    tour_m: Floats  # from home to home
    fence: shapely.Polygon | None  # for the autopilot to enforce; None where nothing is known but the map's border


def plan_next_flight(survey: Survey, datum: Datum, settings: Settings) -> NextFlight:
    """Inside the run's own airspace and the settings' fence, and `site.margin_m` clear of both."""
    site, home_m = _limited(survey, datum, settings)
    restricted = bool(settings.site.fence) or survey.site.restricted
    limit = site.airspace.part_at(home_m)
    margin_m = max(settings.site.margin_m * restricted, _LEAST_MARGIN_M)
    inner = Airspace(limit.region.buffer(-margin_m, join_style="mitre"))
    if inner.region.is_empty:
        raise RadiomapError(f"the airspace has no room for a margin of {margin_m:g} m: lower site.margin_m")
    start_m = inner.nearest(home_m)
    way_m = limit.path(home_m, start_m)
    channels = survey.channels.values()
    weights = assess(Belief(site.grid, survey.channels, site.weights), settings.flight).weights
    site = replace(site, weights=weights, airspace_wkt=inner.part_at(start_m).region.wkt)
    roughness = np.mean([channel.factors.roughness for channel in channels], 0)
    flown = np.any([channel.evidence.count for channel in channels], 0).reshape(site.grid.shape)
    distance_m = settings.planner.distance_m or DEFAULT_DISTANCE_M
    tour_m = plan_tour(site, roughness, flown, max(distance_m - 2 * length_m(way_m), 0), settings.flight, start_m)
    if not length_m(tour_m):
        raise RadiomapError(f"no part of the map can be reached from home within {distance_m:g} m: see --distance")
    return NextFlight(without_repeats(np.vstack([way_m, tour_m, way_m[::-1]])), limit.region if restricted else None)


def _limited(survey: Survey, datum: Datum, settings: Settings) -> tuple[Site, Floats]:
    """The run's site within the settings' fence and area to map, with no margin yet; and the take-off point."""
    site = survey.site
    if len(settings.site.home) not in (0, 2):
        raise RadiomapError("set site.home to [latitude, longitude]")
    home_m = datum.to_metres(*settings.site.home) if settings.site.home else np.array(survey.journal.home_m)
    region = site.airspace.region
    if not settings.site.fence:
        if not site.restricted:  # the map's border is no obstacle, and take-off may be beyond it
            region = region.union(shapely.Point(home_m).buffer(1)).convex_hull
        return replace(site, airspace_wkt=region.wkt), home_m
    bare = settings.site.model_copy(update={"margin_m": 0.0})
    fenced = load_area(bare, datum, tuple(datum.to_degrees(home_m)))
    weights = site.weights * fenced.site.weights_at(site.grid.centres()).reshape(site.grid.shape)
    if not weights.any():
        raise RadiomapError(f"{settings.site.fence}: its area to map lies off this run's map")
    drawn = fenced.site.airspace.region
    region = drawn.intersection(region) if site.restricted else drawn
    return replace(site, weights=weights, airspace_wkt=region.wkt), np.array(fenced.home_m)
