"""Differentiable Gaussian conditioning: a whole map's mean by conjugate gradients, and a window's variances exactly."""

from typing import Any

import torch
from torch import Tensor

from radiomap_ros.estimation.generator.network import Generated, stencil
from radiomap_ros.site.grid import STEPS

_TOLERANCE = 5e-4  # of the residual, as a share of the first
_MOST_STEPS = 80


def posterior_mean(factors: Generated, level_dbm: Tensor, precision: Tensor) -> Tensor:
    """`[batch, row, column]`, to the few digits that training needs."""
    diagonal, coupling = stencil(factors)
    diagonal = diagonal + precision
    pull = precision * (level_dbm - factors.mean)
    shift = _conjugate_gradients(diagonal, coupling, pull)
    return factors.mean + shift + _Adjoint.apply(pull - _times(diagonal, coupling, shift), diagonal, coupling)


class _Adjoint(torch.autograd.Function):
    """Λ⁻¹ times a solved system's residual. That is zero, but its gradient is the solution's, for one more solve."""

    @staticmethod
    def forward(context: Any, residual: Tensor, diagonal: Tensor, coupling: Tensor) -> Tensor:
        context.save_for_backward(diagonal, coupling)
        return torch.zeros_like(residual)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        diagonal, coupling = context.saved_tensors
        return _conjugate_gradients(diagonal, coupling, gradients[0]), None, None


@torch.no_grad()
def _conjugate_gradients(diagonal: Tensor, coupling: Tensor, target: Tensor) -> Tensor:
    def dot(first: Tensor, second: Tensor) -> Tensor:
        return (first * second).sum((1, 2), keepdim=True) + 1e-30

    diagonal = diagonal.contiguous()
    coupling = coupling.contiguous()
    residual = target.contiguous().clone()
    solution = torch.zeros_like(residual)
    direction = residual / diagonal
    size = dot(residual, direction)
    enough = _TOLERANCE**2 * size + 1e-30
    for _ in range(_MOST_STEPS):
        if (size <= enough).all():
            break
        image = _times(diagonal, coupling, direction)
        stride = size / dot(direction, image)
        solution.addcmul_(stride, direction)
        residual.addcmul_(stride, image, value=-1)
        scaled = residual / diagonal
        before = size
        size = dot(residual, scaled)
        direction = scaled.addcmul_(size / before, direction)
    return solution


def _times(diagonal: Tensor, coupling: Tensor, values: Tensor) -> Tensor:
    """Λ times the values. Rows are laid end to end, since a step that leaves the grid has no coupling."""
    flat = values.flatten(1)
    image = diagonal.flatten(1) * flat
    for (rows, columns), weights in zip(STEPS, coupling.flatten(2).unbind(1), strict=True):
        if stride := rows * values.shape[2] + columns:
            image[:, :-stride].addcmul_(weights[:, :-stride], flat[:, stride:], value=-1)
            image[:, stride:].addcmul_(weights[:, :-stride], flat[:, :-stride], value=-1)
    return image.view_as(values)


def solve(diagonal: Tensor, coupling: Tensor, pull: Tensor) -> tuple[Tensor, Tensor]:
    """Λ⁻¹ pull and the diagonal of Λ⁻¹, each `[batch, row, column]`."""
    east, north_west, north, north_east = coupling.unbind(1)
    beside = torch.diag_embed(east[..., :-1], 1)
    blocks = (torch.diag_embed(diagonal) - beside - beside.mT).unbind(1)
    links = (
        torch.diag_embed(north) + torch.diag_embed(north_east[..., :-1], 1) + torch.diag_embed(north_west[..., 1:], -1)
    )
    rows = []
    taken = 0.0
    carried = 0.0
    for block, link, target in zip(blocks, links.unbind(1), pull[..., None].unbind(1), strict=True):
        inverse = torch.linalg.inv_ex(block - taken).inverse
        influence = inverse @ link
        partial = inverse @ (target + carried)
        taken = link.mT @ influence
        carried = link.mT @ partial
        rows.append((inverse, influence, partial))
    covariance, _, mean = rows.pop()
    means = [mean]
    covariances = [covariance]
    for inverse, influence, partial in reversed(rows):
        means.append(partial + influence @ means[-1])
        covariances.append(inverse + influence @ covariances[-1] @ influence.mT)
    return torch.stack(means[::-1], 1)[..., 0], torch.stack(covariances[::-1], 1).diagonal(dim1=2, dim2=3)
