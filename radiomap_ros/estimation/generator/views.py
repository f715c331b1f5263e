"""A channel's factors from the generator: the mean over turned views of the site."""

import numpy as np

from radiomap_ros.arrays import Bools, Floats
from radiomap_ros.belief.evidence import Evidence
from radiomap_ros.belief.factors import Factors, Noise
from radiomap_ros.estimation.generator.symmetry import SYMMETRIES, Symmetry
from radiomap_ros.estimation.inference import Network


def factors_of(network: Network, free: Bools, evidence: Evidence, noise: Noise, views: int) -> Factors:
    """A mean of proper precisions is a proper one."""
    maps = np.stack([evidence.level_dbm(), evidence.precision(noise), free.ravel()]).reshape(3, *free.shape)
    seen = [_seen(network, maps, symmetry) for symmetry in SYMMETRIES[:views]]
    mean, anchor, diagonal, coupling, roughness = (
        np.ascontiguousarray(np.mean(parts, 0)) for parts in zip(*seen, strict=True)
    )
    return Factors(mean, anchor, diagonal, coupling, roughness, noise, centred=True)


def _seen(network: Network, maps: Floats, symmetry: Symmetry) -> list[Floats]:
    """The arrays of `Factors`, from one view of the site."""
    at_cells, coupling = network.run("factors", *symmetry.apply(maps).astype(np.float32, "C"))
    mean, anchor, diagonal, roughness = symmetry.undo(at_cells)
    return [mean, anchor, diagonal, symmetry.undo_edges(coupling), roughness]
