"""A quick stand-in for the map's final error: Σ need / √density, over blocks of cells.

Density is the track, blurred: each metre of it adds (r² + core²)^(−3/2), less that value at `reach`, to the blocks
at a distance r within reach. A block's error then grows in proportion to its distance from a lone straight track.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from radiomap_ros.arrays import Floats
from radiomap_ros.site.grid import Grid

Singles = NDArray[np.float32]
# Unless they are inlined, kernels round differently when just compiled and when cached, and a seed does not repeat.
kernel = njit(cache=True, nogil=True, fastmath=True, forceinline=True, error_model="numpy")
# In lanes, the mean gap between neighbouring tracks. Chosen on simulated flights over the training worlds.
_BLOCK = 0.2
_CORE = 0.15
_REACH = 1.5
_FLOOR = 0.1


class Field(NamedTuple):
    """Lengths are in lanes, from the first block's centre. Arrays are `[row, column]`."""

    need: Singles
    density: Singles
    block: tuple[float, float]  # east, north
    core: float
    reach: float


def error_field(grid: Grid, need: Floats, lane_m: float) -> tuple[Field, Floats]:
    """The field before any flight, from `[row, column]` needs; and its origin in metres."""
    cells = np.maximum(np.round(_BLOCK * lane_m / np.array(grid.cell_m)), 1).astype(int)
    for axis, step in enumerate(cells[::-1]):
        need = np.add.reduceat(need, np.arange(0, grid.shape[axis], step), axis)
    east, north = (cells * grid.cell_m / lane_m).tolist()
    core = max(_CORE, 0.7 * east, 0.7 * north)  # or else tracks would chase the blocks' centres
    shares = np.ascontiguousarray(need / need.sum(), np.float32)
    density = np.full(need.shape, _FLOOR, np.float32)
    field = Field(shares, density, (east, north), core, max(_REACH, 3 * core))
    return field, grid.origin_m + cells * grid.cell_m / 2


def add_track(field: Field, starts: Floats, ends: Floats) -> None:
    """Add `[n, 2]` segments."""
    _add_each(field, np.c_[starts, ends, np.ones(len(starts))])


def error(field: Field) -> float:
    return float((field.need / np.sqrt(field.density)).sum())


def elasticity(field: Field) -> float:
    """The error that the track would remove if it were twice as dense, to first order."""
    return float((field.need * (field.density - _FLOOR) * field.density**-1.5).sum() / 2)


@kernel
def new_scratch(field: Field) -> Singles:
    return np.empty((5, field.need.size), np.float32)


@kernel
def _add_each(field: Field, segments: Floats) -> None:
    scratch = new_scratch(field)
    for k in range(len(segments)):
        try_change(field, segments[k : k + 1], scratch)
        keep_change(field, segments[k : k + 1], scratch)


@kernel
def try_change(field: Field, segments: Floats, scratch: Singles) -> float:
    """How the error would change. Each segment is (x₀, y₀, x₁, y₁, sign): added if the sign is 1, removed if −1."""
    south, north, west, east = _window(field, segments)
    count = (north - south) * (east - west)
    x = scratch[0, :count]
    y = scratch[1, :count]
    need = scratch[2, :count]
    old = scratch[3, :count]
    new = scratch[4, :count]
    k = np.uint64(0)
    for row in range(np.uint64(south), np.uint64(north)):
        for column in range(np.uint64(west), np.uint64(east)):
            x[k] = column * field.block[0]
            y[k] = row * field.block[1]
            need[k] = field.need[row, column]
            old[k] = field.density[row, column]
            new[k] = old[k]
            k += np.uint64(1)
    for index in range(len(segments)):
        _deposit(field, segments[index], x, y, new)
    change = np.float32(0)
    least = np.float32(_FLOOR / 2)
    for i in range(count):
        change += need[i] / np.sqrt(max(new[i], least)) - need[i] / np.sqrt(max(old[i], least))
    return float(change)


@kernel
def keep_change(field: Field, segments: Floats, scratch: Singles) -> None:
    """Make the change that was last tried."""
    south, north, west, east = _window(field, segments)
    for row in range(south, north):
        for column in range(west, east):
            field.density[row, column] = scratch[4, (row - south) * (east - west) + column - west]


@kernel
def _window(field: Field, segments: Floats) -> tuple[int, int, int, int]:
    """The rows and columns within reach of the segments."""
    west = south = 1e30
    east = north = -1e30
    for k in range(len(segments)):
        west = min(west, segments[k, 0], segments[k, 2])
        east = max(east, segments[k, 0], segments[k, 2])
        south = min(south, segments[k, 1], segments[k, 3])
        north = max(north, segments[k, 1], segments[k, 3])
    rows, columns = field.need.shape
    return (
        min(max(int((south - field.reach) / field.block[1] + 1), 0), rows),
        min(max(int((north + field.reach) / field.block[1] + 1), 0), rows),
        min(max(int((west - field.reach) / field.block[0] + 1), 0), columns),
        min(max(int((east + field.reach) / field.block[0] + 1), 0), columns),
    )


@kernel
def _deposit(field: Field, segment: Floats, x: Singles, y: Singles, density: Singles) -> None:
    """The blur, integrated along a segment in closed form. Single precision lets the loop vectorise."""
    single = np.float32
    x0 = single(segment[0])
    y0 = single(segment[1])
    dx = segment[2] - segment[0]
    dy = segment[3] - segment[1]
    length = single(np.sqrt(dx * dx + dy * dy) + 1e-12)
    sign = single(segment[4])
    east = single(dx / length)
    north = single(dy / length)
    core2 = single(field.core**2)
    reach2 = single(field.reach**2)
    rim = single(1) / ((reach2 + core2) * np.sqrt(reach2 + core2))
    for k in range(len(x)):
        along = (x[k] - x0) * east + (y[k] - y0) * north
        across = (x[k] - x0) * north - (y[k] - y0) * east
        half = np.sqrt(max(reach2 - across * across, single(0)))
        soft2 = across * across + core2
        low = min(max(-along, -half), half)
        high = min(max(length - along, -half), half)
        swept = high / np.sqrt(high * high + soft2) - low / np.sqrt(low * low + soft2)
        density[k] += sign * (swept / soft2 - rim * (high - low))
