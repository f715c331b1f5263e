"""Pretraining examples: traced transmitters recombined into new maps, and read as real surveys read them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from radiomap_ros.arrays import Bools, Floats, Ints
from radiomap_ros.belief.factors import Noise
from radiomap_ros.estimation.generator.objective import Example
from radiomap_ros.estimation.generator.sampling import Sampler, Shape, local_roughness
from radiomap_ros.estimation.generator.symmetry import SYMMETRIES, Symmetry

_PATTERNS = {"tour": 0.44, "lanes": 0.1, "chosen": 0.32, "scattered": 0.14}


class Traced(NamedTuple):
    """A square world. All those of one corpus have the same shape."""

    rss_dbm: Floats  # [transmitter, row, column]
    blocked: Bools
    tours: Sequence[Ints]  # the cell of each reading, in the order flown


class _View(NamedTuple):
    symmetry: Symmetry
    window: tuple[slice, slice]

    def of(self, array: np.ndarray) -> np.ndarray:
        return self.symmetry.apply(array)[self.window]


class Examples:
    def __init__(self, worlds: Sequence[Traced], rng: np.random.Generator) -> None:
        self._worlds = worlds
        self._powers = [(10 ** (world.rss_dbm / 10)).astype(np.float32) for world in worlds]
        self._open = [k for k, world in enumerate(worlds) if world.blocked.mean() < 0.03] or [0]
        self._rng = rng
        self._sampler = Sampler(rng)

    def draw(self, shape: Shape) -> Example:
        rng = self._rng
        number = int(rng.integers(len(self._worlds)))
        view = self._view(shape)
        traced_dbm, blocked = map(view.of, self._recombined(number))
        if blocked.mean() > 0.7:
            return self.draw(shape)
        free = ~blocked
        pattern = str(rng.choice(list(_PATTERNS), p=list(_PATTERNS.values())))
        truth, faded, noise = self._sampler.conditions(traced_dbm, moving=pattern in ("tour", "lanes"))
        roughness = local_roughness(truth, free)
        count = self._toured(number, view, shape) if pattern == "tour" else self._untoured(pattern, roughness)
        count = count * self._sampler.reached(shape)
        count.flat[rng.choice(np.flatnonzero(free))] = 1
        later = (rng.random(shape) < self._sampler.log_uniform(0.02, 0.2)) & (count == 0)
        level = faded + rng.normal(0, noise.reading**0.5, shape) / np.sqrt(np.maximum(count, 1))
        context, assimilated = self._precisions(noise, np.stack([count, later]) * free)
        return Example(free, level, context, assimilated, truth, 0 * truth, free, roughness + 0.01)

    def _precisions(self, noise: Noise, counts: Floats) -> Floats:
        """As fitted, so not quite right."""
        return noise.precision(counts) * self._rng.lognormal(0, 0.12)

    def _view(self, shape: Shape) -> _View:
        side = len(self._worlds[0].blocked)
        south, west = (self._rng.integers(side - size + 1) for size in shape)
        return _View(self._symmetry(), (slice(south, south + shape[0]), slice(west, west + shape[1])))

    def _symmetry(self) -> Symmetry:
        return SYMMETRIES[self._rng.integers(len(SYMMETRIES))]

    def _recombined(self, number: int) -> tuple[Floats, Bools]:
        """The summed level of some of a world's masts, and its blocked cells."""
        rng = self._rng
        powers = self._powers[number]
        count = rng.choice([1, 2, 4, 6, 7, 9], p=[0.2, 0.05, 0.12, 0.25, 0.3, 0.08])
        layers = list(powers[rng.permutation(len(powers))[:count]])
        if rng.random() < 0.7:
            layers[1:] = [self._foreign_power() for _ in layers[1:]]
        total = np.tensordot(rng.lognormal(0, 0.5, len(layers)), layers, 1)
        truth = np.maximum(10 * np.log10(total), rng.uniform(-126, -114))
        blocked = self._worlds[number].blocked
        if rng.random() < 0.12:  # finer cells
            zoom = self._sampler.log_uniform(1, 3)
            transform = [1 / zoom] * 2, rng.random(2) * (len(truth) - 1) * (1 - 1 / zoom)
            truth = ndimage.affine_transform(truth, *transform, order=1)
            blocked = ndimage.affine_transform(blocked, *transform, order=0)
        return truth * rng.lognormal(0, 0.08), blocked

    def _foreign_power(self) -> Floats:
        """Of a mast of another world, for variety."""
        powers = self._powers[self._rng.choice(self._open)]
        power = powers[self._rng.integers(len(powers))]
        return self._symmetry().apply(power)

    def _toured(self, number: int, view: _View, shape: Shape) -> Floats:
        """Often the world's own tour. Not always, or the track's density would give the true roughness away."""
        if self._rng.random() < 0.6:
            number = int(self._rng.integers(len(self._worlds)))
            view = self._view(shape)
        world = self._worlds[number]
        tour = world.tours[int(self._rng.integers(len(world.tours)))]
        return view.of(self._sampler.toured(tour, world.blocked.shape))

    def _untoured(self, pattern: str, roughness: Floats) -> Floats:
        if pattern == "chosen":
            return self._sampler.chosen(roughness)
        return (self._sampler.lanes if pattern == "lanes" else self._sampler.scattered)(roughness.shape)
