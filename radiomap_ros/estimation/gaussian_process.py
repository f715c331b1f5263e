"""A stationary Gaussian process of several scales and directions, whose mean is smoother than a membrane's."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.fft import fft, ifft, irfft, next_fast_len, rfft, rfft2
from scipy.sparse.linalg import LinearOperator, cg

from radiomap_ros.arrays import Floats, Ints
from radiomap_ros.estimation.vecchia import conditioning_groups, fit_variances, matern
from radiomap_ros.site.grid import Grid

# Matérn-3/2 parts, as (length in shares of the map's side, elongation, direction). Beams and streets are elongated.
_ROUND = [(length / 128, 1.0, 0.0) for length in (1.5, 4, 10, 25, 64, 160)]
_ELONGATED = [(14 / 128, 2.0, turn * np.pi / 4) for turn in range(4)]
_SHORTEST_CELLS = 1.5  # a shorter part cannot be told from noise, and would put that in the map
_NEIGHBOURS = 16
_MOST_GROUPS = 2000
_CELLS_TO_ELONGATE = 400
_BATCH = 20_000


@dataclass(frozen=True, eq=False)
class Process:
    shapes: Floats  # [part, 3]: length in metres, elongation, direction in radians
    variances: Floats  # [part], in dB²
    nugget: float  # each cell's own variance, beyond its readings' noise

    def mean_dbm(self, grid: Grid, cells: Ints, levels: Floats, variances: Floats) -> Floats:
        """`[row, column]`: ordinary kriging of the cells' levels, at a cost near linear in the cells."""
        rows, columns = grid.shape
        kernel = self._kernel(grid) + levels.var() + 1.0  # a constant part stands for the unknown mean
        height, width = kernel.shape
        spectrum = rfft2(kernel).real

        def spread(weights: Floats) -> Floats:
            """A convolution, an axis at a time so that no row of padding is transformed."""
            image = np.zeros(grid.shape)
            image.flat[cells] = weights
            product = fft(rfft(image, width), height, axis=0) * spectrum
            return irfft(ifft(product, axis=0, overwrite_x=True)[:rows], width)[:, :columns]

        system = LinearOperator((len(cells),) * 2, lambda w: spread(w).flat[cells] + variances * w, dtype=float)
        whiten = _whitener(grid, cells, kernel, variances)
        inverse = LinearOperator(system.shape, lambda r: whiten.T @ (whiten @ r), dtype=float)
        weights, _ = cg(system, levels - levels.mean(), M=inverse, atol=1e-3 * len(cells) ** 0.5, maxiter=500)
        return levels.mean() + spread(weights)

    def _kernel(self, grid: Grid) -> Floats:
        """The covariance at every offset in rows and columns. A negative offset counts from the end."""
        rows, columns = grid.shape
        north = np.arange(rows)[:, None]
        east = np.arange(1 - columns, columns)
        half = np.zeros((rows, len(east)))
        for shape, variance in zip(self.shapes, self.variances, strict=True):
            half += variance * _correlation(east * grid.cell_m[0], north * grid.cell_m[1], shape)
        kernel = np.zeros([next_fast_len(2 * side - 1, real=True) for side in grid.shape])
        kernel[north, east] = kernel[-north, -east] = half
        kernel[0, 0] += self.nugget
        return kernel


def fit_process(grid: Grid, cells: Ints, levels: Floats, variances: Floats) -> Process:
    """By maximum likelihood, given each level's own variance."""
    shapes = np.array(_ROUND + _ELONGATED * (len(cells) >= _CELLS_TO_ELONGATE))
    shapes[:, 0] = np.maximum(shapes[:, 0] * np.sqrt(grid.size), _SHORTEST_CELLS) * np.sqrt(np.prod(grid.cell_m))
    # Ranks spaced ever wider: early points are far apart and show the long scales, late ones the short.
    ranks = np.arange(_NEIGHBOURS, len(cells))
    if len(ranks) > _MOST_GROUPS:
        steps = np.linspace(0, 1, _MOST_GROUPS)
        ranks = ranks[np.arange(_MOST_GROUPS) + ((len(ranks) - _MOST_GROUPS) * steps**2).astype(int)]
    groups = conditioning_groups(grid.centres(cells), _shuffled(cells), ranks, _NEIGHBOURS)
    north, east = _offsets(grid, cells[groups])
    width = 2 * grid.shape[1]
    identity = np.eye(_NEIGHBOURS + 1)
    distinct, places = np.unique(north * width + east + grid.shape[1], return_inverse=True)
    north, east = np.divmod(distinct, width)
    north_m = north * grid.cell_m[1]
    east_m = (east - grid.shape[1]) * grid.cell_m[0]
    table = np.array([*(_correlation(east_m, north_m, shape) for shape in shapes), (north_m == 0) & (east_m == 0)])
    parts = np.take(table, places.reshape(len(groups), *identity.shape), axis=1)
    fixed = levels.var() + identity * variances[groups][:, None]
    weights = fit_variances(parts, fixed, (levels - levels.mean())[groups])
    return Process(shapes, weights[:-1], float(weights[-1]))


def _correlation(east_m: np.ndarray, north_m: np.ndarray, shape: Floats) -> Floats:
    length_m, elongation, direction = shape
    cos = np.cos(direction)
    sin = np.sin(direction)
    along = (east_m * cos + north_m * sin) / elongation
    across = (north_m * cos - east_m * sin) * elongation
    return matern(np.sqrt(along**2 + across**2), 1.0, length_m)


def _whitener(grid: Grid, cells: Ints, kernel: Floats, variances: Floats) -> sp.csr_array:
    """Vecchia's sparse W, with WᵀW close to the inverse covariance: a preconditioner."""
    order = _shuffled(cells)
    first = min(_NEIGHBOURS, len(cells))

    def covariance(groups: Ints) -> Floats:
        return kernel[_offsets(grid, cells[groups])] + np.eye(groups.shape[1]) * variances[groups][:, None]

    def rows(weights: Floats, groups: Ints) -> sp.csr_array:
        starts = np.arange(len(groups) + 1) * groups.shape[1]
        return sp.csr_array((weights.ravel(), groups.ravel(), starts), (len(groups), len(cells)))

    root = np.linalg.cholesky(covariance(order[None, :first])[0])
    blocks = [rows(np.linalg.inv(root), np.tile(order[:first], (first, 1)))]
    for start in range(first, len(cells), _BATCH):
        ranks = np.arange(start, min(start + _BATCH, len(cells)))
        groups = conditioning_groups(grid.centres(cells), order, ranks, first)
        last = np.linalg.solve(covariance(groups), np.eye(first + 1)[None, :, -1:])[..., 0]
        blocks.append(rows(last / np.sqrt(last[:, -1:]), groups))
    return sp.csr_array(sp.vstack(blocks))


def _offsets(grid: Grid, groups: Ints) -> tuple[Ints, Ints]:
    """`[group, member, member]` rows and columns between the members of each group of cells."""
    rows, columns = np.divmod(groups, grid.shape[1])
    return rows[:, :, None] - rows[:, None], columns[:, :, None] - columns[:, None]


def _shuffled(cells: Ints) -> Ints:
    return np.random.default_rng(0).permutation(len(cells))
