"""Pretraining examples: traced transmitters recombined into new maps, and read as real surveys read them."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from radiomap_ros.arrays import Bools, Floats
from radiomap_ros.estimation.generator.objective import Example

Traced = tuple[Floats, Bools]  # a world's [transmitter, row, column] levels in dBm, and its blocked cells
Shape = tuple[int, int]


class Examples:
    def __init__(self, worlds: Sequence[Traced], rng: np.random.Generator) -> None:
        self._worlds = [((10 ** (rss_dbm / 10)).astype(np.float32), blocked) for rss_dbm, blocked in worlds]
        self._open = [power for power, blocked in self._worlds if blocked.mean() < 0.03] or [self._worlds[0][0]]
        self._rng = rng

    def draw(self, shape: Shape) -> Example:
        rng = self._rng
        truth, free = self._field(shape)
        roughness = local_roughness(truth, free)
        on_tracks = rng.random() < 0.48
        count = self._tracks(shape) if on_tracks else self._scatter(roughness)
        if rng.random() < (0.35 if on_tracks else 0.1):  # part of the site not reached yet
            count *= self._smooth(shape, rng.choice([8, 16, 32])) > rng.uniform(-1, 0.8)
        noise_db = (2.0 if on_tracks else 0.5) * rng.lognormal(0, 0.15)
        if rng.random() < 0.22:
            noise_db = self._log_uniform(0.3, 7)
            if rng.random() < 0.6:  # shadowing, as in measured campaigns
                scales = [self._smooth(shape, 2**k) * 2 ** (k * 0.3) * rng.random() for k in range(1, 6)]
                truth = truth * rng.uniform(0.3, 1) + sum(scales) * rng.uniform(0.3, 2)
                roughness = local_roughness(truth, free)
        count.flat[rng.choice(np.flatnonzero(free))] = 1
        later = (rng.random(shape) < self._log_uniform(0.02, 0.2)) & (count == 0)
        level = truth + rng.normal(0, noise_db, shape) / np.sqrt(np.maximum(count, 1))
        precision = free / noise_db**2 * rng.lognormal(0, 0.15)
        return Example(free, level, count * precision, later * precision, truth, 0 * truth, free, roughness + 0.01)

    def _field(self, shape: Shape) -> tuple[Floats, Bools]:
        rng = self._rng
        powers, blocked = self._worlds[rng.integers(len(self._worlds))]
        count = rng.choice([1, 2, 4, 6, 7, 9], p=[0.22, 0.05, 0.1, 0.23, 0.3, 0.1])
        layers = list(powers[rng.permutation(len(powers))[:count]])
        for k in range(1, len(layers) * (rng.random() < 0.55)):  # masts of other worlds, for variety
            guests = self._open[rng.integers(len(self._open))]
            layers[k] = _mirrored(guests[rng.integers(len(guests))], rng.integers(8))
        total = np.tensordot(rng.lognormal(0, 0.4, len(layers)), layers, 1)
        truth = np.maximum(10 * np.log10(total), rng.uniform(-126, -114))
        if rng.random() < 0.12:  # finer cells
            zoom = self._log_uniform(1, 3)
            view = [1 / zoom] * 2, rng.random(2) * (len(truth) - 1) * (1 - 1 / zoom)
            truth = ndimage.affine_transform(truth, *view, order=1)
            blocked = ndimage.affine_transform(blocked, *view, order=0)
        mirror = rng.integers(8)
        south, west = (rng.integers(side - size + 1) for side, size in zip(truth.shape, shape, strict=True))
        truth, blocked = (
            _mirrored(a, mirror)[south : south + shape[0], west : west + shape[1]] for a in (truth, blocked)
        )
        if blocked.mean() > 0.7:
            return self._field(shape)
        return truth * rng.lognormal(0, 0.08), ~blocked

    def _scatter(self, roughness: Floats) -> Floats:
        """Random cells and, often, well-spaced ones that favour the rough places, as an active survey's do."""
        rng = self._rng
        shape = roughness.shape
        if rng.random() < 0.35:
            return (rng.random(shape) < self._log_uniform(0.003 if rng.random() < 0.3 else 0.025, 0.25)).astype(float)
        interest = (ndimage.gaussian_filter(roughness, 3) + 0.05) ** rng.uniform(0, 0.6)
        interest *= np.exp(self._smooth(shape, 16) * rng.uniform(0.2, 0.9))
        white = rng.normal(size=shape)
        spaced = (white - ndimage.gaussian_filter(white, 1)).argsort(None).argsort().reshape(shape) / white.size
        return 1.0 * ((rng.random(shape) < 0.03) | (spaced < interest / interest.mean() * rng.uniform(0.02, 0.15)))

    def _tracks(self, shape: Shape) -> Floats:
        """Contours of a tilted, warped surface: straight lanes at one extreme, a winding tour at the other."""
        rng = self._rng
        rows, columns = np.indices(shape)
        count = np.zeros(shape)
        passes = rng.choice([1, 1, 2])
        for _ in range(passes):
            angle = rng.choice([0, np.pi / 2, *rng.uniform(0, np.pi, 3)])
            bend = rng.choice([0, 0.3, 0.7, 1.0])
            surface = (1 - 0.8 * bend) * (rows * np.cos(angle) + columns * np.sin(angle))
            surface = surface + bend * 14 * self._smooth(shape, rng.choice([16, 32]))
            spacing = 10 * passes * rng.lognormal(0, 0.35) * np.hypot(*np.gradient(surface)).mean()
            lane = np.pad(np.floor(surface / spacing + rng.random()), ((0, 1), (0, 1)), "edge")
            count += (lane[:-1, :-1] != lane[1:, :-1]) | (lane[:-1, :-1] != lane[:-1, 1:])
        return count * (1 + (rng.random(shape) < rng.uniform(0, 0.4))) * (rng.random(shape) < rng.uniform(0.75, 1.1))

    def _smooth(self, shape: Shape, cells: int) -> Floats:
        """A random field of about unit variance that changes over so many cells."""
        axes = [
            np.arange(size)[:, None] / cells - np.arange(-1, size / cells + 2) + self._rng.random() for size in shape
        ]
        north, east = (np.exp(-np.minimum(axis**2, 30)) * 0.9 for axis in axes)
        return north @ self._rng.normal(size=(north.shape[1], east.shape[1])) @ east.T

    def _log_uniform(self, low: float, high: float) -> float:
        return float(low * (high / low) ** self._rng.random())


def local_roughness(truth_dbm: Floats, free: Bools) -> Floats:
    """The local mean square of what smoothing over three cells removes."""

    def smoothed(values: Floats, cells: float) -> Floats:
        return ndimage.gaussian_filter(values * free, cells) / (ndimage.gaussian_filter(1.0 * free, cells) + 1e-9)

    return smoothed((truth_dbm - smoothed(truth_dbm, 3)) ** 2, 1.5)


def _mirrored(array: np.ndarray, symmetry: int | np.integer) -> np.ndarray:
    return np.rot90(array.T if symmetry >= 4 else array, int(symmetry))
