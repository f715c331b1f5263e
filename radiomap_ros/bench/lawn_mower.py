"""The flight protocol's yardstick: east-west lanes that may overfly blocked cells."""

from typing import NamedTuple

import numpy as np

from radiomap_ros.arrays import Floats
from radiomap_ros.errors import RadiomapError
from radiomap_ros.site.flight_area import FlightArea


class LawnMower(NamedTuple):
    readings_m: Floats  # [n, 2], in free cells, in the order flown
    track_m: Floats  # corners, from home to home


def lawn_mower(area: FlightArea, distance_m: float, spacing_m: float) -> LawnMower:
    """As many lanes as fit once twice the map's height is set aside for changing lanes and for the way home."""
    grid = area.site.grid
    _, south, _, north = area.site.grid.bounds_m
    centres_m = grid.centres().reshape(*grid.shape, 2)
    half_m = grid.cell_m[0] / 2
    for count in range(grid.shape[0], 0, -1):
        lanes: list[Floats] = []
        for share in (np.arange(count) + 0.5) / count:
            row = int(share * grid.shape[0])
            if len(free_m := centres_m[row, ~area.site.blocked[row], 0]):
                x = np.arange(free_m[0] - half_m + 0.1, free_m[-1] + half_m, spacing_m)[:: -1 if len(lanes) % 2 else 1]
                lanes.append(np.c_[x, np.full_like(x, south + share * (north - south))])
        if lanes and sum(map(len, lanes)) * spacing_m + 2 * (north - south) <= distance_m:
            xy_m = np.concatenate(lanes)
            track_m = np.vstack([area.home_m, *(lane[[0, -1]] for lane in lanes), area.home_m])
            return LawnMower(xy_m[~area.site.blocked.flat[grid.cells(xy_m)]], track_m)
    raise RadiomapError(f"{distance_m:g} m do not allow a lawn-mower one lane")
