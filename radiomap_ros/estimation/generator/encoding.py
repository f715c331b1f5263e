"""Observation-aware features of every cell (GraphBARC eq. 32), blind to a dB offset and to the map's shape."""

import torch
from torch import Tensor

FEATURES = 9
_SCALES = (24.0, 12.0, 6.0, 3.0, 1.5)  # in cells


def encode(level_dbm: Tensor, precision: Tensor, free: Tensor) -> tuple[Tensor, Tensor]:
    """A rough first map, and the features. Inputs are `[batch, row, column]`; precision is zero where unmeasured.

    The first map is by successive correction: ever narrower kernels smooth what the wider ones left over.
    """
    seen = (precision > 0).float()
    trust = precision / (precision + 0.25)
    typical = _mean(level_dbm, trust)
    base = typical.expand_as(level_dbm)
    densities = []
    details = []
    for scale in _SCALES:
        density, pull = _blur(torch.stack([trust, trust * (level_dbm - base)]), scale)
        details.append(pull / (density + 0.3))
        densities.append(torch.log1p(density))
        base = base + details[-1]
    features = [
        seen,
        trust,
        seen * (level_dbm - base) / 2,
        (base - typical) / 10,
        (details[-1] + details[-2]) / 2,
        densities[-2],
        densities[1] / 3,
        _mean(trust, seen).expand_as(base),
        free.float(),
    ]
    return base, torch.stack(features, 1).contiguous(memory_format=torch.channels_last)


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum((1, 2), keepdim=True) / weights.sum((1, 2), keepdim=True).clamp(min=1e-9)


def _blur(values: Tensor, scale: float) -> Tensor:
    def kernel(size: int) -> Tensor:
        steps = torch.arange(size, device=values.device)
        exponent = ((steps[:, None] - steps) / scale) ** 2 / 2
        return torch.exp(-exponent.clamp(max=20)) * (exponent < 20)  # cut off, since subnormal numbers are slow

    return kernel(values.shape[-2]) @ values @ kernel(values.shape[-1])
