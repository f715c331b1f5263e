"""The paper's routes: hops between unmeasured cells, with one reading at each."""

import time
from dataclasses import replace
from functools import cache

import numpy as np
from numba import njit
from numpy.typing import ArrayLike
from scipy import ndimage

from radiomap_ros.arrays import Bools, Ints
from radiomap_ros.belief.belief import Belief
from radiomap_ros.errors import RadiomapError
from radiomap_ros.planning.plan import Plan, Status
from radiomap_ros.planning.search.actions import Actions
from radiomap_ros.planning.search.certify import Limits, Method, best_route

MOST_STEPS = 16
MOST_HOPS = 8
_WORK_AFTER_A_LIMIT = 4096  # prefixes, for each shorter horizon


def plan_route(
    belief: Belief,
    start: int,
    horizon: int = 4,
    hops: int = 3,
    *,
    blocked: ArrayLike | None = None,
    distance_m: float = np.inf,
    limits: Limits | None = None,
    method: Method | None = None,
) -> Plan:
    """The best `horizon` unmeasured cells, each at most `hops` from the last, with no `blocked` cell on the way.

    Where no route has that many steps, the longest ones compete. At a dead end the plan is a transit to one distant
    cell, which the caller reaches around any obstacles.
    """
    grid = belief.grid
    begun = time.perf_counter()
    if horizon not in range(1, MOST_STEPS + 1) or hops not in range(1, MOST_HOPS + 1) or not distance_m >= 0:
        raise RadiomapError(f"horizon must be 1 to {MOST_STEPS}, hops 1 to {MOST_HOPS}, and distance_m not negative")
    if np.ndim(start) or (blocked is not None and np.size(blocked) != grid.size):
        raise RadiomapError(f"start must be one flat cell index, and blocked must have {grid.size} entries")
    start = int(grid.checked(start))
    walls = np.broadcast_to(False, grid.shape)
    if blocked is not None:
        walls = np.asarray(blocked, bool).reshape(grid.shape)
    if walls.flat[start]:
        raise RadiomapError(f"the start, cell {start}, is blocked")
    limits = limits or Limits()
    undecided: list[Plan] = []  # longer searches that met a limit before they found any route
    for steps in range(int(horizon), 0, -1):
        actions = _waypoint_actions(belief, walls, start, steps, int(hops))
        left_s = limits.seconds and max(limits.seconds - (time.perf_counter() - begun), 1e-9)
        work = min(limits.most_prefixes, _WORK_AFTER_A_LIMIT) if undecided else limits.most_prefixes
        plan = best_route(
            belief, actions, steps, distance_m, replace(limits, seconds=left_s, most_prefixes=work), method
        )
        if len(plan.cells):
            break
        undecided += [plan] * (plan.status != Status.NO_ROUTE)
    else:
        plan = _escape(belief, walls, start, distance_m)
    if undecided and len(plan.actions):  # a longer route may exist, and its bound counts
        plan = replace(plan, status=undecided[0].status, gap=max(plan.gap, *(longer.gap for longer in undecided)))
    return replace(plan, seconds=time.perf_counter() - begun)


def unmeasured(belief: Belief, cells: Ints | slice = slice(None)) -> Bools:
    return np.all([channel.evidence.count[cells] == 0 for channel in belief.channels.values()], 0)


def _waypoint_actions(belief: Belief, blocked: Bools, start: int, steps: int, hops: int) -> Actions:
    grid = belief.grid
    radius = steps * hops
    row, column = divmod(start, grid.shape[1])
    rows, columns = grid.shape
    south = max(row - radius, 0)
    west = max(column - radius, 0)
    north = min(row + radius + 1, rows)
    east = min(column + radius + 1, columns)
    window = np.arange(south, north)[:, None] * columns + np.arange(west, east)
    walls = blocked[south:north, west:east].copy()
    wanted = unmeasured(belief, window) & ~walls & (window != start)
    offsets, crossed = _moves(hops)
    stops, leaving, end, move = _chains(wanted, walls, row - south, column - west, steps, offsets, crossed)
    cells = window.ravel()[stops]
    count = len(end)
    length_m = np.hypot(*(offsets * grid.cell_m[::-1]).T)[move]
    return Actions(leaving, end, length_m, np.arange(count + 1), cells[end], np.ones(count), np.ones(count, bool))


@cache
def _moves(hops: int) -> tuple[Ints, Ints]:
    """Each move's (row, column) offset, and the offsets of the cells that it touches, padded with zeros."""
    square = np.mgrid[-hops : hops + 1, -hops : hops + 1].reshape(2, -1).T
    offsets = square[square.any(1)]
    crossed = np.zeros((len(offsets), 3 * hops + 1, 2), np.int64)
    for move, touched in zip(offsets, crossed, strict=True):
        between = (square * (square - move) <= 0).all(1)
        near_line = 2 * abs(square[:, 0] * move[1] - square[:, 1] * move[0]) <= abs(move).sum()
        touched[: (between & near_line).sum()] = square[between & near_line]
    return offsets, crossed


@njit(cache=True)
def _chains(
    wanted: Bools, walls: Bools, row: int, column: int, steps: int, offsets: Ints, crossed: Ints
) -> tuple[Ints, Ints, Ints, Ints]:
    """Breadth first from the start: each node's place in the window, `Actions.leaving` and `end`, and each move."""
    rows, columns = wanted.shape
    node = np.full((rows, columns), -1)
    stops = np.empty(wanted.size, np.int64)
    depth = np.zeros(wanted.size, np.int64)
    leaving = np.zeros(wanted.size + 1, np.int64)
    end, move = np.empty((2, wanted.size * len(offsets)), np.int64)
    stops[0] = row * columns + column
    nodes = 1
    count = 0
    at = 0
    walled = walls.any()
    while at < nodes:
        row, column = divmod(stops[at], columns)
        for k in range(len(offsets) if depth[at] < steps else 0):
            r = row + offsets[k, 0]
            c = column + offsets[k, 1]
            clear = 0 <= r < rows and 0 <= c < columns and wanted[r, c]
            for n in range(crossed.shape[1] if clear and walled else 0):
                clear &= not walls[row + crossed[k, n, 0], column + crossed[k, n, 1]]
            if clear:
                if node[r, c] < 0:
                    node[r, c] = nodes
                    stops[nodes] = r * columns + c
                    depth[nodes] = depth[at] + 1
                    nodes = nodes + 1
                end[count] = node[r, c]
                move[count] = k
                count = count + 1
        at += 1
        leaving[at] = count
    return stops[:nodes], leaving[: nodes + 1], end[:count], move[:count]


def _escape(belief: Belief, blocked: Bools, start: int, distance_m: float) -> Plan:
    """A transit to the unmeasured cell with the most uncertain surroundings."""
    grid = belief.grid
    regions = ndimage.label(~blocked)[0].ravel()
    away_m = np.linalg.norm(grid.centres() - grid.centres(start), axis=1)
    targets = np.flatnonzero(unmeasured(belief) & (regions == regions[start]) & (away_m > 0) & (away_m <= distance_m))
    if not len(targets):
        return Plan(Status.NO_ROUTE)
    risk = ndimage.gaussian_filter(belief.weights * (belief.posterior().std_db ** 2).sum(0), 2)
    return Plan(Status.TRANSIT, targets[[np.argmax(risk.flat[targets])]])
