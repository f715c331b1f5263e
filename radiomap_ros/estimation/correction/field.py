"""HGAT's embeddings of any points, and of a whole grid, kept up to date as readings arrive."""

import numpy as np

from radiomap_ros.arrays import Floats, Ints
from radiomap_ros.estimation.correction.graph import SPACING, STEPS, lattice, links_of
from radiomap_ros.estimation.correction.references import Embedding, prior_at, references_of
from radiomap_ros.estimation.correction.scaffold import Scaffold
from radiomap_ros.estimation.inference import Network

_CHUNK = 256  # targets whose references fit in a core's cache
_CHUNK_EMBEDDED = 2048  # and those whose embeddings do


def correction_db(network: Network, scaffold: Scaffold, prior_dbm: Floats, xy_m: Floats) -> Floats:
    """What the gated regime adds to a `[row, column]` prior at any coordinates, at the cost of eq. 42."""
    grid = scaffold.grid
    around_m = xy_m[:, None] + SPACING * STEPS[:, ::-1] * grid.cell_m
    distinct_m, index = np.unique(around_m.reshape(-1, 2).round(6), axis=0, return_inverse=True)
    places = scaffold.place(xy_m)
    other_places = scaffold.place(distinct_m)
    links = links_of(np.where(grid.contains(around_m), index.reshape(-1, 4), -1), places, other_places)
    own, _ = _local(network, scaffold, places)
    others, _ = _local(network, scaffold, other_places)
    (heard,) = network.run("refine", others, own, *links)
    (gated_db,) = network.run("gated_db", _joined(own, heard), prior_at(scaffold, prior_dbm, places))
    return gated_db.astype(float)


class Field:
    """Every cell's embeddings, cached (eq. 41). An update redoes only those whose references or neighbours changed."""

    def __init__(self, network: Network, scaffold: Scaffold, sight: Floats | float = 0.0) -> None:
        grid = scaffold.grid
        self._network = network
        self.scaffold = scaffold
        self._neighbours = lattice(grid.shape, SPACING)
        self._places = scaffold.place(grid.centres())
        self._sight = np.broadcast_to(sight, grid.shape).ravel()
        self._local, self._reach = _local(network, scaffold, self._places, self._sight)
        self._heard = self._refined(np.arange(grid.size))

    def update(self, scaffold: Scaffold) -> int:
        """Move to a later scaffold about the same mast, and say how many cells had to be embedded anew."""
        touched = scaffold.touched(self.scaffold, self._places, self._reach)
        self.scaffold = scaffold
        cells = np.flatnonzero(touched)
        if len(cells):
            fresh, self._reach[cells] = _local(self._network, scaffold, self._places[cells], self._sight[cells])
            for kept, new in zip(self._local, fresh, strict=True):
                kept[cells] = new
            around = np.flatnonzero(touched | np.r_[touched, False][self._neighbours].any(1))
            self._heard[around] = self._refined(around)
        return len(cells)

    def embedding(self, cells: slice = slice(None)) -> Embedding[np.ndarray]:
        return _joined(self._local_at(cells), self._heard[cells])

    def prior(self, prior_dbm: Floats, cells: slice = slice(None)) -> np.ndarray:
        return prior_at(self.scaffold, prior_dbm, self._places[cells])

    def correction_db(self, prior_dbm: Floats) -> Floats:
        """`[row, column]`: what the gated regime adds to the prior."""
        gated_db = np.empty(prior_dbm.size)
        for some in _chunks(prior_dbm.size, _CHUNK_EMBEDDED):
            (gated_db[some],) = self._network.run("gated_db", self.embedding(some), self.prior(prior_dbm, some))
        return gated_db.reshape(prior_dbm.shape)

    def _local_at(self, cells: Ints | slice) -> Embedding[np.ndarray]:
        return Embedding(*(part[cells] for part in self._local))

    def _refined(self, cells: Ints) -> np.ndarray:
        heard = []
        for some in _chunks(len(cells), _CHUNK_EMBEDDED):
            own = cells[some]
            neighbours = self._neighbours[own]
            others, index = np.unique(neighbours, return_inverse=True)
            index = np.where(neighbours < 0, -1, index.reshape(-1, 4))
            links = links_of(index, self._places[own], self._places[others])
            heard += self._network.run("refine", self._local_at(others), self._local_at(own), *links)
        return np.concatenate(heard)


def _local(
    network: Network, scaffold: Scaffold, places: np.ndarray, sight: Floats | float = 0.0
) -> tuple[Embedding[np.ndarray], Floats]:
    """The local stage's embeddings, and the reach of the searches for their references."""
    sight = np.broadcast_to(sight, len(places))
    parts = []
    for some in _chunks(len(places), _CHUNK):
        chosen, reach = scaffold.choose(places[some])
        parts.append([*network.run("embed", references_of(scaffold, places[some], chosen, sight[some])), reach])
    *embedding, reach = map(np.concatenate, zip(*parts, strict=True))
    return Embedding(*embedding), reach


def _joined(local: Embedding[np.ndarray], heard: np.ndarray) -> Embedding[np.ndarray]:
    return local._replace(state=np.hstack([local.state, heard]))  # eq. 31


def _chunks(count: int, size: int) -> list[slice]:
    return [slice(first, first + size) for first in range(0, count, size)]
