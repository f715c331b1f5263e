"""Train HGAT: the encoder with its direct and residual heads first, then the gate with all of those frozen."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn.functional import huber_loss

from radiomap_ros.estimation.correction.examples import Example
from radiomap_ros.estimation.correction.graph import SPACING, lattice, links_of
from radiomap_ros.estimation.correction.network import Hgat
from radiomap_ros.estimation.correction.references import Embedding, References, prior_at, references_of
from radiomap_ros.estimation.denormals import denormals_flushed
from radiomap_ros.estimation.trainable import tensors_of

RATE = 2e-3
_SIDE = 4  # of a square patch of targets, each a neighbour of the next
_PATCHES = 48  # in a batch
_EXAMPLES_MIXED = 48
_DIRECT_WEIGHT = 0.15
_NEGLIGIBLE_DB = 1e-3


class Batch(NamedTuple):
    references: References
    places: np.ndarray
    prior: Tensor
    truth_dbm: Tensor
    weight: Tensor  # makes the prior's weighted mean squared error one, in every example

    def embed(self, network: Hgat) -> Embedding:
        within = lattice((_SIDE, _SIDE), 1)
        firsts = np.arange(0, len(self.places), _SIDE**2)[:, None, None]
        neighbours = np.where(within < 0, -1, within + firsts).reshape(-1, 4)
        local = network.embed(self.references)
        links = links_of(neighbours, self.places, self.places)
        heard = network.refine(local, local, *map(tensors_of, links))
        return local._replace(state=torch.cat([local.state, heard], -1))


def batches(examples: Sequence[Example], rng: np.random.Generator) -> Iterator[Batch]:
    """Without end. Patches of many examples are made together and shuffled."""
    while True:
        drawn = [_patches(examples[k], rng) for k in rng.choice(len(examples), _EXAMPLES_MIXED)]
        references, places, *labels = zip(*drawn, strict=True)
        columns = [torch.cat(part) for part in (*zip(*references, strict=True), *labels)]
        all_places = np.concatenate(places)
        for patches in rng.permutation(_EXAMPLES_MIXED * _PATCHES).reshape(-1, _PATCHES, 1):
            rows = (patches * _SIDE**2 + np.arange(_SIDE**2)).ravel()
            *inputs, prior, truth_dbm, weight = (column.index_select(0, torch.as_tensor(rows)) for column in columns)
            yield Batch(References(*inputs), all_places[rows], prior, truth_dbm, weight)


def train(network: Hgat, examples: Sequence[Example], steps: int, rate: float = RATE, done: int = 0) -> Iterator[int]:
    """Eqs. 33 and 36. Yields each step's number."""
    trained = [p for name, p in network.named_parameters() if not name.startswith("gate")]
    optimisers = [
        torch.optim.Muon([p for p in trained if _is_matrix(p)], weight_decay=0.03, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW([p for p in trained if not _is_matrix(p)], betas=(0.9, 0.99), weight_decay=0.01, fused=True),
    ]
    for step, batch in zip(range(done + 1, steps + 1), batches(examples, np.random.default_rng(done)), strict=False):
        network.zero_grad()
        with denormals_flushed():
            _loss(network, batch).backward()
        if torch.nn.utils.clip_grad_norm_(trained, 1.0, foreach=True).isfinite():
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = rate * min((step - done) / 50, 1.01 - step / steps)
                optimiser.step()
        yield step


def oracle_gate(error_db: Tensor, residual_db: Tensor) -> Tensor:
    """γ* of eq. 40."""
    return torch.where(residual_db.abs() > _NEGLIGIBLE_DB, (error_db / residual_db).clamp(0, 1), 0)


def fit_gate(network: Hgat, examples: Sequence[Example], count: int = 200) -> None:
    """Huber regression to eq. 40 on so many batches, weighted as in eq. 39. Nothing but the gate changes."""
    with torch.no_grad():
        drawn = islice(batches(examples, np.random.default_rng(0)), count)
        rows = [(network.residual_db(b.embed(network), b.prior), b.prior, b.truth_dbm, b.weight) for b in drawn]
    residual, prior, truth, weight = map(torch.cat, zip(*rows, strict=True))
    best = oracle_gate(truth - prior[:, 0], residual)
    weight = weight * residual**2
    optimiser = torch.optim.Adam(network.gate_head.parameters(), 3e-3)
    rng = np.random.default_rng(0)
    for _ in range(2 * count):
        some = torch.as_tensor(rng.integers(len(best), size=4096))
        losses = huber_loss(network.gate(residual[some], prior[some]), best[some], reduction="none", delta=0.1)
        optimiser.zero_grad()
        (weight[some] @ losses / (weight[some].sum() + 1e-12)).backward()
        optimiser.step()


def _loss(network: Hgat, batch: Batch) -> Tensor:
    with torch.autocast("cpu", torch.bfloat16, torch.ops.mkldnn._is_mkldnn_bf16_supported()):
        target = batch.embed(network)
        direct = network.direct_dbm(target)
        residual = network.residual_db(target, batch.prior)
    residual_db2 = (batch.prior[:, 0] + residual - batch.truth_dbm) ** 2
    direct_db2 = (direct - batch.truth_dbm) ** 2
    return (batch.weight * (residual_db2 + _DIRECT_WEIGHT * direct_db2)).mean()


def _is_matrix(parameter: Tensor) -> bool:
    return parameter.ndim == 2 and min(parameter.shape) >= 24


def _patches(example: Example, rng: np.random.Generator) -> Batch:
    """Drawn more often where the prior errs, and weighted to undo that."""
    scaffold = example.scaffold
    grid = scaffold.grid
    squares = (example.truth_dbm - example.prior_dbm) ** 2 * example.scored
    typical = squares.sum() / example.scored.sum() + 0.25
    nearby = ndimage.uniform_filter(squares, _SIDE * SPACING).clip(0)
    interest = (np.sqrt(nearby / typical + 0.02) * example.scored).ravel()
    centres = rng.choice(grid.size, _PATCHES, p=interest / interest.sum())
    offsets = SPACING * (np.indices((_SIDE, _SIDE)).reshape(2, 1, -1) - rng.integers(1, _SIDE - 1, (2, 1, 1)))
    wanted = (np.array(np.divmod(centres, grid.shape[1]))[..., None] + offsets).reshape(2, -1)
    cells = np.ravel_multi_index(tuple(wanted), grid.shape, mode="clip")
    inside = (np.divmod(cells, grid.shape[1]) == wanted).all(0)
    rarity = interest.sum() / example.scored.sum() / interest[centres]
    weight = inside * example.scored.flat[cells] * np.repeat(rarity, _SIDE**2)
    places = scaffold.place(grid.centres(cells))
    references = references_of(scaffold, places, scaffold.choose(places)[0], example.sight.flat[cells])
    labels = example.truth_dbm.flat[cells], weight / typical
    prior = prior_at(scaffold, example.prior_dbm, places)
    return Batch(tensors_of(references), places, *(tensors_of(part.astype(np.float32)) for part in (prior, *labels)))
