"""A cheap baseline for HGAT: gradient-boosted trees on the prior's residual.

It is no match in inputs or in training. It sees 8 of a target's 24 references and none of its neighbours, and learns
from 288 batches, where the network beside it has had 10,200.
"""

from collections.abc import Sequence
from itertools import islice

import numpy as np
import torch
from sklearn.ensemble import HistGradientBoostingRegressor

from radiomap_ros.arrays import Floats
from radiomap_ros.estimation.correction.examples import Example
from radiomap_ros.estimation.correction.references import References, prior_at, references_of
from radiomap_ros.estimation.correction.scaffold import NEAREST
from radiomap_ros.estimation.correction.screening import KERNELS
from radiomap_ros.estimation.correction.training import batches
from radiomap_ros.estimation.trainable import tensors_of

_SHOWN = [*range(4), *range(NEAREST, NEAREST + 4)]  # the first references of each kind


class Boosted:
    def __init__(self, examples: Sequence[Example], count: int = 288) -> None:
        drawn = islice(batches(examples, np.random.default_rng(0)), count)
        rows = [
            (_columns(b.references, b.prior), b.truth_dbm - b.prior[:, 0], b.references.scale_db, b.weight)
            for b in drawn
        ]
        columns, residual, scale, weight = (np.concatenate(part) for part in zip(*rows, strict=True))
        trees = HistGradientBoostingRegressor(max_iter=200, min_samples_leaf=200, max_bins=63, early_stopping=False)
        self._trees = trees.fit(columns, residual / scale, weight * scale**2)

    def residual_db(self, example: Example, cells: np.ndarray) -> Floats:
        scaffold = example.scaffold
        places = scaffold.place(scaffold.grid.centres(cells))
        references = references_of(scaffold, places, scaffold.choose(places)[0], example.sight.flat[cells])
        prior = prior_at(scaffold, example.prior_dbm, places)
        return self._trees.predict(_columns(tensors_of(references), tensors_of(prior))) * references.scale_db


def _columns(references: References, prior: torch.Tensor) -> np.ndarray:
    scale = references.scale_db[:, None]
    gap = (references.base_dbm[:, None] - prior[:, :1]) / scale
    levels = [references.context[:, : len(KERNELS)] + gap, references.content[:, _SHOWN, 0] + gap]
    each = [references.content[:, _SHOWN, 1], references.relations[:, _SHOWN, 0, 0], references.geometry[:, _SHOWN, 0]]
    return torch.cat(
        [*levels, *each, references.context, references.mast, (prior[:, 1:] - prior[:, :1]) / scale], 1
    ).numpy()
