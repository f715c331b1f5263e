"""The belief over the whole map: independent channels, and the task weights that make their errors one risk."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from radiomap_ros.arrays import Floats
from radiomap_ros.belief.channel import Channel, Posterior
from radiomap_ros.belief.dissection import Dissection
from radiomap_ros.belief.factors import Factors, Noise
from radiomap_ros.errors import RadiomapError
from radiomap_ros.readings import LEVEL_LIMIT_DB
from radiomap_ros.site.grid import Grid


class Belief:
    """`channels` maps a transmitter's name to its system. `weights` are scaled to sum to one over all of them."""

    def __init__(self, grid: Grid, channels: Mapping[str, Channel], weights: ArrayLike | None = None) -> None:
        given = np.ones(grid.size) if weights is None else np.asarray(weights, float)
        if given.size != grid.size or not (np.isfinite(given).all() and given.min() >= 0 and given.any()):
            raise RadiomapError(f"task weights must be {grid.size} finite numbers, none negative and not all zero")
        if not channels:
            raise RadiomapError("a belief needs at least one channel")
        self.grid = grid
        self.channels = dict(channels)
        self.weights: Floats = given.reshape(grid.shape) / (given.sum() * len(channels))
        self.heaviest_weight = float(self.weights.max())

    @classmethod
    def from_factors(
        cls,
        grid: Grid,
        node_mean: ArrayLike,
        node_precision: ArrayLike,
        edges: ArrayLike,
        edge_scale: ArrayLike,
        edge_precision: ArrayLike,
        noise_variance: ArrayLike = 1.0,
        weights: ArrayLike | None = None,
    ) -> "Belief":
        """The paper's belief (eqs. 4–10). Node arrays are `[cells]`, edge arrays `[E]` and `edges` `[E, 2]`.

        For several channels, give any of them, or the noise, a leading channel axis.
        """
        nodes = [np.ravel(part) if np.size(part) == grid.size else part for part in (node_mean, node_precision)]
        parts = [np.atleast_2d(part) for part in (*nodes, edge_scale, edge_precision)]
        parts.append(np.reshape(noise_variance, (-1, 1)))
        count = max(map(len, parts))
        if any(len(part) not in (1, count) for part in parts):
            raise RadiomapError(f"the factors disagree on the number of channels: {[len(part) for part in parts]}")
        channels = {}
        for k in range(count):
            mean, anchor, scale, weight, noise = (part[k % len(part)] for part in parts)
            factors = Factors.from_edges(grid, (mean, anchor), (edges, scale, weight), Noise(float(noise[0])), False)
            channels[str(k)] = Channel(factors)
        return cls(grid, channels, weights)

    def assimilate(self, cell: ArrayLike, rss_dbm: ArrayLike) -> None:
        """Condition on readings at flat cell indices. With several channels, `rss_dbm` is `[channel, reading]`."""
        cells = self.grid.checked(cell).ravel()
        levels = np.asarray(rss_dbm, float)
        if levels.size not in (1, len(self.channels) * len(cells)):
            raise RadiomapError(f"{levels.size} levels do not fit {len(self.channels)} channels × {len(cells)} cells")
        if not (abs(levels) < LEVEL_LIMIT_DB).all():
            raise RadiomapError(f"a level must be a number within ±{LEVEL_LIMIT_DB:g} dB; nothing was assimilated")
        rows = np.resize(levels, (len(self.channels), len(cells)))
        for channel, row in zip(self.channels.values(), rows, strict=True):
            channel.assimilate(cells, row)

    def mean_dbm(self) -> Floats:
        """`[channel, row, column]`."""
        return np.array([channel.mean_dbm() for channel in self.channels.values()])

    def posterior(self) -> Posterior:
        """Mean and deviation, each `[channel, row, column]`."""
        return Posterior(*np.stack([channel.posterior() for channel in self.channels.values()], 1))

    def risk(self) -> float:
        """The Bayes risk tr(TΣ) of the field (eq. 12), in dB²."""
        weights = self.weights.ravel()
        return sum(float(weights @ Dissection(channel.system).variances()) for channel in self.channels.values())
