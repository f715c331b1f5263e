"""Σ and ΣTΣ among a few probes, from one multifrontal elimination of a window that keeps no factor.

A probe is a sparse column, such as a candidate's unit vector. Each joins the system as a node that is never eliminated,
so the Schur complement that is left on the probes is BᵀΣB. ΣTΣ is −dΣ/dε for Λ + εT, so each step is differentiated.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from numba import njit

from radiomap_ros.arrays import Floats, Ints
from radiomap_ros.belief.stencil import Stencil
from radiomap_ros.planning.search.blas import transposed_product
from radiomap_ros.site.grid import STEPS

_LEAF_CELLS = 16
_PANEL = 48  # rows of a triangle that one product fills
_STEPS = np.array(STEPS)
_jit = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
# Once glibc has freed a block this large, it recycles smaller ones. Fresh pages would double the time of a plan.
np.empty(31 * 2**20, np.uint8)


class Probes(NamedTuple):
    """Both are `[layer, row, column]`. In each layer a cell has an entry in at most one probe."""

    number: Ints  # of that probe, or −1
    entry: Floats


class _Window(NamedTuple):
    """Nodes are numbered as they are eliminated, and the probes come last."""

    diagonal: Floats
    coupling: Floats
    weights: Floats
    probes: Probes
    node: Ints  # [row, column]
    place: Ints  # [node]: in the front at hand, or −1


class _Update(NamedTuple):
    """What eliminating a rectangle leaves on the nodes around it. The matrices are set on and above the diagonal."""

    nodes: Ints  # ascending
    taken: Floats  # off their precision
    folded: Floats  # the rectangle's task weights, as seen through them


_Halves = tuple[_Update, _Update]
_NOTHING = _Update(np.empty(0, np.int64), np.empty((0, 0)), np.empty((0, 0)))  # each half of a leaf


def condense(stencil: Stencil, weights: Floats, probes: Probes, covariance: Floats, gram: Floats) -> None:
    """Fill in the upper triangles of BᵀΣB and BᵀΣTΣB, which have a row for each probe. Each half gets a thread."""
    parts, node = _dissect(*weights.shape)
    diagonal, coupling, weights = map(np.ascontiguousarray, (stencil.diagonal, stencil.coupling, weights))
    window = _Window(diagonal, coupling, weights, probes, node, np.full(node.size + len(covariance), -1))
    whole = _Update(node.size + np.arange(len(covariance)), covariance, gram)
    if len(parts) == 1:
        _join(window, parts[0], (_NOTHING, _NOTHING), whole)
        return
    middle = np.flatnonzero(np.cumsum(1 - parts[:-1, 4]) == 1)[-1] + 1  # where only one update was last pending
    with ThreadPoolExecutor(1) as thread:
        first = thread.submit(_reduce, window._replace(place=window.place.copy()), parts[:middle], _NOTHING)
        second = _reduce(window, parts[middle:-1], _NOTHING)
    _join(window, parts[-1], (first.result(), second), whole)


@_jit
def _reduce(window: _Window, parts: Ints, nothing: _Update) -> _Update:
    """Eliminate the parts of one rectangle."""
    pending = [nothing]
    for part in parts:
        halves = (pending.pop(), pending.pop()) if part[4] else (nothing, nothing)
        nodes = _around(window, part, halves)
        pending.append(_Update(nodes, np.empty((len(nodes), len(nodes))), np.empty((len(nodes), len(nodes)))))
        _join(window, part, halves, pending[-1])
    return pending[-1]


@_jit
def _join(window: _Window, part: Ints, halves: _Halves, update: _Update) -> None:
    """Eliminate a part's own cells, and fill in its update."""
    own, own_weights = _assemble(window, part, halves, update.nodes)
    _eliminate(own, own_weights, update)
    for half in halves:
        _pass_on(window.place, len(own), half, update)
    window.place[update.nodes] = -1


@_jit
def _dissect(rows: int, columns: int) -> tuple[Ints, Ints]:
    """The parts, each after its halves: south, north, west, east and the number of halves. And each cell's node."""
    parts = np.empty((rows * columns, 5), np.int64)
    node = np.empty((rows, columns), np.int64)
    first = len(parts)
    left = node.size
    waiting = [(0, rows, 0, columns)]
    while waiting:
        south, north, west, east = waiting.pop()
        halves = 0 if (north - south) * (east - west) <= _LEAF_CELLS else 2
        if halves and north - south >= east - west:
            cut = (south + north) // 2
            waiting.extend([(south, cut, west, east), (cut + 1, north, west, east)])
            south, north = cut, cut + 1
        elif halves:
            cut = (west + east) // 2
            waiting.extend([(south, north, west, cut), (south, north, cut + 1, east)])
            west, east = cut, cut + 1
        first -= 1
        parts[first] = south, north, west, east, halves
        left -= (north - south) * (east - west)
        for row in range(south, north):
            for column in range(west, east):
                node[row, column] = left + (row - south) * (east - west) + column - west
    return parts[first:], node


