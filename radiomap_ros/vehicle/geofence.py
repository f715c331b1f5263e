"""The autopilot's own fence, and the part of a site's airspace that it leaves."""

from contextlib import suppress
from dataclasses import dataclass, replace

import shapely

from radiomap_ros.errors import RadiomapError
from radiomap_ros.settings.settings import Settings
from radiomap_ros.site.airspace import Airspace, shrunk
from radiomap_ros.site.datum import Datum
from radiomap_ros.site.fence import FARTHEST_M, Outline, Role
from radiomap_ros.site.flight_area import FlightArea

_LONGEST_REACH_M = 1e6  # of a shape that comes near the site, such as a restricted area
_NEAR_M = 1.5 * FARTHEST_M  # beyond the corners of the largest site
_WORLD_MARGIN_CELLS = 0.4  # under half, so that the centre of every free cell stays in the airspace


@dataclass(frozen=True)
class Geofence:
    outlines: tuple[Outline, ...] = ()
    radius_m: float = 0.0  # about the autopilot's home; zero for none
    ceiling_m: float = 0.0  # above it; zero for none

    def region_wkt(self, datum: Datum, home_m: complex) -> str:
        """Where it allows flight, in the site's metres. Empty if it sets no bounds."""
        shapes = []
        for outline in self.outlines:
            with suppress(RadiomapError):
                shape = outline.in_metres(datum, _LONGEST_REACH_M)
                if shape.dwithin(shapely.Point(0, 0), _NEAR_M):  # or else it is left over from a distant site
                    shapes.append((outline.role, shape))
        inside = [shape for role, shape in shapes if role is Role.FENCE]
        outside = [shape for role, shape in shapes if role is Role.NO_FLY]
        if self.radius_m > 0:
            inside.append(shapely.Point(home_m.real, home_m.imag).buffer(self.radius_m))
        if not (inside or outside):
            return ""
        everywhere = shapely.Point(0, 0).buffer(2 * FARTHEST_M, cap_style="square")
        region = shapely.intersection_all([everywhere, *inside]).difference(shapely.union_all(outside))
        return shapely.to_wkt(region, rounding_precision=2)


class FlightAreas:
    """The follower and the planner each hold one, and so agree on the area of a flight."""

    def __init__(self, area: FlightArea, settings: Settings) -> None:
        self._fence_margin_m = area.margin_m
        site = area.site
        if not site.airspace_wkt:  # a world's free cells have no margin yet; hops from cell to cell need all of each
            area = replace(area, margin_m=min(area.margin_m, _WORLD_MARGIN_CELLS * min(site.grid.cell_m)))
            if not settings.planner.halts:
                inner = Airspace(shrunk(area.airspace.region, area.margin_m))
                area = replace(area, narrowed=inner.part_at(area.home_m), cell_margin_m=area.margin_m)
        area.space.prepare_paths()
        self.planned = area  # before any take-off

    def of_flight(self, take_off_m: tuple[float, float], fence_wkt: str, room_wkt: str = "") -> FlightArea | None:
        """Home is the point of the airspace nearest the take-off.

        None if the autopilot's fence leaves no room, or if a fleet's room does not hold that point.
        """
        airspace = self.planned.airspace
        allowed = shrunk(shapely.make_valid(shapely.from_wkt(fence_wkt)), self._fence_margin_m) if fence_wkt else None
        if allowed is not None and not allowed.covers(airspace.region):
            region = airspace.region.intersection(allowed)
            if shrunk(region, 0.5).is_empty:
                return None
            airspace = Airspace(region).part_at(Airspace(shrunk(region, 0.5)).nearest(take_off_m))
        area = replace(self.planned, home_m=tuple(airspace.nearest(take_off_m).tolist()), narrowed=airspace)
        if airspace is self.planned.airspace and not room_wkt:
            area.share_layers(self.planned)
        own = area.within(shapely.from_wkt(room_wkt)) if room_wkt else area
        if own:
            own.space.prepare_paths()
        return own
