"""The global stage's graph. A target's neighbours lie at fixed offsets from it, whatever else is asked."""

import numpy as np

from radiomap_ros.arrays import Ints

SPACING = 3  # in cells
STEPS = np.array([(0, 1), (1, 0), (0, -1), (-1, 0)])  # rows, columns


def lattice(shape: tuple[int, int], spacing: int) -> Ints:
    """`[node, 4]` neighbours of a lattice's nodes; −1 beyond its border."""
    rows, columns = np.indices(shape).reshape(2, -1, 1) + spacing * STEPS.T[:, None]
    inside = (rows >= 0) & (rows < shape[0]) & (columns >= 0) & (columns < shape[1])
    return np.where(inside, rows * shape[1] + columns, -1)


def links_of(neighbours: Ints, own: np.ndarray, others: np.ndarray) -> tuple[Ints, np.ndarray]:
    """The links and their relations, given each target's neighbours among `others`. Both of those are places."""
    target, slot = np.nonzero(neighbours >= 0)
    source = neighbours[target, slot]
    offsets = (others[source] - own[target]) * (own.conj() / abs(own))[target]
    relations = np.c_[abs(offsets) / SPACING, np.angle(offsets)].astype(np.float32)
    return np.stack([source, target]), relations
