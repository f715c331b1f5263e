"""The flight protocol's yardstick: east-west lanes that may overfly blocked cells."""

from typing import NamedTuple

import numpy as np

from radiomap_ros.arrays import Floats
from radiomap_ros.errors import RadiomapError
from radiomap_ros.site.flight_area import FlightArea
from radiomap_ros.site.polyline import length_m, points_at


class LawnMower(NamedTuple):
    readings_m: Floats  # [n, 2], in free cells, in the order flown
    track_m: Floats  # corners, from home to home


def lawn_mower(area: FlightArea, distance_m: float, spacing_m: float) -> LawnMower:
    """As many lanes as fit, with their changes and the way home. It reads along all of that."""
    grid = area.site.grid
    _, south, _, north = grid.bounds_m
    east_m = grid.centres()[: grid.shape[1], 0]
    for count in range(grid.shape[0], 0, -1):
        lanes: list[Floats] = []
        for share in (np.arange(count) + 0.5) / count:
            if len(free_m := east_m[~area.site.blocked[int(share * grid.shape[0])]]):
                ends_m = np.c_[free_m[[0, -1]], np.full(2, south + share * (north - south))]
                lanes.append(ends_m[::-1] if len(lanes) % 2 else ends_m)
        track_m = np.vstack([area.home_m, *lanes, area.home_m])
        if lanes and length_m(track_m) <= distance_m:
            xy_m = points_at(track_m, np.arange(0, length_m(track_m), spacing_m))
            return LawnMower(xy_m[~area.site.blocked.flat[grid.cells(xy_m)]], track_m)
    raise RadiomapError(f"{distance_m:g} m do not allow a lawn-mower one lane")