@_jit
def _around(window: _Window, part: Ints, halves: _Halves) -> Ints:
    """The later nodes that a part or its halves touch, in order."""
    south, north, west, east, _ = part
    rows, columns = window.node.shape
    last = window.node[north - 1, east - 1]
    room = (north - south + 2) * (east - west + 2) * (1 + len(window.probes.number))
    for half in halves:
        room += len(half.nodes)
    nodes = np.empty(room, np.int64)
    count = 0
    for half in halves:
        for other in half.nodes:
            count = _insert(nodes, count, other, last, window.place)
    for row in range(max(south - 1, 0), min(north + 1, rows)):
        for column in range(max(west - 1, 0), min(east + 1, columns)):
            count = _insert(nodes, count, window.node[row, column], last, window.place)
    for layer in range(len(window.probes.number)):
        for row in range(south, north):
            for column in range(west, east):
                probe = window.probes.number[layer, row, column]
                if probe >= 0:
                    count = _insert(nodes, count, window.node.size + probe, last, window.place)
    return nodes[:count]


@njit(cache=True, _nrt=False)  # type: ignore[call-overload]
def _insert(nodes: Ints, count: int, node: int, last: int, place: Ints) -> int:
    """Into the first `count` of the ascending `nodes`, if it is after `last` and has no place. Returns their count."""
    if node <= last or place[node] >= 0:
        return count
    place[node] = 0
    k = count
    while k and nodes[k - 1] > node:
        nodes[k] = nodes[k - 1]
        k -= 1
    nodes[k] = node
    return count + 1


@_jit
def _assemble(window: _Window, part: Ints, halves: _Halves, around: Ints) -> tuple[Floats, Floats]:
    """The part's rows of −Λ and of T, from the diagonal on. Columns are its own cells, then the nodes around."""
    south, north, west, east, _ = part
    rows, columns = window.node.shape
    first = window.node[south, west]
    count = (north - south) * (east - west)
    place = window.place
    for k in range(count):
        place[first + k] = k
    for k, node in enumerate(around):
        place[node] = count + k
    own = np.zeros((count, count + len(around)))
    weights = np.zeros((count, count + len(around)))
    for k in range(count):
        row = south + k // (east - west)
        column = west + k % (east - west)
        own[k, k] = -window.diagonal[row, column]
        weights[k, k] = window.weights[row, column]
        for step in range(len(_STEPS)):
            for sign in (1, -1):
                r = row + sign * _STEPS[step, 0]
                c = column + sign * _STEPS[step, 1]
                if 0 <= r < rows and 0 <= c < columns and window.node[r, c] > first + k:
                    tail = (step, row, column) if sign > 0 else (step, r, c)
                    own[k, place[window.node[r, c]]] = window.coupling[tail]
        for layer in range(len(window.probes.number)):
            probe = window.probes.number[layer, row, column]
            if probe >= 0:
                own[k, place[window.node.size + probe]] = window.probes.entry[layer, row, column]
    for half in halves:
        _add_rows(half, range(np.searchsorted(half.nodes, first + count)), place[half.nodes], own, weights)
    return own, weights


@_jit
def _pass_on(place: Ints, own_cells: int, half: _Update, update: _Update) -> None:
    """Add the rows of a half's update that its parent did not eliminate."""
    places = place[half.nodes] - own_cells
    _add_rows(half, range(np.searchsorted(places, 0), len(places)), places, update.taken, update.folded)


@_jit
def _add_rows(half: _Update, rows: range, places: Ints, taken: Floats, folded: Floats) -> None:
    for i in rows:
        row = np.uint64(places[i])  # unsigned indices spare the check for negative ones
        for j in range(np.uint64(i), np.uint64(len(places))):
            taken[row, np.uint64(places[j])] += half.taken[np.uint64(i), j]
            folded[row, np.uint64(places[j])] += half.folded[np.uint64(i), j]


@_jit
def _eliminate(own: Floats, weights: Floats, update: _Update) -> None:
    """With rows [−A, K] and [W, V], and Z = A⁻¹K: `taken` is KᵀZ, and `folded` is ZᵀH + HᵀZ for H = WZ / 2 + V."""
    count = len(own)
    width = len(update.nodes)
    sizes = np.empty(6, np.int32)
    inverse = np.empty((count, count))
    for i in range(count):
        for j in range(i, count):
            inverse[i, j] = inverse[j, i] = -own[i, j]
            weights[j, i] = weights[i, j]
    _invert(inverse)
    stack = np.empty((3 * count, width))  # Z, H and Z again, so that one product gives the sum of two
    influence = stack[:count]
    transposed_product(inverse, own[:, count:], influence, sizes)
    transposed_product(weights[:, :count], influence, stack[count : 2 * count], sizes)
    for i in range(count):
        half_weighted = stack[count + i]
        again = stack[2 * count + i]
        beyond = weights[i, count:]
        for j in range(width):
            half_weighted[j] = half_weighted[j] / 2 + beyond[j]
            again[j] = influence[i, j]
    for top in range(0, width, _PANEL):
        panel = slice(top, top + _PANEL)
        transposed_product(own[:, count:][:, panel], influence[:, top:], update.taken[panel, top:], sizes)
        transposed_product(stack[: 2 * count, panel], stack[count:, top:], update.folded[panel, top:], sizes)


@_jit
def _invert(matrix: Floats) -> None:
    """In place, by Gauss–Jordan. A definite matrix needs no pivoting, and LAPACK is slow on small ones."""
    pivot_row = np.empty(len(matrix))
    for k in range(len(matrix)):
        scale = 1 / matrix[k, k]
        matrix[k, k] = 1.0
        for j in range(len(matrix)):
            pivot_row[j] = matrix[k, j] * scale
        for i in range(len(matrix)):
            factor = matrix[i, k]
            matrix[i, k] = 0.0
            for j in range(len(matrix)):
                matrix[i, j] -= factor * pivot_row[j]
        for j in range(len(matrix)):
            matrix[k, j] = pivot_row[j]
