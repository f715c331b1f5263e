"""Exact solves and marginal variances on a whole map, by nested dissection.

A line of cells splits a rectangle in two. Once both halves are eliminated, the line talks only to the ring of cells
around the rectangle, so every step is a small dense problem. Rectangles of one shape take that step together.
"""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from radiomap_ros.arrays import Floats, Ints
from radiomap_ros.belief.stencil import Stencil
from radiomap_ros.errors import RadiomapError
from radiomap_ros.site.grid import STEPS

ILL_CONDITIONED = "the factors are too ill-conditioned to solve: raise the smallest node precision"
_LEAF_CELLS = 32
_AROUND = np.array([(0, 0), *STEPS, *np.negative(STEPS)])
Shape = tuple[int, int]


@dataclass(eq=False)
class _Batch:
    """The rectangles of one shape at one depth. A front is a rectangle's own cells, its ring and a spare place."""

    shape: Shape
    corners: Ints = field(default_factory=lambda: np.empty((0, 2), np.int64))
    own: Ints = field(init=False)  # [rectangle, cell]
    ring: Ints = field(init=False)  # likewise; −1 off the map
    ring_offsets: Ints = field(init=False)  # [cell, 2], from the corner
    neighbours: Ints = field(init=False)  # [own cell, step]: places in the front
    halves: list[tuple["_Batch", slice, Ints]] = field(default_factory=list)  # each with its ring's places


class Dissection:
    """Given its ring, a rectangle's own cells are Gaussian with mean `influence @ x[ring]`."""

    def __init__(self, stencil: Stencil) -> None:
        self._size = stencil.diagonal.size
        self._depths = _dissected(stencil.diagonal.shape)
        self._covariance: dict[_Batch, Floats] = {}  # halves before wholes
        self._influence: dict[_Batch, Floats] = {}
        entries = _entries(stencil)
        taken: dict[_Batch, Floats] = {}
        for batches in reversed(self._depths):
            taken = {batch: self._eliminate(batch, entries, taken) for batch in batches}

    def solve(self, targets: Floats) -> Floats:
        """Λ⁻¹ times `[cells]` or `[cells, columns]`."""
        x = np.pad(np.asarray(targets, float).reshape(self._size, -1), ((0, 1), (0, 0)))
        for batch, influence in self._influence.items():
            np.add.at(x, batch.ring, influence.swapaxes(1, 2) @ x[batch.own])
        for batch, influence in reversed(self._influence.items()):
            x[batch.own] = self._covariance[batch] @ x[batch.own] + influence @ x[batch.ring]
        return x[:-1].reshape(np.shape(targets))

    def variances(self) -> Floats:
        """`[cells]` diagonal of Λ⁻¹."""
        variances = np.empty(self._size)
        rings = {self._depths[0][0]: np.empty((1, 0, 0))}  # their covariances
        for batch, influence in reversed(self._influence.items()):
            of_ring = rings.pop(batch)
            cross = influence @ of_ring
            of_own = self._covariance[batch] + cross @ influence.swapaxes(1, 2)
            variances[batch.own] = of_own.diagonal(0, 1, 2)
            if batch.halves:
                joint = np.block([[of_own, cross], [cross.swapaxes(1, 2), of_ring]])
            for half, rows, places in batch.halves:
                kept = np.minimum(places, joint.shape[1] - 1)  # a cell off the map has no influence
                of_half = rings.setdefault(half, np.empty((len(half.ring), len(kept), len(kept))))
                of_half[rows] = joint.take(kept, 1).take(kept, 2)
        return variances

    def _eliminate(self, batch: _Batch, entries: Floats, taken: dict[_Batch, Floats]) -> Floats:
        """Returns what the rectangles take off their rings' precision, given that of their halves."""
        rectangles, count = batch.own.shape
        side = count + batch.ring.shape[1] + 1
        front = np.zeros((rectangles, side, side))  # of −Λ
        front[:, np.arange(count)[:, None], batch.neighbours] = entries[batch.own]
        for half, rows, places in batch.halves:
            flat = side * side * np.arange(rectangles)[:, None] + (places[:, None] * side + places).ravel()
            np.add.at(front.ravel(), flat.ravel(), taken[half][rows].ravel())
        covariance = self._covariance[batch] = _inverse(-front[:, :count, :count])
        links = front[:, :count, count:-1]
        influence = self._influence[batch] = covariance @ links
        left = links.swapaxes(1, 2) @ influence
        left += front[:, count:-1, count:-1]
        return left


