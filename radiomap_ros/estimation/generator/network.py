"""The graph-factor generator (GraphBARC 5.1): message passing, graph attention, and heads for m, Ω, M and W.

With one width it is the paper's network. With several, the grid graph is pooled between them, so that a cell
hears of survey lanes that are tens of cells away.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.nn import TransformerConv

from radiomap_ros.estimation.generator.encoding import FEATURES, encode
from radiomap_ros.estimation.trainable import Trainable
from radiomap_ros.site.grid import STEPS, edge_ends

POOLED_WIDTHS = (24, 48, 64, 80, 80)
PAPER_WIDTHS = (32,)
_SCALE_RANGE = 0.1  # β of eq. 38
_LEAST_ANCHOR = 0.01  # ε of eq. 37; it also caps the reach of a reading, and so the cost of a plan


class Generated(NamedTuple):
    """`[batch, row, column]`; edge arrays are `[batch, step, row, column]`, at each edge's tail."""

    mean: Tensor  # m
    node_precision: Tensor  # Ω
    edge_scale: Tensor  # M
    edge_precision: Tensor  # W; zero where the step leaves the grid
    log_spread: Tensor  # the local size of m's error, in units of which Ω and W are given
    log_roughness: Tensor


class Generator(Trainable):
    def __init__(self, widths: Sequence[int] = POOLED_WIDTHS) -> None:
        super().__init__()
        self.widths = tuple(widths)
        self.embed = Gather(FEATURES, widths[0])
        self.descend = nn.ModuleList(MessagePassing(width) for width in widths)
        self.pool = nn.ModuleList(Gather(fine, coarse, stride=2) for fine, coarse in pairwise(widths))
        self.attend = nn.ModuleList(GraphAttention(widths[-1]) for _ in range(2))
        self.unpool = nn.ModuleList(Gather(coarse, 4 * fine, reach=0, gain=0.5) for fine, coarse in pairwise(widths))
        self.ascend = nn.ModuleList(MessagePassing(width) for width in widths)
        self.heads = nn.Conv2d(widths[0], 4 + 2 * len(STEPS), 3, padding=1)
        for parameter in self.heads.parameters():
            nn.init.zeros_(parameter)

    def forward(self, level_dbm: Tensor, precision: Tensor, free: Tensor, half: bool = False) -> Generated:
        """Inputs as for `encode`. `half` runs the layers in bfloat16, for training."""
        base, features = encode(level_dbm, precision, free)
        with torch.autocast(base.device.type, torch.bfloat16, enabled=half):
            outputs = self.heads(self._states(self.embed(features), 0))
        return _factors(base, outputs.float().contiguous())

    def factors(self, level_dbm: Tensor, precision: Tensor, free: Tensor) -> tuple[Tensor, Tensor]:
        """Of one `[row, column]` map: m, Ω, Λ's diagonal and the roughness in a stack, and Λ's couplings."""
        generated = self(level_dbm[None], precision[None], free[None])
        generated = Generated(*(part.double() for part in generated))  # Ω is a small difference within Λ
        diagonal, coupling = stencil(generated)
        at_cells = [generated.mean, generated.node_precision, diagonal, generated.log_roughness.exp()]
        return torch.cat(at_cells), coupling[0]

    def _states(self, state: Tensor, depth: int) -> Tensor:
        state = self.descend[depth](state)
        if depth == len(self.pool):
            for layer in self.attend:
                state = layer(state)
        else:
            coarse = self.unpool[depth](self._states(self.pool[depth](state), depth + 1))
            state = state + _unfolded(coarse).narrow(2, 0, state.shape[2]).narrow(3, 0, state.shape[3])
        return self.ascend[depth](state)


class Gather(nn.Module):
    """Sums a linear message from a cell and each neighbour, with a matrix for each direction: a convolution."""

    def __init__(self, inputs: int, outputs: int, reach: int = 1, stride: int = 1, gain: float = 1.0) -> None:
        super().__init__()
        self.reach = reach
        self.stride = stride
        side = 2 * reach + 1
        self.matrix = nn.Parameter(torch.randn(outputs, side * side * inputs) * gain / (side * inputs**0.5))
        self.bias = nn.Parameter(torch.zeros(outputs))

    @property
    def kernel(self) -> Tensor:
        side = 2 * self.reach + 1
        return self.matrix.view(len(self.bias), side, side, -1).permute(0, 3, 1, 2)

    def forward(self, state: Tensor) -> Tensor:
        return F.conv2d(state, self.kernel, self.bias, self.stride, self.reach)


