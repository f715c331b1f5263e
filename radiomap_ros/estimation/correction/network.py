"""The hierarchical graph attention network, with its direct head, its residual head and its gate."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import silu
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import softmax

from radiomap_ros.estimation.correction.references import CONTENT, CONTEXT, GEOMETRY, VARIATION, Embedding, References
from radiomap_ros.estimation.correction.screening import KERNELS
from radiomap_ros.estimation.trainable import Trainable

_HEADS = 4
_KNOTS = 8
_OPINIONS = len(KERNELS) + _HEADS


class Relation(nn.Module):
    """Learned codebooks for distances and bearings (eq. 19), read between their entries; bearings wrap around."""

    def __init__(self, relations: int, width: int) -> None:
        super().__init__()
        self.codebooks = nn.Linear(relations * 2 * _KNOTS, width, bias=False)

    def forward(self, pairs: Tensor) -> Tensor:
        """`[..., relation, 2]` distances and bearings, to the sum of their codes."""
        distance, bearing = pairs.unbind(-1)
        distance_knot = distance / (1 + distance) * (_KNOTS - 1)
        bearing_knot = bearing * (_KNOTS / math.tau) % _KNOTS
        places = torch.stack([distance_knot, bearing_knot], -1)
        apart = (places[..., None] - torch.arange(_KNOTS)).abs()
        shares = (1 - torch.minimum(apart, _KNOTS - apart)).relu()
        return self.codebooks(shares.flatten(-3))


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 2 * width)
        self.down = nn.Linear(width, width)

    def forward(self, state: Tensor) -> Tensor:
        value, gate = self.up(self.norm(state)).chunk(2, -1)
        return state + self.down(value * silu(gate))


class LocalStage(nn.Module):
    """Attention over each target's references. Every target has as many, so they stay dense."""

    def __init__(self, page: int, width: int) -> None:
        super().__init__()
        half = page // 2
        self.transmitter = nn.Linear(4, width)
        self.context = nn.Linear(CONTEXT, width)
        self.position = nn.Linear(2, half)
        self.level = nn.Linear(CONTENT, half)
        self.reference = nn.Sequential(nn.Tanh(), nn.Linear(half, half))
        self.relations = Relation(2, half)
        self.anchor = Relation(1, width)
        self.geometry = nn.Linear(GEOMETRY, half)
        self.agreement = nn.Linear(9, half, bias=False)
        self.centre = Block(width)
        self.query = nn.Linear(width, 2 * page)
        self.mix = nn.Linear(page, page)
        self.deepen = nn.Linear(page, page)
        self.score = nn.Linear(page, _HEADS)
        self.message = nn.Linear(page + _HEADS, width)
        self.out = Block(width)

    def forward(self, references: References) -> Embedding:
        content = _squashed(references.content)
        context = _squashed(references.context)
        target = self.transmitter(references.mast) + self.anchor(references.anchor[:, None])
        centre = self.centre(target + self.context(context))  # eq. 16
        reference = self.reference(self.position(references.offset) + self.level(content))  # eq. 18
        states = (references.agreement[..., None] == torch.arange(9)).float()
        bearing = self.relations(references.relations) + self.geometry(references.geometry)
        edge = silu(bearing + self.agreement(states))  # eq. 21
        shift, gain = self.query(centre)[:, None].chunk(2, -1)
        mixed = self.mix(torch.cat([reference, edge], -1)) + shift  # eq. 22
        pair = silu(self.deepen(silu(mixed))) * (mixed + gain)
        attention = self.score(pair).float().transpose(1, 2).softmax(-1)  # eq. 23
        pooled = (attention.to(pair.dtype).transpose(1, 2)[..., None] * pair.unflatten(-1, (_HEADS, -1))).sum(1)
        copied = (attention * references.content[:, None, :, 0]).sum(-1)
        state = self.out(centre + self.message(torch.cat([pooled.flatten(1), _squashed(copied)], -1)))  # eq. 24
        opinions = torch.cat([references.context[:, : len(KERNELS)], copied], -1)
        return Embedding(state.float(), opinions, references.base_dbm, references.scale_db)


