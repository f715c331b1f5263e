"""The network's inputs: each target's references (HGAT eqs. 17–20), and the prior around it.

Bearings are taken from the target's own ray and levels from a local estimate, so no input knows a dB offset.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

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


class References[Array](NamedTuple):
    """Each starts with `[target]`. Levels are in units of `scale_db` above `base_dbm`."""

    content: Array  # [reference, CONTENT]: the level first
    offset: Array  # [reference, 2]: of the reference from the mast
    geometry: Array  # [reference, GEOMETRY]
    relations: Array  # [reference, 2, 2]: distance and bearing of target–reference and reference–mast
    agreement: Array  # [reference]: which of 3 × 3 pairs of sight, unknown included
    anchor: Array  # [2]: distance and bearing of target–mast
    mast: Array  # [4]
    context: Array  # [CONTEXT]: the kernels' estimates first
    base_dbm: Array
    scale_db: Array


class Embedding[Array](NamedTuple):
    """All that is kept of a target. None of it depends on the prior, so it outlasts a change of prior."""

    state: Array  # z of eq. 24 after the local stage, and s of eq. 31 after the global one
    opinions: Array  # levels that the kernels estimate and the heads attend to, in the units of `References`
    base_dbm: Array
    scale_db: Array


def references_of(
    scaffold: Scaffold, places: np.ndarray, chosen: Ints, sight: Floats | float = 0.0
) -> References[np.ndarray]:
    """`chosen` is from `Scaffold.choose`, and `sight` is the targets' own."""
    level = scaffold.level_dbm.astype(np.float32)[chosen]
    variance = scaffold.variance.astype(np.float32)[chosen]
    seen = scaffold.sight.astype(np.float32)[chosen]
    sights = np.broadcast_to(sight, len(places))[:, None]

    # Where each reference lies, with the target's ray as the real axis.
    targets = places.astype(np.complex64)[:, None]
    ranges = abs(places).astype(np.float32)[:, None]
    turned = scaffold.places.astype(np.complex64)[chosen] * (targets.conj() / ranges)
    x = turned.real - ranges
    y = turned.imag
    far = abs(turned)
    bearing = np.arctan2(y, turned.real)
    outward = np.log((far + 3) / (ranges + 3))
    along = outward * (ranges + 3)
    across = bearing * np.minimum(ranges + 1, 20 + ranges / 2)

    # What the small kriging systems make of them.
    typical = level[:, :NEAREST].mean(1, keepdims=True)
    nugget = 0.002 + variance / 150
    each, whole = screen(np.stack([x, y, along, across, seen, nugget, level - typical], -1))
    weights, errors = np.moveaxis(each, 2, 0)
    kriging_variance, whitened_square, log_pivot = np.moveaxis(whole, 1, 0)
    estimates = ((level - typical)[:, None] @ weights)[:, 0] + typical
    base = estimates[:, :2].mean(1, keepdims=True)
    scale = 0.5 + np.sqrt((errors[:, :NEAREST, 0] ** 2).mean(1, keepdims=True))
    deviance = np.log(whitened_square / scale**2 + 0.01) + log_pivot

    content = np.dstack([(level - base) / scale, seen, np.sqrt(variance) / scale, errors / scale[..., None]])
    sideways = [np.tanh(across), np.tanh(across / 4), 1 / (1 + across**2)]
    geometry = np.dstack([*sideways, np.tanh(outward * 2), np.tanh(x / 4), np.tanh(y / 4), 4 * weights])
    relations = np.stack([np.sqrt(x * x + y * y) / 6, np.arctan2(y, x), far / 30, bearing], -1)
    context = [
        (estimates - base) / scale,
        (seen[:, None] @ weights)[:, 0],
        np.log(kriging_variance) / 2 + 1.5,
        deviance,
        3 * (deviance - deviance[:, :1]),
        np.log(scale) - 1,
        sights,
    ]
    depth = scaffold.mast.depth_m / scaffold.unit_m
    given = np.full_like(ranges, scaffold.mast.given)
    mast = [np.log(ranges + 1) - 3.5, 3 * np.arctan2(depth, ranges), 4 / (ranges + 2), given]
    references = References(
        content=content,
        offset=np.stack([turned.real, y], -1) / 60,
        geometry=geometry,
        relations=relations.reshape(*chosen.shape, 2, 2),
        agreement=3 * sights + seen + 4,
        anchor=np.c_[ranges / 30, np.angle(places)],
        mast=np.hstack(mast),
        context=np.hstack(context),
        base_dbm=base[:, 0],
        scale_db=scale[:, 0],
    )
    return References(*(part.astype(np.float32, copy=False) for part in references))


def prior_at(scaffold: Scaffold, prior_dbm: Floats, places: np.ndarray) -> np.ndarray:
    """`[target, 1 + VARIATION]`: the prior at the target and at each probe, then the weakest references' level."""
    grid = scaffold.grid
    probes = places[:, None] + np.r_[0, _PROBES] * (places / abs(places))[:, None]
    east_m, north_m = scaffold.position_m(probes)
    rows = (north_m - grid.origin_m[1]) / grid.cell_m[1] - 0.5
    columns = (east_m - grid.origin_m[0]) / grid.cell_m[0] - 0.5
    read_dbm = ndimage.map_coordinates(prior_dbm, [rows, columns], order=1, mode="nearest")
    return np.c_[read_dbm, np.full(len(places), scaffold.floor_dbm)].astype(np.float32)
