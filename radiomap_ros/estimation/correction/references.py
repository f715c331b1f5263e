"""The network's inputs: each target's references (HGAT eqs. 17–20), and the prior around it.

Bearings are taken from the target's own ray and levels from a local estimate, so no input knows a dB offset.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from radiomap_ros.arrays import Floats, Ints
from radiomap_ros.estimation.correction.scaffold import NEAREST, Scaffold
from radiomap_ros.estimation.correction.screening import KERNELS, screen

_K = len(KERNELS)
CONTENT = 3 + _K
GEOMETRY = 6 + _K
CONTEXT = 2 + 5 * _K
# Where the prior is read about a target, in cells: real is outward along the ray.
_PROBES = np.array([1, -1, 1j, -1j, 2.5, -2.5, 2.5j, -2.5j, 5, -5, 5j, -5j, 9, -9, 15, -15, 24, -24])
VARIATION = len(_PROBES) + 1


class References(NamedTuple):
    """Each starts with `[target]`. Levels are in units of `scale_db` above `base_dbm`."""

    content: Tensor  # [reference, CONTENT]: the level first
    offset: Tensor  # [reference, 2]: of the reference from the mast
    geometry: Tensor  # [reference, GEOMETRY]
    relations: Tensor  # [reference, 2, 2]: distance and bearing of target–reference and reference–mast
    agreement: Tensor  # [reference]: which of 3 × 3 pairs of sight, unknown included
    anchor: Tensor  # [2]: distance and bearing of target–mast
    mast: Tensor  # [4]
    context: Tensor  # [CONTEXT]: the kernels' estimates first
    base_dbm: Tensor
    scale_db: Tensor


def references_of(scaffold: Scaffold, places: np.ndarray, chosen: Ints, sight: Floats | float = 0.0) -> References:
    """`chosen` is from `Scaffold.choose`, and `sight` is the targets' own."""
    targets = places.astype(np.complex64)[:, None]
    ranges = abs(places).astype(np.float32)[:, None]
    turned = scaffold.places.astype(np.complex64)[chosen] * (targets.conj() / ranges)  # the target's ray is real
    level, variance, seen = (
        a.astype(np.float32)[chosen] for a in (scaffold.level_dbm, scaffold.variance, scaffold.sight)
    )
    x = turned.real - ranges
    y = turned.imag
    far = abs(turned)
    bearing = np.arctan2(y, turned.real)
    outward = np.log((far + 3) / (ranges + 3))
    along = outward * (ranges + 3)
    across = bearing * np.minimum(ranges + 1, 20 + ranges / 2)
    typical = level[:, :NEAREST].mean(1, keepdims=True)
    each, whole = screen(np.stack([x, y, along, across, seen, 0.002 + variance / 150, level - typical], -1))
    weights = each[:, :, 0]
    errors = each[:, :, 1]
    estimates = ((level - typical)[:, None] @ weights)[:, 0] + typical
    base = estimates[:, :2].mean(1, keepdims=True)
    scale = 0.5 + np.sqrt((errors[:, :NEAREST, 0] ** 2).mean(1, keepdims=True))
    content = np.dstack([(level - base) / scale, seen, np.sqrt(variance) / scale, errors / scale[..., None]])
    sharp = [np.tanh(across), np.tanh(across / 4), 1 / (1 + across**2), np.tanh(outward * 2), np.tanh(x / 4)]
    geometry = np.dstack([*sharp, np.tanh(y / 4), 4 * weights])
    relations = np.stack([np.sqrt(x * x + y * y) / 6, np.arctan2(y, x), far / 30, bearing], -1)
    sights = np.broadcast_to(sight, len(places))[:, None]
    fits = np.log(whole[:, 1] / scale**2 + 0.01) + whole[:, 2]
    context = [(estimates - base) / scale, (seen[:, None] @ weights)[:, 0], np.log(whole[:, 0]) / 2 + 1.5]
    context += [fits, 3 * (fits - fits[:, :1]), np.log(scale) - 1, sights]
    depth = scaffold.mast.depth_m / scaffold.unit_m
    given = np.full_like(ranges, scaffold.mast.given)
    mast = [np.log(ranges + 1) - 3.5, 3 * np.arctan2(depth, ranges), 4 / (ranges + 2), given]
    return References(
        _tensor(content),
        _tensor(np.stack([turned.real, y], -1) / 60),
        _tensor(geometry),
        _tensor(relations).unflatten(-1, (2, 2)),
        _tensor(3 * sights + seen + 4),
        _tensor(np.c_[ranges / 30, np.angle(places)]),
        *(_tensor(part) for part in (np.hstack(mast), np.hstack(context), base[:, 0], scale[:, 0])),
    )


def probes_of(scaffold: Scaffold, places: np.ndarray) -> Tensor:
    """`[target, probe, 2]`: where to read the prior, the target itself first, with the map spanning −1 to 1."""
    west, south, east, north = scaffold.grid.bounds_m
    probes = (places[:, None] + np.r_[0, _PROBES] * (places / abs(places))[:, None] - 1e-3) * scaffold.unit_m
    east_m = probes.real + scaffold.mast.east_m - west
    north_m = probes.imag + scaffold.mast.north_m - south
    return _tensor(np.stack([east_m / (east - west), north_m / (north - south)], -1) * 2 - 1)


def prior_at(scaffold: Scaffold, prior_dbm: Floats, probes: Tensor) -> Tensor:
    """`[target, 1 + VARIATION]`: the prior at the target and at each probe, then the weakest references' level."""
    read = grid_sample(_tensor(prior_dbm)[None, None], probes[None], padding_mode="border", align_corners=False)[0, 0]
    return torch.cat([read, torch.full((len(read), 1), scaffold.floor_dbm)], 1)


def _tensor(array: np.ndarray) -> Tensor:
    return torch.as_tensor(array, dtype=torch.float32)
