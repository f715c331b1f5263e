"""The bounded set of references (HGAT eq. 14), and the choice among them for each target (eq. 15)."""

from typing import Literal

import numpy as np
from scipy.spatial import KDTree

from radiomap_ros.arrays import Bools, Floats, Ints
from radiomap_ros.belief.evidence import Evidence
from radiomap_ros.belief.factors import Noise
from radiomap_ros.estimation.correction.mast import Mast
from radiomap_ros.site.grid import Grid

NEAREST = 12
ON_RAY = 12
REFERENCES = NEAREST + ON_RAY
BUDGET = 8192
Sampler = Literal["uniform", "random"]
_RAY_STRETCH = 12.0
_OFF_MAST = 1e-3  # in cells: the mast itself has no bearing


def sample(grid: Grid, cells: Ints, budget: int = BUDGET, sampler: Sampler = "uniform") -> Ints:
    """At most `budget` of the cells. Each has a fixed lot, so a new reading displaces few others."""
    if len(cells) <= budget:
        return cells
    cells = cells[np.argsort(_lots(cells))]
    rank = np.zeros(len(cells))
    if sampler == "uniform":  # the first cell of every large square, then of every smaller one
        rows, columns = np.divmod(cells, grid.shape[1])
        for level in range(1, max(grid.shape).bit_length()):
            squares = (rows >> level) * grid.shape[1] + (columns >> level)
            _, firsts = np.unique(squares, return_index=True)
            rank[firsts] = -level
    return np.sort(cells[np.argsort(rank, kind="stable")[:budget]])


class Scaffold:
    """A snapshot of at least `REFERENCES` references. A place is east + i · north of the mast, in cells' sides (R₀)."""

    def __init__(self, grid: Grid, evidence: Evidence, noise: Noise, mast: Mast, sampler: Sampler = "uniform") -> None:
        self.grid = grid
        self.mast = mast
        self.unit_m = float(np.sqrt(np.prod(grid.cell_m)))
        self.cells = cells = sample(grid, evidence.cells, BUDGET, sampler)
        self.level_dbm = evidence.level_dbm(cells)
        self.variance = 1 / evidence.precision(noise, cells)
        self.sight = np.sign(evidence.clear[cells] - evidence.obstructed[cells])  # 1 clear, −1 obstructed, 0 unknown
        self.floor_dbm = float(np.percentile(self.level_dbm, 0.5))
        # A nudge breaks the grid's ties in distance, the same way whatever else is measured.
        self.places = self.place(grid.centres(cells)) + 1e-4 * np.exp(2j * np.pi * _lots(cells))
        self._ground_tree, self._polar_tree = map(KDTree, _metrics(self.places))

    def place(self, xy_m: Floats) -> np.ndarray:
        return (xy_m - self.mast[:2]) @ np.array([1, 1j]) / self.unit_m + _OFF_MAST

    def position_m(self, places: np.ndarray) -> tuple[Floats, Floats]:
        """East and north: the inverse of `place`."""
        offsets_m = (places - _OFF_MAST) * self.unit_m
        return offsets_m.real + self.mast.east_m, offsets_m.imag + self.mast.north_m

    def choose(self, places: np.ndarray) -> tuple[Ints, Floats]:
        """`[target, REFERENCES]`: the nearest, then others along the target's ray. And each search's reach."""
        ground, polar = _metrics(places)
        near_reach, near = self._ground_tree.query(ground, NEAREST)
        ray_reach, ray = self._polar_tree.query(polar, REFERENCES)
        repeated = (ray[:, :, None] == near[:, None]).any(2)
        fresh = np.argsort(repeated, axis=1, kind="stable")[:, :ON_RAY]
        rows = np.arange(len(places))[:, None]
        return np.c_[near, ray[rows, fresh]], np.c_[near_reach[:, -1], ray_reach[rows, fresh[:, -1:]]]

    def touched(self, earlier: "Scaffold", places: np.ndarray, reach: Floats) -> Bools:
        """The targets whose references differ from those that they had, with that reach, in an earlier scaffold."""
        if self.mast != earlier.mast:
            return np.ones(len(places), bool)
        _, now, then = np.intersect1d(self.cells, earlier.cells, assume_unique=True, return_indices=True)
        same = (self._content()[now] == earlier._content()[then]).all(1)
        changed = np.r_[np.delete(self.places, now[same]), np.delete(earlier.places, then[same])]
        gaps = [KDTree(new).query(old)[0] for new, old in zip(_metrics(changed), _metrics(places), strict=True)]
        return np.asarray((np.transpose(gaps) <= reach + 1e-9).any(1))

    def _content(self) -> Floats:
        return np.c_[self.level_dbm, self.variance, self.sight]


def _metrics(places: np.ndarray) -> tuple[Floats, Floats]:
    """Points whose distances are those on the ground, and those in a log-polar frame that is short along rays."""
    ranges = abs(places)
    polar = np.c_[places.real / ranges, places.imag / ranges, np.log(ranges + 1) / _RAY_STRETCH]
    return np.c_[places.real, places.imag], polar


def _lots(cells: Ints) -> Floats:
    return np.asarray(np.sin(cells * 12.9898) * 43758.5453 % 1)