class GlobalStage(MessagePassing):
    """Attention among targets (eqs. 26–30)."""

    def __init__(self, width: int, message: int) -> None:
        super().__init__(aggr="sum")
        self.relation = Relation(1, 2 * message)
        self.step = nn.Linear(2, 2 * message)
        self.centre = nn.Linear(width, message)
        self.neighbour = nn.Linear(width, 2 * message)
        self.score = nn.Linear(message, 1)

    def forward(self, others: Embedding, own: Embedding, links: Tensor, relations: Tensor) -> Tensor:
        """`links` is `[2, link]`, from a row of `others` to one of `own`; `relations` is `[link, 2]`."""
        source, target = links
        rise = (others.base_dbm[source] - own.base_dbm[target]) / own.scale_db[target]
        steps = torch.stack([_squashed(rise), (others.scale_db[source] / own.scale_db[target]).log()], -1)
        edge = self.relation(relations[:, None]) + self.step(steps)
        ends = self.neighbour(others.state).float(), self.centre(own.state).float()
        return self.propagate(links, x=ends, edge=edge)

    def message(self, x_i: Tensor, x_j: Tensor, edge: Tensor, index: Tensor, size_i: int) -> Tensor:
        key, value = (x_j + edge).chunk(2, -1)
        return softmax(self.score(silu(x_i + key)).float(), index, num_nodes=size_i) * silu(value)


class Head(nn.Module):
    """A level, as a free term plus learned shares of the opinions."""

    def __init__(self, inputs: int, width: int, opinions: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(inputs + opinions, width), Block(width), nn.LayerNorm(width))
        self.shares = nn.Linear(width, opinions + 1)
        nn.init.zeros_(self.shares.weight)
        nn.init.zeros_(self.shares.bias)

    def forward(self, opinions: Tensor, *inputs: Tensor) -> Tensor:
        shares = self.shares(self.layers(torch.cat([_squashed(opinions), *inputs], -1))).float()
        return 0.3 * (shares[:, 0] + (shares[:, 1:] * opinions).sum(-1))


class Hgat(Trainable):
    """`prior` is always `[target, 1 + VARIATION]`, from `prior_at`."""

    def __init__(self, page: int = 64, width: int = 96, message: int = 24) -> None:
        """`page` is the width of one reference's embedding, under the name that weights files store."""
        super().__init__()
        self.arguments = {"page": page, "width": width, "message": message}
        self.local_stage = LocalStage(page, width)
        self.global_stage = GlobalStage(width, message)
        self.direct_head = Head(width + message, width, _OPINIONS)
        self.residual_head = Head(width + message + VARIATION, width, _OPINIONS)
        self.gate_head = nn.Sequential(nn.Linear(VARIATION + 3, 32), nn.SiLU(), nn.Linear(32, 1))

    def embed(self, references: References) -> Embedding:
        return self.local_stage(references)

    def refine(self, others: Embedding, own: Embedding, links: Tensor, relations: Tensor) -> Tensor:
        """What each target hears from its neighbours. Eq. 31 puts that after its own state."""
        return self.global_stage(others, own, links, relations)

    def direct_dbm(self, target: Embedding) -> Tensor:
        """A level without a prior. Unlike eq. 32, it starts from the kriging estimates of `screening`."""
        return target.base_dbm + target.scale_db * self.direct_head(target.opinions, target.state)

    def residual_db(self, target: Embedding, prior: Tensor) -> Tensor:
        opinions = target.opinions + ((target.base_dbm - prior[:, 0]) / target.scale_db)[:, None]
        variation = _squashed((prior[:, 1:] - prior[:, :1]) / target.scale_db[:, None])
        return target.scale_db * self.residual_head(opinions, target.state, variation)  # eq. 34

    def gate(self, residual_db: Tensor, prior: Tensor) -> Tensor:
        """γ of eq. 37. The prior's level enters as its height above the weakest references."""
        cues = torch.cat([residual_db[:, None], residual_db.abs()[:, None], prior[:, 1:] - prior[:, :1]], -1)
        slope = ((prior[:, 1] - prior[:, 2]) ** 2 + (prior[:, 3] - prior[:, 4]) ** 2).sqrt()
        logit = self.gate_head(_squashed(torch.cat([cues, slope[:, None]], -1) / 2))[:, 0]
        return torch.sigmoid(logit.float() + 2)

    def gated_db(self, target: Embedding, prior: Tensor) -> Tensor:
        residual = self.residual_db(target, prior)
        return self.gate(residual, prior) * residual


def _squashed(values: Tensor) -> Tensor:
    return values * (1 + values.abs() / 2).rsqrt()
