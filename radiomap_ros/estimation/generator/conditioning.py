"""Exact, differentiable Gaussian conditioning on a small window, by block-tridiagonal recursions."""

import torch
from torch import Tensor

from radiomap_ros.estimation.generator.network import Generated
from radiomap_ros.site.grid import STEPS, edge_ends


def stencil(factors: Generated) -> tuple[Tensor, Tensor]:
    """Λ's diagonal and couplings (eq. 7), laid out as in `Stencil` behind a batch axis."""
    coupling = factors.edge_precision * factors.edge_scale
    diagonal = factors.node_precision + factors.edge_precision.sum(1)
    for k, step in enumerate(STEPS):
        tail, head = edge_ends(step)
        diagonal[:, *head] += (coupling[:, k] * factors.edge_scale[:, k])[:, *tail]
    return diagonal, coupling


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
