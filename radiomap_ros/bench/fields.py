"""Random beliefs with patches of rough and smooth ground, for timing the planner at any size."""

import numpy as np
from scipy import ndimage

from radiomap_ros.belief.belief import Belief
from radiomap_ros.site.grid import Grid


def patchy_belief(rng: np.random.Generator, side: int, coverage: float) -> Belief:
    """Edge precisions vary over two orders of magnitude, and a share `coverage` of the cells is measured."""
    grid = Grid((side, side), (5, 5))
    patches = ndimage.gaussian_filter(rng.normal(size=(side, side)), 6).ravel()
    stiffness = np.exp(0.9 * (patches - patches.mean()) / patches.std()) / 60
    edges = grid.edges()
    scale = rng.lognormal(0, 0.02, len(edges))
    precision = np.sqrt(stiffness[edges].prod(1))
    belief = Belief.from_factors(grid, -70, 0.02 * stiffness, edges, scale, precision)
    belief.assimilate(rng.permutation(grid.size)[: int(coverage * grid.size)], -70)
    return belief
