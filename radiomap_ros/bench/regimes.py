"""HGAT's three heads, with ordinary kriging as the prior, after the comparison in its paper.

The head without a prior is not that paper's direct regime: it blends five small kriging estimates of its own.
"""

from collections import deque
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from radiomap_ros.arrays import Floats
from radiomap_ros.belief.evidence import Evidence
from radiomap_ros.belief.factors import Noise
from radiomap_ros.bench.boosted import Boosted
from radiomap_ros.bench.kriging import krige
from radiomap_ros.bench.table import Table
from radiomap_ros.estimation.correction.examples import Example, Surveys
from radiomap_ros.estimation.correction.field import Field
from radiomap_ros.estimation.correction.mast import Mast
from radiomap_ros.estimation.correction.network import Hgat
from radiomap_ros.estimation.correction.scaffold import Scaffold
from radiomap_ros.estimation.correction.training import fit_gate, train
from radiomap_ros.estimation.trainable import load_weights, save_weights, tensors_of
from radiomap_ros.estimation.weights import shipped
from radiomap_ros.sim.training_scenes import scene_of
from radiomap_ros.sim.world import FLOOR_DBM, World

_SEEN = 820
_ASKED = 3000
_NOISE_DB = 0.5
_STEPS = 800
_RATE = 5e-4
_SEEN_SITES = 6
_SIGHTS = ("none", "references", "references and targets")


class Case:
    """The one-transmitter protocol on world number `number`."""

    def __init__(self, world: World, number: int, seed: int = 0) -> None:
        rng = np.random.default_rng([number, seed])
        k = number % min(7, len(world.rss_dbm))
        self.world = world
        self.truth_dbm = np.maximum(world.rss_dbm[k], FLOOR_DBM)
        self.los = world.los[k]
        self.mast_m = world.tx_position_m[k].tolist()
        cells = rng.permutation(np.flatnonzero(~world.blocked))
        self.seen, self.asked = np.split(cells[: _SEEN + _ASKED], [min(_SEEN, len(cells) // 2)])
        self.levels = self.truth_dbm.flat[self.seen] + rng.normal(0, _NOISE_DB, len(self.seen))
        centres = world.grid.centres
        self.kriged_dbm = krige(centres(self.seen), self.levels, centres()).reshape(world.grid.shape)

    def evidence(self, sight: bool = True) -> Evidence:
        evidence = Evidence.empty(self.world.grid.size)
        evidence.add(self.seen, self.levels, los=self.los.flat[self.seen] * 1 if sight else -1)
        return evidence

    def errors(self, estimate_dbm: Floats) -> Floats:
        return np.ravel(estimate_dbm)[self.asked] - self.truth_dbm.flat[self.asked]

    def rmse_db(self, estimate_dbm: Floats) -> float:
        return float(np.sqrt(np.mean(self.errors(estimate_dbm) ** 2)))


def compare(weights: Path, training: Sequence[World], unseen: Sequence[Case]) -> Table:
    """The shipped network goes on training with kriged priors, once: `weights` keeps the result."""
    examples = list(Surveys(list(map(scene_of, training)), np.random.default_rng(0), kriged=True).examples())
    if not weights.exists():
        network = load_weights(Hgat, shipped("hgat"))[0]
        deque(train(network, examples, _STEPS, _RATE), 0)
        fit_gate(network, examples)
        save_weights(network, weights, network.arguments, _STEPS)
    network = load_weights(Hgat, weights)[0]
    trees = Boosted(examples)
    sites = {"seen": [Case(world, k) for k, world in enumerate(training[:_SEEN_SITES])], "unseen": unseen}
    rows = []
    for name, cases in sites.items():
        for sight in _SIGHTS:
            errors = [_errors(network, trees, case, sight) for case in cases]
            rmse = np.mean([np.sqrt((error**2).mean(1)) for error in errors], 0)
            mae = np.mean([abs(error).mean(1) for error in errors], 0)
            rows.append([name, sight, *(f"{a:.2f} / {b:.2f}" for a, b in zip(rmse, mae, strict=True))])
    header = ["sites", "line of sight", "kriging", "no prior, own kriging", "residual", "gated", "small boosted trees"]
    return Table("HGAT's heads over ordinary kriging: RMSE / MAE (dB)", header, rows)


@torch.no_grad()
def _errors(network: Hgat, trees: Boosted, case: Case, sight: str) -> Floats:
    """`[method, point]`."""
    east_m, north_m, up_m = case.mast_m
    world = case.world
    mast = Mast(east_m, north_m, world.altitude_m - up_m, True)
    target_sight = (2.0 * case.los - 1) * (sight == _SIGHTS[2])
    scaffold = Scaffold(world.grid, case.evidence(sight != _SIGHTS[0]), Noise(_NOISE_DB**2), mast)
    field = Field(network, scaffold, target_sight)
    target = tensors_of(field.embedding())
    prior = tensors_of(field.prior(case.kriged_dbm))
    residual = network.residual_db(target, prior)
    direct = network.direct_dbm(target)
    maps = prior[:, 0], direct, prior[:, 0] + residual, prior[:, 0] + network.gate(residual, prior) * residual
    boosted = trees.residual_db(
        Example(scaffold, case.kriged_dbm, case.truth_dbm, ~world.blocked, target_sight), case.asked
    )
    return np.array([*(case.errors(layer.numpy()) for layer in maps), case.errors(case.kriged_dbm) + boosted])
