"""Stationary factors and the noise, fitted to one channel's readings."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, k0

from radiomap_ros.arrays import Floats, Ints
from radiomap_ros.belief.evidence import Evidence
from radiomap_ros.belief.factors import Factors, Noise
from radiomap_ros.estimation.gaussian_process import Process, fit_process
from radiomap_ros.estimation.vecchia import Vecchia
from radiomap_ros.site.grid import Grid

FEWEST_CELLS = 30  # with fewer measured cells, typical values stand in for a fit
TYPICAL_LEVEL_DBM = -80.0
_TYPICAL_NOISE = Noise(reading=4.0, fading=4.0)
_LEAST_SPAN = 0.1  # of the map's side
_LEAST_NOISE = 0.05  # dB²
_FEWEST_VOTES = 30  # repeated readings that it takes to trust their scatter by itself
_UNPROVEN_FADING = 0.03  # of the scatter: too little to show in a map, and enough to cap a hover's certainty
_LATTICE_RADIUS = 0.09  # in cells: where the continuum's covariance equals the eight-connected lattice's variance


@dataclass(frozen=True)
class Membrane:
    """Equal factors everywhere. Their covariance is close to `scale · K₀(distance / length_m)`."""

    scale: float  # dB²
    length_m: float

    def factors(self, grid: Grid, evidence: Evidence, noise: Noise) -> Factors:
        edges = grid.edges()
        east_m, north_m = grid.cell_m
        offsets = np.diff(grid.centres(edges), axis=1)[:, 0]
        # Edge weights for the same stiffness in every direction, on rectangular cells too.
        aspect = north_m / east_m
        diagonal = min(north_m / east_m, east_m / north_m) / 3
        along_axes = [offsets[:, 1] == 0, offsets[:, 0] == 0]
        weight = np.select(along_axes, [aspect, 1 / aspect], 3 * diagonal) - 2 * diagonal
        stiffness = 1 / (2 * np.pi * self.scale)
        level = evidence.level_dbm(evidence.cells).mean() if evidence.count.any() else TYPICAL_LEVEL_DBM
        anchor = stiffness * east_m * north_m / self.length_m**2
        return Factors.from_edges(grid, (level, anchor), (edges, 1.0, stiffness * weight), noise)


def speaks_for_map(grid: Grid, cells: Ints) -> bool:
    """Whether these cells can show how the field varies. A hover's jitter fills many cells, and cannot."""
    if len(cells) < FEWEST_CELLS:
        return False
    return bool(np.ptp(np.divmod(cells, grid.shape[1]), axis=1).max() >= _LEAST_SPAN * max(grid.shape))


def fit_membrane(grid: Grid, evidence: Evidence, noise: Noise) -> Membrane:
    cells = evidence.cells
    cell_m = float(np.sqrt(np.prod(grid.cell_m)))
    if not speaks_for_map(grid, cells):
        return Membrane(20.0, 15 * cell_m)

    def covariance(distance_m: Floats, p: Floats) -> Floats:
        return p[0] * k0(np.maximum(distance_m, _LATTICE_RADIUS * cell_m) / p[1])

    levels = evidence.level_dbm(cells)
    variances = 1 / evidence.precision(noise, cells)
    bounds = [(0.05, 1e3), (cell_m, max(*grid.shape, 2) * cell_m)]
    start = [levels.var() / 4, 15 * cell_m]
    fitted = Vecchia(grid.centres(cells), levels).fit(covariance, lambda _: variances, start, bounds)
    return Membrane(*fitted.tolist())


def fit_noise(grid: Grid, evidence: Evidence) -> Noise:
    return fit_stationary(grid, evidence)[0]


def fit_stationary(grid: Grid, evidence: Evidence, noise: Noise | None = None) -> tuple[Noise, Process | None]:
    """The noise, unless it is given, and the field's process, unless too few cells are measured.

    What the process leaves unexplained is the readings' noise, unless repeated readings show that a cell keeps it.
    """
    repeats = _Repeats.of(evidence)
    cells = evidence.cells  # with those below sensitivity, or a field that is flat elsewhere would smooth them away
    if len(cells) < FEWEST_CELLS:
        return noise or Noise(repeats.trusted_db2 or _TYPICAL_NOISE.reading, _TYPICAL_NOISE.fading), None
    if noise:
        return noise, fit_process(grid, cells, evidence.level_dbm(cells), 1 / evidence.precision(noise, cells))
    variances = repeats.trusted_db2 / evidence.count[cells] + _LEAST_NOISE + evidence.depth_variance(cells)
    process = fit_process(grid, cells, evidence.level_dbm(cells), variances)
    scatter_db2 = repeats.trusted_db2 + process.nugget + _LEAST_NOISE
    return _divided(scatter_db2, repeats, len(cells)), replace(process, nugget=0.0)


class _Repeats(NamedTuple):
    """The scatter among the readings of one cell."""

    variance_db2: float
    votes: int  # its degrees of freedom

    @classmethod
    def of(cls, evidence: Evidence) -> "_Repeats":
        cells = np.flatnonzero((evidence.count > 1) & (evidence.censored == 0))
        count = evidence.count[cells]
        variances = (evidence.squares[cells] - count * evidence.level_dbm(cells) ** 2) / (count - 1)
        votes = np.minimum(count - 1, 4)  # so that one long hover does not speak for the site
        return cls(max(float(votes @ variances / max(votes.sum(), 1)), _LEAST_NOISE), int(votes.sum()))

    @property
    def trusted_db2(self) -> float:
        """Zero while the votes are few."""
        return self.variance_db2 if self.votes >= _FEWEST_VOTES else 0.0

    @property
    def most_db2(self) -> float:
        """With 99% confidence."""
        return float(self.variance_db2 * self.votes / chdtri(self.votes, 0.99)) if self.votes else np.inf


def _divided(scatter_db2: float, repeats: _Repeats, cells: int) -> Noise:
    """Into noise and fading. The map shows a cell's fading, so one that is not there puts a dot at each reading."""
    least_db2 = scatter_db2 * (1 - 2 * np.sqrt(2 / cells))
    if least_db2 > repeats.most_db2:
        return Noise(repeats.variance_db2, scatter_db2 - repeats.variance_db2)
    return Noise(scatter_db2 * (1 - _UNPROVEN_FADING), scatter_db2 * _UNPROVEN_FADING)
