"""Where made-up surveys read, and how their readings scatter. Both networks learn from these."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from radiomap_ros.arrays import Bools, Floats, Ints
from radiomap_ros.belief.factors import Noise

Shape = tuple[int, int]
_LOGGED_SHARE = 0.3


class Conditions(NamedTuple):
    """Arrays are `[row, column]`."""

    field_dbm: Floats  # the map to find
    faded_dbm: Floats  # what many readings of each cell would average to
    noise: Noise


class Sampler:
    """A count is `[row, column]`: the readings in each cell."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng

    def conditions(self, traced_dbm: Floats, moving: bool) -> Conditions:
        """A receiver in open air, or a real log: shadowing at every scale, fading in each cell, and more noise."""
        rng = self._rng
        shape = traced_dbm.shape
        if rng.random() > _LOGGED_SHARE:
            noise_db = (2.0 if moving else 0.6) * rng.lognormal(0, 0.4)
            return Conditions(traced_dbm, traced_dbm, Noise(noise_db**2))
        field_dbm = traced_dbm * rng.uniform(0.2, 1)
        if rng.random() < 0.75:
            slope = rng.uniform(0.1, 0.5)
            octaves = [self.smooth(shape, 2**k) * 2 ** (k * slope) * rng.uniform(0.3, 1) for k in range(1, 6)]
            field_dbm = field_dbm + sum(octaves) * self.log_uniform(0.3, 2)
        scatter_db2 = self.log_uniform(1.5, 7) ** 2
        fading_db2 = scatter_db2 * rng.uniform(0, 0.8)
        faded_dbm = field_dbm + rng.normal(0, fading_db2**0.5, shape)
        return Conditions(field_dbm, faded_dbm, Noise(scatter_db2 - fading_db2, fading_db2))

    def toured(self, cells: Ints, shape: Shape) -> Floats:
        """A tour's readings, given in the order flown. It may be under way, and its receiver may skip some."""
        rng = self._rng
        if rng.random() < 0.3:
            cells = cells[: int(len(cells) * rng.uniform(0.1, 1))]
        if rng.random() < 0.15:
            cells = cells[rng.random(len(cells)) < rng.uniform(0.3, 1)]
        return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape).astype(float)

    def scattered(self, shape: Shape) -> Floats:
        least = 0.003 if self._rng.random() < 0.3 else 0.025
        return (self._rng.random(shape) < self.log_uniform(least, 0.25)).astype(float)

    def chosen(self, roughness: Floats) -> Floats:
        """Some random cells, and well-spaced ones that favour the rough places, as an active survey's do."""
        rng = self._rng
        shape = roughness.shape
        interest = (ndimage.gaussian_filter(roughness, 3) + 0.05) ** rng.uniform(0, 0.6)
        interest *= np.exp(self.smooth(shape, 16) * rng.uniform(0.2, 0.9))
        white = rng.normal(size=shape)
        spaced = (white - ndimage.gaussian_filter(white, 1)).argsort(None).argsort().reshape(shape) / white.size
        given = rng.random(shape) < 0.03
        sought = spaced < interest / interest.mean() * rng.uniform(0.02, 0.16)
        return 1.0 * (given | sought)

    def lanes(self, shape: Shape) -> Floats:
        """Contours of a tilted, warped surface: a lawn-mower at one extreme, a wandering pilot at the other."""
        rng = self._rng
        rows, columns = np.indices(shape)
        count = np.zeros(shape)
        passes = rng.choice([1, 1, 2])
        for _ in range(passes):
            angle = rng.choice([0, np.pi / 2, *rng.uniform(0, np.pi, 2)])
            bend = rng.choice([0, 0, 0.3, 1.0])
            surface = (1 - 0.8 * bend) * (rows * np.cos(angle) + columns * np.sin(angle))
            surface = surface + bend * 14 * self.smooth(shape, int(rng.choice([16, 32])))
            spacing = 8 * passes * rng.lognormal(0, 0.45) * np.hypot(*np.gradient(surface)).mean()
            lane = np.pad(np.floor(surface / spacing + rng.random()), ((0, 1), (0, 1)), "edge")
            count += (lane[:-1, :-1] != lane[1:, :-1]) | (lane[:-1, :-1] != lane[:-1, 1:])
        repeated = rng.random(shape) < rng.uniform(0, 0.4)
        kept = rng.random(shape) < rng.uniform(0.5, 1.2)
        return count * (1 + repeated) * kept

    def reached(self, shape: Shape) -> Bools:
        """Mostly the whole site. Else a part of it, or all but some square blocks, as when those are held out."""
        rng = self._rng
        lot = rng.random()
        if lot < 0.08:
            return self.smooth(shape, int(rng.choice([8, 16, 32]))) > rng.uniform(-1, 0.8)
        if lot < 0.2:
            rows, columns = (np.indices(shape) + rng.integers(16)) // rng.choice([8, 8, 12, 16])
            return (rng.random((rows.max() + 1, columns.max() + 1)) > 0.25)[rows, columns]
        return np.ones(shape, bool)

    def smooth(self, shape: Shape, cells: int) -> Floats:
        """A random field of about unit variance that changes over so many cells."""
        axes = [
            np.arange(size)[:, None] / cells - np.arange(-1, size / cells + 2) + self._rng.random() for size in shape
        ]
        north, east = (np.exp(-np.minimum(axis**2, 30)) * 0.9 for axis in axes)
        return north @ self._rng.normal(size=(north.shape[1], east.shape[1])) @ east.T

    def log_uniform(self, low: float, high: float) -> float:
        return float(low * (high / low) ** self._rng.random())


def local_roughness(truth_dbm: Floats, free: Bools) -> Floats:
    """The local mean square of what smoothing over three cells removes."""

    def smoothed(values: Floats, cells: float) -> Floats:
        return ndimage.gaussian_filter(values * free, cells) / (ndimage.gaussian_filter(1.0 * free, cells) + 1e-9)

    return smoothed((truth_dbm - smoothed(truth_dbm, 3)) ** 2, 1.5)