class MessagePassing(nn.Module):
    """Eqs. 34–35, two hops at a time. Messages gate each other, so a reading can be weighed by its surroundings."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.message = Gather(width, width)
        self.update = Gather(width, width, gain=0.2)
        self.gate = Gather(width, width)

    def forward(self, state: Tensor) -> Tensor:
        normal = F.layer_norm(state.permute(0, 2, 3, 1), [state.shape[1]]).permute(0, 3, 1, 2)
        kernels = torch.cat([self.message.kernel, self.gate.kernel])  # one wide convolution is faster than two
        message, gate = F.conv2d(normal, kernels, torch.cat([self.message.bias, self.gate.bias]), padding=1).chunk(2, 1)
        return state + self.update(message * gate)


class GraphAttention(nn.Module):
    """Eq. 36: each node attends to its neighbours, knowing their direction and distance."""

    def __init__(self, width: int, heads: int = 4) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.attention = TransformerConv(width, width // heads, heads, edge_dim=3)
        self.update = Gather(width, width, reach=0, gain=0.3)

    def forward(self, state: Tensor) -> Tensor:
        batch, width, rows, columns = state.shape
        nodes = self.norm(state.permute(0, 2, 3, 1).reshape(-1, width))
        numbers = torch.arange(nodes.shape[0], device=state.device).view(batch, rows, columns)
        heard = self.attention(nodes, *_edges(numbers))
        return state + self.update(heard.view(batch, rows, columns, width).permute(0, 3, 1, 2))


def stencil(factors: Generated) -> tuple[Tensor, Tensor]:
    """Λ's diagonal and couplings (eq. 7), laid out as in `Stencil` behind a batch axis."""
    coupling = factors.edge_precision * factors.edge_scale
    diagonal = factors.node_precision + factors.edge_precision.sum(1)
    for (north, east), at_tails in zip(STEPS, (coupling * factors.edge_scale).unbind(1), strict=True):
        diagonal = diagonal + _neighbour(at_tails, -north, -east)
    return diagonal, coupling


def _neighbour(values: Tensor, north: int, east: int) -> Tensor:
    """Of `[batch, row, column]` values, the one a step away from each cell; zero beyond the grid."""
    _, rows, columns = values.shape
    return F.pad(values, (1, 1, 1, 1)).narrow(1, 1 + north, rows).narrow(2, 1 + east, columns)


def _edges(numbers: Tensor) -> tuple[Tensor, Tensor]:
    """Both ways between neighbours among `[batch, row, column]` nodes: `[2, edge]` ends and `[edge, 3]` geometry."""
    ends = []
    geometry = []
    for step in STEPS:
        pairs = torch.stack([numbers[:, *end].flatten() for end in edge_ends(step)])
        for sign, directed in ((1, pairs), (-1, pairs.flip(0))):
            north, east = step
            offset = torch.tensor([sign * east, sign * north, math.hypot(north, east)], device=numbers.device)
            ends.append(directed)
            geometry.append(offset.expand(pairs.shape[1], 3))
    return torch.cat(ends, 1), torch.cat(geometry)


def _unfolded(coarse: Tensor) -> Tensor:
    """Each node's state dealt out to its 2 × 2 finer ones: `pixel_shuffle`, but quick with the channels last."""
    batch, _, rows, columns = coarse.shape
    quarters = coarse.permute(0, 2, 3, 1).unflatten(3, (-1, 2, 2)).permute(0, 1, 4, 2, 5, 3)
    return quarters.reshape(batch, 2 * rows, 2 * columns, -1).permute(0, 3, 1, 2)


def _factors(base: Tensor, outputs: Tensor) -> Generated:
    """Eqs. 37–39, for the map divided by its local spread, so that one head carries the size of the error."""
    shift, spread, anchor, roughness = outputs[:, :4].unbind(1)
    log_spread = 4 * torch.tanh(spread / 4)
    unit = torch.exp(-2 * log_spread)
    log_scale = _SCALE_RANGE * torch.tanh(outputs[:, 4:8])
    inside = torch.stack([_neighbour(torch.ones_like(base), *step) for step in STEPS], 1)
    ratio = torch.stack([log_spread - _neighbour(log_spread, *step) for step in STEPS], 1) * inside
    # A sigmoid. ONNX Runtime's own is rough near zero, and the certificates need W ≥ 0.
    link = torch.exp(-F.softplus(1.5 - outputs[:, 8:]))
    return Generated(
        mean=base + 3 * shift,
        node_precision=(F.softplus(anchor - 2) + _LEAST_ANCHOR) * unit,
        edge_scale=torch.exp(log_scale + ratio),
        edge_precision=link * inside * unit[:, None],
        log_spread=log_spread,
        log_roughness=8 * torch.tanh(roughness / 4),
    )
