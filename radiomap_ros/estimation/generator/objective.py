"""Posterior-compatible training (GraphBARC 5.2): the context, assimilation and prediction sets, and their loss."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from radiomap_ros.estimation.generator.conditioning import posterior_mean, solve
from radiomap_ros.estimation.generator.network import Generated, stencil

_HUBER_DB = 8.0  # δ of eq. 41: wide, because maps are judged by their RMSE
_NLL_WEIGHT = 0.5  # λ of eq. 43
_WINDOW = 28
_MARGIN = 4  # the solves' window is pinned to m outside, so its margin is not scored


class Example(NamedTuple):
    """`[row, column]` arrays, or a batch of them as tensors. A precision is zero outside its set."""

    free: Any
    level_dbm: Any  # of the context and assimilation readings
    context: Any  # precision of D_C, which the network sees
    assimilated: Any  # precision of D_B, which only the Bayesian update sees
    target_dbm: Any
    target_variance: Any  # zero where the target is the truth itself
    scored: Any  # D_B and D_P
    roughness: Any  # zero if unknown


def batched(examples: Sequence[Example], device: str = "cpu") -> Example:
    stacks = (np.stack(parts).astype(np.float32) for parts in zip(*examples, strict=True))
    return Example(*(torch.from_numpy(stack).to(device) for stack in stacks))


def map_loss(factors: Generated, batch: Example) -> Tensor:
    """The whole map's posterior mean against the targets, with the spread's head standing in for its variance.

    This is the main loss, and is not the paper's. Scoring m itself would count the context twice in a survey, which
    assimilates it again after each refresh.
    """
    error = posterior_mean(factors, batch.level_dbm, batch.context) - batch.target_dbm
    variance = 1 / (torch.exp(-2 * factors.log_spread) + batch.context)
    surprise = batch.roughness * torch.exp(-factors.log_roughness) + factors.log_roughness
    roughness = _mean(surprise, batch.scored * (batch.roughness > 0)).mean()
    return _fit(error, variance + batch.target_variance, batch.scored) + 0.1 * roughness


def posterior_loss(factors: Generated, batch: Example, rng: np.random.Generator) -> Tensor:
    """An auxiliary loss: eq. 43 on a random window. The context is assimilated too, as it is after each refresh."""
    south, west = (rng.integers(max(size - _WINDOW, 0) + 1) for size in batch.free.shape[1:])
    window = (..., slice(south, south + _WINDOW), slice(west, west + _WINDOW))
    mean, diagonal, coupling = (part[window] for part in (factors.mean, *stencil(factors)))
    crop = Example(*(part[window] for part in batch))
    added = torch.stack([crop.context, crop.context + crop.assimilated])  # before and after D_B
    shift, variance = solve(
        (diagonal + added).flatten(0, 1), coupling.repeat(2, 1, 1, 1), (added * (crop.level_dbm - mean)).flatten(0, 1)
    )
    scored = torch.stack([crop.scored, crop.scored * ((crop.assimilated == 0) | (crop.target_variance == 0))])
    if min(mean.shape[1:]) == _WINDOW:
        scored = F.pad(scored[..., _MARGIN:-_MARGIN, _MARGIN:-_MARGIN], [_MARGIN] * 4)
    error = shift.view_as(added) + mean - crop.target_dbm
    return _fit(error, variance.view_as(added) + crop.target_variance, scored)


def _fit(error: Tensor, variance: Tensor, scored: Tensor) -> Tensor:
    """Huber (eq. 40), in logarithms so that easy and hard maps count alike, and NLL with the mean stopped (eq. 42)."""
    huber = _mean(F.huber_loss(error, torch.zeros_like(error), reduction="none", delta=_HUBER_DB), scored)
    nll = _mean(error.detach() ** 2 / variance + variance.log(), scored) / 2
    return (torch.log(huber + 0.1) + _NLL_WEIGHT * nll).mean()


def _mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum((-2, -1)) / mask.sum((-2, -1)).clamp(min=1)
