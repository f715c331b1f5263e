"""Adaptation: gradient steps of the generator on one site's own readings."""

import copy
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from radiomap_ros.arrays import Bools, Floats
from radiomap_ros.belief.evidence import Evidence
from radiomap_ros.belief.factors import Noise
from radiomap_ros.estimation.generator.network import PAPER_WIDTHS, Generator
from radiomap_ros.estimation.generator.objective import Example, batched, map_loss, posterior_loss
from radiomap_ros.estimation.holdout import EXAM, Holdout
from radiomap_ros.estimation.trainable import load_weights

_CROP = 96
_RATE_PRETRAINED = 3e-5
_RATE_UNTRAINED = 2e-3


class Adaptation:
    """Without `weights`, it starts from the paper's untrained network."""

    def __init__(self, free: Bools, weights: Path | None) -> None:
        self._free = free
        self._rng = np.random.default_rng(0)
        self.rate = _RATE_PRETRAINED if weights else _RATE_UNTRAINED
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            self.network = load_weights(Generator, weights)[0] if weights else Generator(PAPER_WIDTHS)

    def improve(self, channels: Sequence[tuple[Evidence, Noise]], steps: int) -> bool:
        """Train a copy on the site's readings. Keep it, and say so, only if it is better on blocks held out."""
        maps = [self._maps(*channel) for channel in channels]
        measured = np.flatnonzero(np.any([evidence.count for evidence, _ in channels], 0))
        held = np.zeros(self._free.shape, bool)
        held.flat[Holdout(self._free.shape, measured, int(self._rng.integers(2**31))).held(EXAM[0])] = True
        candidate = copy.deepcopy(self.network)
        optimiser = torch.optim.Adam(candidate.parameters(), self.rate)
        for step in range(steps):
            level, precision = maps[step % len(maps)]
            batch = batched([self._split(level, precision * ~held)])
            generated = candidate(batch.level_dbm, batch.context, batch.free)
            optimiser.zero_grad()
            (map_loss(generated, batch) + posterior_loss(generated, batch, self._rng)).backward()
            optimiser.step()
        exams = [batched([_example(self._free, *pair, ~held, np.zeros_like(held))]) for pair in maps]
        better = bool(_exam_loss(candidate, exams) < _exam_loss(self.network, exams))  # false for NaN
        if better:
            self.network = candidate
        return better

    def _maps(self, evidence: Evidence, noise: Noise) -> tuple[Floats, Floats]:
        return evidence.level_dbm().reshape(self._free.shape), evidence.precision(noise).reshape(self._free.shape)

    def _split(self, level: Floats, precision: Floats) -> Example:
        """A random context, assimilation and prediction split of a crop around one of the readings."""
        centre = np.unravel_index(np.argmax((precision > 0) + self._rng.random(level.shape)), level.shape)
        firsts = np.clip(np.subtract(centre, _CROP // 2), 0, np.maximum(np.subtract(level.shape, _CROP), 0))
        crop = tuple(slice(first, first + _CROP) for first in firsts)
        lot = self._rng.random(level[crop].shape)
        return _example(self._free[crop], level[crop], precision[crop], lot < 0.7, lot > 0.85)


def _example(free: Bools, level: Floats, precision: Floats, context: Bools, assimilated: Bools) -> Example:
    """The readings outside the context are their own noisy targets."""
    variance = 1 / np.where(precision > 0, precision, 1)
    scored = (precision > 0) & ~context
    return Example(free, level, precision * context, precision * assimilated, level, variance, scored, 0 * level)


@torch.no_grad()
def _exam_loss(network: Generator, exams: Sequence[Example]) -> float:
    return sum(float(map_loss(network(exam.level_dbm, exam.context, exam.free), exam)) for exam in exams)