def _inverse(blocks: Floats) -> Floats:
    """With no positive entry off its diagonal, a block is definite only if its inverse has positive row sums."""
    try:
        inverse = np.linalg.inv(blocks)
    except np.linalg.LinAlgError as error:
        raise RadiomapError(ILL_CONDITIONED) from error
    if not inverse.sum(2).min() > 0:
        raise RadiomapError(ILL_CONDITIONED)
    return inverse


def _entries(stencil: Stencil) -> Floats:
    """`[cell, step]` of −Λ, for the steps of `_AROUND`."""
    columns = stencil.diagonal.shape[1]
    ahead = stencil.coupling.reshape(4, -1)
    behind = [np.roll(links, north * columns + east) for links, (north, east) in zip(ahead, STEPS, strict=True)]
    return np.stack([-stencil.diagonal.ravel(), *ahead, *behind], 1)


@lru_cache(maxsize=2)
def _dissected(shape: Shape) -> list[list[_Batch]]:
    """The batches at each depth, from the whole map down."""
    index = np.pad(np.arange(shape[0] * shape[1]).reshape(shape), 1, constant_values=-1)
    depths = []
    batches = [_Batch(shape, np.zeros((1, 2), np.int64))]
    links: list[tuple[_Batch, Ints, _Batch, slice, Ints]] = []
    while batches:
        depths.append(batches)
        deeper: dict[Shape, _Batch] = {}
        for batch in batches:
            own_offsets, parts = _split(batch.shape)
            place = _number(batch, own_offsets, index)
            for part, offset in parts:
                half = deeper.setdefault(part, _Batch(part))
                rows = slice(len(half.corners), len(half.corners) + len(batch.corners))
                half.corners = np.r_[half.corners, batch.corners + offset]
                links.append((batch, place, half, rows, offset))
        batches = list(deeper.values())
    for batch, place, half, rows, offset in links:
        batch.halves.append((half, rows, place[*(half.ring_offsets + offset).T]))
    return depths


def _split(shape: Shape) -> tuple[Ints, list[tuple[Shape, Ints]]]:
    """A rectangle's own cells, and each half's shape and corner. Offsets count from the corner of its ring."""
    rows, columns = shape
    offsets = np.moveaxis(np.indices(shape), 0, -1) + 1
    if rows * columns <= _LEAF_CELLS:
        return offsets.reshape(-1, 2), []
    if rows >= columns:
        cut = rows // 2
        return offsets[cut], [((cut, columns), np.array([0, 0])), ((rows - cut - 1, columns), np.array([cut + 1, 0]))]
    cut = columns // 2
    return offsets[:, cut], [((rows, cut), np.array([0, 0])), ((rows, columns - cut - 1), np.array([0, cut + 1]))]


def _number(batch: _Batch, own_offsets: Ints, index: Ints) -> Ints:
    """Fill in a batch's cells, and return the place in its fronts of each offset."""

    def cells(offsets: Ints) -> Ints:
        return index[*np.moveaxis(batch.corners[:, None] + offsets, -1, 0)]

    on_ring = np.pad(np.zeros(batch.shape, bool), 1, constant_values=True)
    offsets = np.argwhere(on_ring)
    batch.ring_offsets = offsets[(cells(offsets) >= 0).any(0)]
    batch.ring = cells(batch.ring_offsets)
    batch.own = cells(own_offsets)
    front = np.r_[own_offsets, batch.ring_offsets]
    place = np.full(on_ring.shape, len(front))
    place[*front.T] = np.arange(len(front))
    batch.neighbours = place[*np.moveaxis(own_offsets[:, None] + _AROUND, -1, 0)]
    return place
