"""Exact solves and marginal variances on a whole map, by nested dissection.

A line of cells splits a rectangle in two. Once both halves are eliminated, the line talks only to the ring of cells
around the rectangle, so every step is a small dense problem.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from radiomap_ros.arrays import Floats, Ints
from radiomap_ros.belief.stencil import Stencil
from radiomap_ros.errors import RadiomapError
from radiomap_ros.site.grid import STEPS

ILL_CONDITIONED = "the factors are too ill-conditioned to solve: raise the smallest node precision"
_LEAF_CELLS = 80


@dataclass
class _Front:
    """The cells that one step eliminates. Given its ring, `own` is Gaussian with mean `influence @ x[ring]`."""

    own: Ints
    ring: Ints
    covariance: Floats
    influence: Floats
    children: list[tuple["_Front", Ints]]  # each with its ring's places among own + ring


class Dissection:
    def __init__(self, stencil: Stencil) -> None:
        rows, columns = self._shape = stencil.diagonal.shape
        # A border of absent cells spares every step its bounds checks.
        self._index = np.pad(np.arange(rows * columns).reshape(rows, columns), 1, constant_values=-1)
        steps = [(0, 0), *STEPS, *((-north, -east) for north, east in STEPS)]
        shifted = [self._index[1 + n : 1 + n + rows, 1 + e : 1 + e + columns].ravel() for n, e in steps]
        self._neighbours = np.stack(shifted, 1)
        ahead = stencil.coupling.reshape(4, -1)
        behind = [np.append(ahead[k], 0)[shifted[5 + k]] for k in range(4)]
        self._entries = np.stack([stencil.diagonal.ravel(), *-ahead, *np.negative(behind)], 1)
        self._place = np.full(rows * columns + 1, -1)
        self._fronts: list[_Front] = []  # children before parents
        self._eliminate(1, rows + 1, 1, columns + 1)

    def solve(self, targets: Floats) -> Floats:
        """Λ⁻¹ times `[cells]` or `[cells, columns]`."""
        x = np.array(targets, float)
        for front in self._fronts:
            x[front.ring] += front.influence.T @ x[front.own]
        for front in reversed(self._fronts):
            x[front.own] = front.covariance @ x[front.own] + front.influence @ x[front.ring]
        return x

    def variances(self) -> Floats:
        """`[cells]` diagonal of Λ⁻¹."""
        variances = np.empty(len(self._entries))
        pending = [(self._fronts[-1], np.empty((0, 0)))]
        while pending:
            front, of_ring = pending.pop()
            cross = front.influence @ of_ring
            variances[front.own] = front.covariance.diagonal() + np.einsum("ij,ij->i", cross, front.influence)
            if front.children:
                joint = np.block([[front.covariance + cross @ front.influence.T, cross], [cross.T, of_ring]])
                pending += [(child, joint[places[:, None], places]) for child, places in front.children]
        return variances

    def _eliminate(self, south: int, north: int, west: int, east: int) -> tuple[_Front, Floats]:
        """The rectangle's front, and what eliminating it takes off its ring's precision."""
        index = self._index
        halves = []
        if (north - south) * (east - west) <= _LEAF_CELLS:
            own = index[south:north, west:east].ravel()
        elif north - south >= east - west:
            cut = (south + north) // 2
            own = index[cut, west:east]
            halves = [self._eliminate(south, cut, west, east), self._eliminate(cut + 1, north, west, east)]
        else:
            cut = (west + east) // 2
            own = index[south:north, cut]
            halves = [self._eliminate(south, north, west, cut), self._eliminate(south, north, cut + 1, east)]
        sides = index[south - 1, west - 1 : east + 1], index[north, west - 1 : east + 1]
        ring = np.concatenate([*sides, index[south:north, west - 1], index[south:north, east]])
        ring = ring[ring >= 0]
        cells = np.concatenate([own, ring])
        count = len(own)
        self._place[cells] = np.arange(len(cells))
        block = np.zeros((len(cells), len(cells) + 1))  # the spare column takes cells outside this front
        block[np.arange(count)[:, None], self._place[self._neighbours[own]]] = self._entries[own]
        children = [(child, self._place[child.ring]) for child, _ in halves]
        self._place[cells] = -1
        for (_, places), (_, taken) in zip(children, halves, strict=True):
            block[places[:, None], places] -= taken
        root, failed = dpotrf(block[:count, :count], lower=True)
        if failed:
            raise RadiomapError(ILL_CONDITIONED)
        whiten = dtrtri(root, lower=True)[0]
        white = whiten @ block[:count, count:-1]
        self._fronts.append(_Front(own, ring, whiten.T @ whiten, -whiten.T @ white, children))
        return self._fronts[-1], white.T @ white - block[count:, count:-1]
