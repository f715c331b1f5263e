"""What HGAT learns from: one transmitter's references, a prior made from them alone, and levels that neither saw."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from radiomap_ros.arrays import Bools, Floats
from radiomap_ros.belief.channel import Channel
from radiomap_ros.belief.evidence import Evidence
from radiomap_ros.belief.factors import Noise
from radiomap_ros.estimation.correction.mast import Mast, locate
from radiomap_ros.estimation.correction.scaffold import REFERENCES, Scaffold
from radiomap_ros.estimation.gaussian_process import fit_process
from radiomap_ros.estimation.generator.examples import Examples, local_roughness
from radiomap_ros.estimation.generator.site_generator import SiteGenerator
from radiomap_ros.readings import LOS_CLEAR, LOS_OBSTRUCTED, LOS_UNKNOWN
from radiomap_ros.site.grid import Grid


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

    def mirrored(self, symmetry: int) -> "Scene":
        grid = self.grid
        masts = self.masts.copy()
        maps: list[np.ndarray] = [self.free, self.rss_dbm, self.los]
        for axis in (0, 1):
            if symmetry >> axis & 1:
                maps = [np.flip(layer, -1 - axis) for layer in maps]
                masts[:, axis] = grid.bounds_m[axis] + grid.bounds_m[axis + 2] - masts[:, axis]
        if symmetry & 4:
            grid = replace(grid, shape=grid.shape[::-1], cell_m=grid.cell_m[::-1], origin_m=grid.origin_m[::-1])
            maps = [layer.swapaxes(-1, -2) for layer in maps]
            masts = masts[:, [1, 0, 2]]
        free, rss_dbm, los = map(np.ascontiguousarray, maps)
        return Scene(grid, free, rss_dbm, los, masts)


class Surveys(Examples):
    """Lessons from traced scenes. The prior is the generator's posterior mean, at times blended with a kriged one."""

    def __init__(self, scenes: Sequence[Scene], rng: np.random.Generator, kriged: bool = False) -> None:
        super().__init__([(scene.rss_dbm, ~scene.free) for scene in scenes[:1]], rng)
        self._scenes = scenes
        self._kriged = kriged

    def examples(self, weights: str = "") -> Iterator[Example]:
        """One for each transmitter. `weights` are the generator's."""
        rng = self._rng
        for original in self._scenes:
            scene = original.mirrored(int(rng.integers(8)))
            grid = scene.grid
            generator = SiteGenerator(scene.free, weights)
            process = None
            for rss_dbm, los, position in zip(*scene[2:], strict=True):
                truth, evidence, noise = self._survey(rss_dbm, los, scene.free)
                cells = evidence.cells
                readings = grid, cells, evidence.level_dbm(cells), 1 / evidence.precision(noise, cells)
                share = 0.0 if self._kriged else min(1.0, rng.uniform(0.2, 2.6))
                prior = share * Channel(generator.factors(evidence, noise), evidence).mean_dbm() if share else 0 * truth
                if share < 1:
                    process = process or fit_process(*readings)
                    prior += (1 - share) * process.mean_dbm(*readings)
                mast = (
                    Mast._make([*position, True]) if rng.random() < 0.85 else locate(grid.centres(cells), readings[2])
                )
                told = evidence.clear.any() and rng.random() < (0.5 if self._kriged else 0.08)
                scaffold = Scaffold(grid, evidence, noise, mast)
                yield Example(scaffold, prior, truth, scene.free, (2.0 * los - 1) * told)

    def _survey(self, rss_dbm: Floats, los: Bools, free: Bools) -> tuple[Floats, Evidence, Noise]:
        rng = self._rng
        shape = free.shape
        truth = np.maximum(rss_dbm, rng.uniform(-126, -114)) * rng.lognormal(0, 0.08)
        pattern = rng.choice(3, p=[0.72, 0.1, 0.18])
        noise_db = (2.0 if pattern == 2 else 0.5) * rng.lognormal(0, 0.2)
        if rng.random() < 0.08:  # shadowing, as in measured campaigns
            truth = truth * rng.uniform(0.3, 1) + sum(
                self._smooth(shape, 2**k) * rng.uniform(0, 3) for k in range(1, 6)
            )
            noise_db = self._log_uniform(0.5, 6)
        if pattern == 0:
            count = 1.0 * (rng.random(shape) < 0.05 * rng.lognormal(0, 0.35))
        else:
            count = self._scatter(local_roughness(truth, free)) if pattern == 1 else self._tracks(shape)
        if rng.random() < 0.15:  # gaps, as where blocks are held out
            count *= self._smooth(shape, 8) > -0.7
        count.flat[rng.choice(np.flatnonzero(free), 3 * REFERENCES)] = 1
        cells = np.repeat(np.arange(free.size), (count * free).astype(int).ravel())
        evidence = Evidence.empty(free.size)
        sight = np.where(los.flat[cells], LOS_CLEAR, LOS_OBSTRUCTED) if rng.random() < 0.82 else LOS_UNKNOWN
        evidence.add(cells, truth.flat[cells] + rng.normal(0, noise_db, len(cells)), los=sight)
        return truth, evidence, Noise(noise_db**2 * rng.lognormal(0, 0.6))
