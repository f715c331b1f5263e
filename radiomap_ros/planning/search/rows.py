"""Rim elimination, one row at a time: the covariance and Gram matrix of hundreds of cells in two sweeps.

A window's Λ is block-tridiagonal, so each row is the rim of all the rows south of it. Sweeping north eliminates
those rows and folds their task weights onto the rim. Sweeping back south carries every candidate's response along.
"""

import numpy as np
from numba import njit

from radiomap_ros.arrays import Floats, Ints
from radiomap_ros.belief.stencil import Stencil


class RowElimination:
    def __init__(self, stencil: Stencil) -> None:
        self._coupling = stencil.coupling
        self._inverse, self._influence = _eliminate(np.ascontiguousarray(stencil.diagonal), stencil.coupling)

    def solve(self, targets: Floats) -> Floats:
        """Λ⁻¹ times `[cells, columns]`."""
        by_row = np.ascontiguousarray(targets).reshape(*self._inverse.shape[:2], -1)
        return _solve(self._inverse, self._influence, self._coupling, by_row).reshape(targets.shape)

    def products(self, weights: Floats, cells: Ints, covariance: Floats, gram: Floats) -> None:
        """Fill the upper triangles of Σ and ΣTΣ among ascending `cells`."""
        _products(self._inverse, self._influence, np.ascontiguousarray(weights), cells, covariance, gram)


@njit(cache=True, fastmath=True)
def _eliminate(diagonal: Floats, coupling: Floats) -> tuple[Floats, Floats]:
    """Given the next row, row r has covariance `inverse[r]` and mean `influence[r] @ x[r + 1]`."""
    rows, width = diagonal.shape
    inverse = np.empty((rows, width, width))
    influence = np.empty((rows, width, width))
    block = np.zeros((width, width))
    for r in range(rows):
        for c in range(width):
            block[c, c] += diagonal[r, c]
            if c + 1 < width:
                block[c, c + 1] -= coupling[0, r, c]
                block[c + 1, c] -= coupling[0, r, c]
        inverse[r] = np.linalg.inv(block)
        _pass_north(coupling[:, r], inverse[r], 1.0, block)
        influence[r] = block.T
        _pass_north(coupling[:, r], influence[r], -1.0, block)
    return inverse, influence


@njit(cache=True, fastmath=True)
def _pass_north(coupling: Floats, values: Floats, sign: float, out: Floats) -> None:
    """out = sign · Lᵀ values, where L holds the couplings from one row to the next."""
    width = len(values)
    for c in range(width):
        west = max(c - 1, 0)
        east = min(c + 1, width - 1)
        from_west = sign * coupling[3, west] * (c > 0)
        from_east = sign * coupling[1, east] * (c + 1 < width)
        from_south = sign * coupling[2, c]
        for k in range(values.shape[1]):
            out[c, k] = from_west * values[west, k] + from_south * values[c, k] + from_east * values[east, k]


@njit(cache=True)
def _solve(inverse: Floats, influence: Floats, coupling: Floats, targets: Floats) -> Floats:
    x = np.empty_like(targets)
    carried = np.zeros_like(targets[0])
    for r in range(len(x)):
        _add(targets[r].ravel(), carried.ravel())
        np.dot(inverse[r], carried, x[r])
        _pass_north(coupling[:, r], x[r], 1.0, carried)
    for r in range(len(x) - 2, -1, -1):
        np.dot(influence[r], x[r + 1], carried)
        _add(carried.ravel(), x[r].ravel())
    return x


@njit(cache=True)
def _folded_weights(influence: Floats, weights: Floats, rows: int) -> Floats:
    """Each row's task weights plus those of the rows south of it, as seen through them: T + ZᵀTZ."""
    folded = np.zeros((rows, weights.shape[1], weights.shape[1]))
    for r in range(rows):
        if r:
            np.dot(influence[r - 1].T, folded[r - 1] @ influence[r - 1], folded[r])
        for c in range(weights.shape[1]):
            folded[r, c, c] += weights[r, c]
    return folded


@njit(cache=True, fastmath=True)
def _products(
    inverse: Floats, influence: Floats, weights: Floats, cells: Ints, covariance: Floats, gram: Floats
) -> None:
    """ΣTΣ is −dΣ/dε for Λ + εT, so it follows the recursion for Σ, differentiated."""
    rows, width = weights.shape
    count = len(cells)
    folded = _folded_weights(influence, weights, rows)
    row_covariance = np.zeros((width, width))
    row_gram = np.zeros((width, width))
    # Column j holds Σ, or ΣTΣ, between this row and candidate `first + j`, for the candidates from this row on.
    responses = np.empty((width, 0))
    echoes = np.empty((width, 0))
    first = count
    for r in range(rows - 1, cells[0] // width - 1, -1):
        step = influence[r]
        bend = inverse[r] @ folded[r]
        inherited = step @ row_covariance @ step.T
        row_covariance = inverse[r] + inherited
        half = bend @ (row_covariance + inherited)
        row_gram = step @ row_gram @ step.T + (half + half.T) / 2
        responses = step @ responses
        here = np.searchsorted(cells, r * width)
        columns = cells[here:first] - r * width
        echoes = _prepended(row_gram, columns, step @ echoes, bend @ responses)
        responses = _prepended(row_covariance, columns, responses, responses[:0])
        for k in range(len(columns)):
            _copy(responses[columns[k]], covariance[here + k, here:])
            _copy(echoes[columns[k]], gram[here + k, here:])
        first = here


@njit(cache=True, fastmath=True)
def _prepended(block: Floats, columns: Ints, old: Floats, extra: Floats) -> Floats:
    """`block[:, columns]` beside `old + extra`; `extra` may have no rows."""
    joined = np.empty((len(block), len(columns) + old.shape[1]))
    for c in range(len(block)):
        for k in range(len(columns)):
            joined[c, k] = block[c, columns[k]]
        tail = joined[c, len(columns) :]
        _copy(old[c], tail)
        if len(extra):
            _add(extra[c], tail)
    return joined


@njit(cache=True, inline="always")
def _copy(source: Floats, target: Floats) -> None:
    """Several times faster than Numba's slice assignment."""
    for k in range(len(source)):
        target[k] = source[k]


@njit(cache=True, inline="always")
def _add(source: Floats, target: Floats) -> None:
    for k in range(len(source)):
        target[k] += source[k]
