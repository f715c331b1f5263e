"""How much of the correction a site's own readings bear out, when they are held out in blocks."""

from typing import NamedTuple

import numpy as np

from radiomap_ros.arrays import Floats, Ints
from radiomap_ros.belief.channel import Channel
from radiomap_ros.belief.evidence import Evidence
from radiomap_ros.estimation.correction.examples import Example
from radiomap_ros.estimation.correction.field import correction_db
from radiomap_ros.estimation.correction.mast import Mast, locate
from radiomap_ros.estimation.correction.scaffold import REFERENCES, Scaffold
from radiomap_ros.estimation.holdout import EXAM, FOLDS, TUNING, Holdout, block_of
from radiomap_ros.estimation.inference import Network
from radiomap_ros.estimation.priors import Prior, field_dbm
from radiomap_ros.site.site import Site

_ENOUGH_HELD = 1200
_FEWEST_BLOCKS = 16
_TYPICAL_SHARE = 0.8  # about a given mast, before any reading is held out
_SHARE_SPREAD = 0.3


class Benefit(NamedTuple):
    share: float  # of the correction, to apply
    before_db: float  # RMSE on the exam's folds
    after_db: float  # with the share that the other folds alone would give


class HeldOutCheck:
    """One transmitter's readings, and the prior that its belief uses."""

    def __init__(self, site: Site, prior: Prior, evidence: Evidence, mast: Mast) -> None:
        self.site = site
        self.evidence = evidence
        self.mast = mast
        self._prior = prior
        holdout = Holdout(site.grid.shape, evidence.cells)
        most = len(evidence.cells) - 2 * REFERENCES
        folds = {fold: holdout.held(fold) for fold in range(FOLDS)}
        self.folds = {fold: cells for fold, cells in folds.items() if 0 < len(cells) <= most}  # that leave references

    def example(self, held: Ints, hidden: Ints | None = None) -> Example:
        """The factors and an estimated mast are made anew, so that they see neither the held cells nor `hidden`."""
        grid = self.site.grid
        kept = self.evidence.without(held if hidden is None else np.r_[held, hidden])
        factors = self._prior.factors(self.site, kept)
        scored = np.zeros(grid.shape, bool)
        scored.flat[held] = True
        prior_dbm = field_dbm(factors, kept) if factors.centred else Channel(factors, kept).mean_dbm()
        truth_dbm = self.evidence.level_dbm().reshape(grid.shape)
        mast = self.mast if self.mast.given else locate(grid.centres(kept.cells), kept.level_dbm(kept.cells))
        return Example(Scaffold(grid, kept, factors.noise, mast), prior_dbm, truth_dbm, scored, np.zeros(grid.shape))

    def benefit(self, network: Network) -> Benefit | None:
        """None if too few blocks can be held out."""
        results: dict[int, Floats] = {}
        for fold, held in self.folds.items():
            if sum(result.shape[1] for result in results.values()) < _ENOUGH_HELD:
                results[fold] = examine(network, self.example(held))
        blocks = {block for _, _, scored_blocks in results.values() for block in scored_blocks}
        if len(blocks) < _FEWEST_BLOCKS:
            return None
        share = self._share(list(results.values()))
        tuning = [results[fold] for fold in TUNING if fold in results]
        exams = [fold for fold in EXAM if fold in self.folds]
        if not (share and tuning and exams):
            return Benefit(share, np.nan, np.nan)
        scored = [results[fold] for fold in exams if fold in results]
        if not scored:
            scored = [examine(network, self.example(self.folds[exams[0]]))]
        errors, corrections, _ = np.hstack(scored)
        left = errors - self._share(tuning) * corrections
        return Benefit(share, float(np.sqrt(np.mean(errors**2))), float(np.sqrt(np.mean(left**2))))

    def _share(self, results: list[Floats]) -> float:
        errors, corrections, blocks = np.hstack(results)
        return trusted_share(errors, corrections, blocks, self.mast.given)


def examine(network: Network, example: Example) -> Floats:
    """`[3, cell]`: the prior's error, the network's correction and the block, at a bounded number of scored cells."""
    grid = example.scaffold.grid
    cells = np.random.default_rng(0).permutation(np.flatnonzero(example.scored))[:_ENOUGH_HELD]
    corrections = correction_db(network, example.scaffold, example.prior_dbm, grid.centres(cells))
    return np.array([(example.truth_dbm - example.prior_dbm).flat[cells], corrections, block_of(grid.shape, cells)])


def trusted_share(errors: Floats, corrections: Floats, blocks: np.ndarray, mast_given: bool = False) -> float:
    """The least-squares share, shrunk by as much as the blocks disagree.

    About a given mast the correction mostly holds, so it is drawn toward the typical share, unless the errors point
    against it. About an estimated one it has to be proved, and is nothing within one standard error.
    """
    size = corrections @ corrections + 1e-9
    best = float(corrections @ errors / size)
    disagreements = np.bincount(blocks.astype(int), corrections * (errors - best * corrections))
    variance = float(np.sum(disagreements**2) / size**2)
    if mast_given and best > 0:
        share = _TYPICAL_SHARE + (best - _TYPICAL_SHARE) / (1 + variance / _SHARE_SPREAD**2)
    elif best > np.sqrt(variance):
        share = best - variance / best
    else:
        share = 0.0
    return round(min(share, 1.0), 2)
