"""What HGAT learns from: one transmitter's references, a prior made from them alone, and levels that neither saw."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from radiomap_ros.arrays import Bools, Floats, Ints
from radiomap_ros.belief.evidence import Evidence
from radiomap_ros.belief.factors import Noise
from radiomap_ros.estimation.correction.mast import Mast, locate
from radiomap_ros.estimation.correction.scaffold import REFERENCES, Scaffold
from radiomap_ros.estimation.gaussian_process import Process, fit_process
from radiomap_ros.estimation.generator.sampling import Sampler, local_roughness
from radiomap_ros.estimation.generator.site_generator import SiteGenerator
from radiomap_ros.estimation.priors import field_dbm
from radiomap_ros.readings import LOS_CLEAR, LOS_OBSTRUCTED, LOS_UNKNOWN
from radiomap_ros.site.grid import Grid

_PATTERNS = {"scattered": 0.6, "chosen": 0.06, "tour": 0.26, "lanes": 0.08}


class Example(NamedTuple):
    """Arrays are `[row, column]`."""

    scaffold: Scaffold
    prior_dbm: Floats
    truth_dbm: Floats
    scored: Bools
    sight: Floats  # of the targets: 1 clear, −1 obstructed, 0 unknown


class Scene(NamedTuple):
    """A traced world. Levels and sight are `[transmitter, row, column]`."""

    grid: Grid
    free: Bools
    rss_dbm: Floats
    los: Bools
    masts: Floats  # [transmitter, 3]: east, north, and depth below the map
    tours: Sequence[Ints] = ()  # the cell of each reading, in the order flown

    def mirrored(self, symmetry: int) -> "Scene":
        grid = self.grid
        masts = self.masts.copy()
        maps: list[np.ndarray] = [self.free, self.rss_dbm, self.los, np.arange(grid.size).reshape(grid.shape)]
        for axis in (0, 1):
            if symmetry >> axis & 1:
                maps = [np.flip(layer, -1 - axis) for layer in maps]
                masts[:, axis] = grid.bounds_m[axis] + grid.bounds_m[axis + 2] - masts[:, axis]
        if symmetry & 4:
            grid = replace(grid, shape=grid.shape[::-1], cell_m=grid.cell_m[::-1], origin_m=grid.origin_m[::-1])
            maps = [layer.swapaxes(-1, -2) for layer in maps]
            masts = masts[:, [1, 0, 2]]
        free, rss_dbm, los, sources = map(np.ascontiguousarray, maps)
        moved = np.argsort(sources, axis=None)
        return Scene(grid, free, rss_dbm, los, masts, [moved[cells] for cells in self.tours])


class Surveys:
    """Examples from traced scenes. The prior is the generator's posterior mean, at times blended with a kriged one."""

    def __init__(self, scenes: Sequence[Scene], rng: np.random.Generator, kriged: bool = False) -> None:
        self._scenes = scenes
        self._rng = rng
        self._sampler = Sampler(rng)
        self._kriged = kriged

    def examples(self, weights: str = "") -> Iterator[Example]:
        """One for each transmitter. `weights` are the generator's."""
        for original in self._scenes:
            yield from self._examples_of(original.mirrored(int(self._rng.integers(8))), weights)

    def _examples_of(self, scene: Scene, weights: str) -> Iterator[Example]:
        rng = self._rng
        grid = scene.grid
        generator = SiteGenerator(scene.free, weights)
        process: Process | None = None  # one fit serves the whole scene
        for rss_dbm, los, position in zip(scene.rss_dbm, scene.los, scene.masts, strict=True):
            truth, evidence, noise = self._survey(scene, rss_dbm, los)
            cells = evidence.cells
            levels = evidence.level_dbm(cells)
            readings = grid, cells, levels, 1 / evidence.precision(noise, cells)
            share = 0.0 if self._kriged else min(1.0, rng.uniform(0.4, 1.8))
            prior = np.zeros(grid.shape)
            if share > 0:
                prior += share * field_dbm(generator.factors(evidence, noise), evidence)
            if share < 1:
                process = process or fit_process(*readings)
                prior += (1 - share) * process.mean_dbm(*readings)
            mast = Mast._make([*position, True]) if rng.random() < 0.85 else locate(grid.centres(cells), levels)
            knows_sight = evidence.clear.any() and rng.random() < (0.5 if self._kriged else 0.08)
            sight = (2.0 * los - 1) * knows_sight
            yield Example(Scaffold(grid, evidence, noise, mast), prior, truth, scene.free, sight)

    def _survey(self, scene: Scene, rss_dbm: Floats, los: Bools) -> tuple[Floats, Evidence, Noise]:
        """The map to find, its readings, and their noise as a fit might give it."""
        rng = self._rng
        free = scene.free
        traced_dbm = np.maximum(rss_dbm, rng.uniform(-126, -114)) * rng.lognormal(0, 0.08)
        pattern = str(rng.choice(list(_PATTERNS), p=list(_PATTERNS.values())))
        truth, faded, noise = self._sampler.conditions(traced_dbm, moving=pattern in ("tour", "lanes"))
        count = self._count(pattern, scene, truth) * self._sampler.reached(free.shape)
        count.flat[rng.choice(np.flatnonzero(free), 3 * REFERENCES)] = 1
        cells = np.repeat(np.arange(free.size), (count * free).astype(int).ravel())
        sight = np.where(los.flat[cells], LOS_CLEAR, LOS_OBSTRUCTED) if rng.random() < 0.4 else LOS_UNKNOWN
        evidence = Evidence.empty(free.size)
        evidence.add(cells, faded.flat[cells] + rng.normal(0, noise.reading**0.5, len(cells)), los=sight)
        misfit = rng.lognormal(0, 0.9 if noise.reading < 1 else 0.15)  # a small noise is hard to fit
        return truth, evidence, replace(noise, reading=noise.reading * misfit)

    def _count(self, pattern: str, scene: Scene, truth_dbm: Floats) -> Floats:
        shape = scene.grid.shape
        if pattern == "scattered":
            return (self._rng.random(shape) < 0.05 * self._rng.lognormal(0, 0.35)).astype(float)
        if pattern == "chosen":
            return self._sampler.chosen(local_roughness(truth_dbm, scene.free))
        if pattern == "tour" and scene.tours:
            return self._sampler.toured(scene.tours[int(self._rng.integers(len(scene.tours)))], shape)
        return self._sampler.lanes(shape)
