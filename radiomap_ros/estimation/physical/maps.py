"""From a mast's fit to each of its transmitters' maps, with the uncertainty that held-out readings bear out."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from radiomap_ros.arrays import Floats
from radiomap_ros.belief.answers import Z90
from radiomap_ros.belief.factors import Noise
from radiomap_ros.estimation.physical.mast_fit import MastFit
from radiomap_ros.estimation.physical.parts import Points
from radiomap_ros.estimation.physical.rays import Rays
from radiomap_ros.site.grid import Grid
from radiomap_ros.site.polyline import CLIMB_COST

_MOST_PROBES = 9000
_BLUR_BLOCKS = 0.5
_PRIOR_SAMPLES = 8.0  # that a place's own errors are weighed against
_LAG_BLOCKS = 0.4
_WIDENINGS = np.exp(np.linspace(-1.5, 1.5, 31))


class Field(NamedTuple):
    """One transmitter's. Maps are `[level, row, column]`."""

    mean_db: Floats
    std_db: Floats
    roughness: Floats  # how much it varies between neighbouring tracks, in dB²
    noise: Noise


class Mapper:
    """The mean is worked out in every voxel. The dearer variance is interpolated from a coarser grid of probes."""

    def __init__(self, grid: Grid, heights_m: Floats) -> None:
        self._grid = grid
        self._heights_m = heights_m
        stride = np.sqrt(max(grid.size * len(heights_m) / _MOST_PROBES, 1))
        shape = np.ceil(np.array(grid.shape) / stride)
        self._coarse = Grid(tuple(shape), tuple(np.multiply(grid.cell_m, (grid.shape / shape)[::-1])), grid.origin_m)

    def voxels_m(self, grid: Grid | None = None) -> Floats:
        grid = grid or self._grid
        return np.c_[np.tile(grid.centres(), (len(self._heights_m), 1)), np.repeat(self._heights_m, grid.size)]

    def fields(self, fit: MastFit, rays: Rays) -> list[Field]:
        """`rays` are those of `voxels_m`."""
        probes_m = self.voxels_m(self._coarse)
        probes = fit.rays(probes_m)
        variation_db2 = _variation_db2(fit, probes_m, probes)
        gap_blocks = fit.nearest(probes_m)[0] / fit.block_m
        nearness = _LAG_BLOCKS / np.minimum(np.hypot(gap_blocks, _LAG_BLOCKS), 3 * _LAG_BLOCKS)
        noise = Noise(fit.reading_db2 + fit.drift_db2, fit.fading_db2)
        fields = []
        for member in range(fit.samples.member.max() + 1):
            scale = self._scale(fit, fit.samples.member == member)
            mean_db = fit.mean_db(rays, member, (len(self._heights_m), *self._grid.shape))
            variance_db2 = fit.variance_db2(probes, member)
            # Where the variance is high even near a track, as behind a mast, it counts as roughness too.
            roughness = scale * np.sqrt(variation_db2 * variance_db2 * nearness)
            fields.append(Field(mean_db, np.sqrt(self._refined(scale * variance_db2)), self._refined(roughness), noise))
        return fields

    def _scale(self, fit: MastFit, own: np.ndarray) -> Floats:
        """At each probe: the held-out errors nearby over those that the model expects, widened to cover 90%."""
        squares_db2, expected_db2, noise_db2 = (values[own] for values in fit.held_out)
        xyz_m = fit.samples.xyz_m[own]
        levels = abs(xyz_m[:, 2:] - self._heights_m).argmin(1)
        probes = levels * self._coarse.size + self._coarse.cells(xyz_m[:, :2])
        weights = expected_db2 / (expected_db2 + noise_db2)
        excess = weights * (squares_db2 - noise_db2) / expected_db2
        overall = max((excess.sum() + _PRIOR_SAMPLES) / (weights.sum() + _PRIOR_SAMPLES), 0.1)
        found, seen = (self._summed_nearby(probes, values, fit.block_m) for values in (excess, weights))
        scale = np.maximum((found + _PRIOR_SAMPLES * overall) / (seen + _PRIOR_SAMPLES), 0.1 * overall)
        # A sample's own block must not vouch for it.
        blocks = np.unique(fit.samples.blocks(fit.block_m)[own], return_inverse=True)[1]
        own_found, own_seen = (0.6 * np.bincount(blocks, values)[blocks] for values in (excess, weights))
        others = np.maximum(seen[probes] - own_seen, 0) + _PRIOR_SAMPLES
        fair = np.maximum((found[probes] - own_found + _PRIOR_SAMPLES * overall) / others, 0.1 * overall)
        return scale * _widening(squares_db2, fair * expected_db2, noise_db2)

    def _summed_nearby(self, probes: np.ndarray, values: Floats, block_m: float) -> Floats:
        """With Gaussian weights that are one at the probe itself."""
        blur_m = _BLUR_BLOCKS * block_m
        shape = (len(self._heights_m), *self._coarse.shape)
        sums = np.bincount(probes, values, np.prod(shape)).reshape(shape)
        cells = np.maximum(blur_m / np.array(self._coarse.cell_m[::-1]), 0.5)
        sums = ndimage.gaussian_filter(sums, cells, mode="constant", axes=(1, 2)) * 2 * np.pi * cells.prod()
        apart = CLIMB_COST * (self._heights_m - self._heights_m[:, None]) / blur_m
        return np.tensordot(np.exp(-(apart**2) / 2), sums, 1).ravel()

    def _refined(self, probed: Floats) -> Floats:
        layers = probed.reshape(-1, *self._coarse.shape)
        return self._coarse.interpolated(layers, self._grid.centres()).reshape(-1, *self._grid.shape)


def _widening(squares_db2: Floats, variances_db2: Floats, noise_db2: Floats) -> float:
    """The factor on the variances that brings their intervals to 90%, drawn toward one where that says little."""
    coverage = np.mean(squares_db2 <= Z90**2 * (_WIDENINGS[:, None] * variances_db2 + noise_db2), axis=1)
    variance = 0.9 * 0.1 * 4 / len(squares_db2) + 0.01**2  # neighbours err together
    return float(_WIDENINGS[np.argmin((coverage - 0.9) ** 2 / variance + (np.log(_WIDENINGS) / 0.6) ** 2)])


def _variation_db2(fit: MastFit, probes_m: Floats, probes: Rays) -> Floats:
    """Roughly the prior's semivariance over a short step. It is larger near the mast, and in shadows."""
    here = fit.model.embedded(Points(probes))
    total = np.zeros(len(probes_m))
    axes = 3 if np.ptp(probes_m[:, 2]) > 0 else 2
    for step in np.eye(3)[:axes] / [1, 1, CLIMB_COST]:
        there = fit.model.embedded(Points(fit.rays(probes_m + _LAG_BLOCKS * fit.block_m * step)))
        correlation = np.exp(-np.linalg.norm(here[:, :4] - there[:, :4], axis=1))
        total += ((here[:, 4] ** 2 + there[:, 4] ** 2) / 2 - here[:, 4] * there[:, 4] * correlation).sum(0)
    return total / 3 + fit.fading_db2
