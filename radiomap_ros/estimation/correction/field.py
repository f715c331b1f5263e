"""HGAT's embeddings of any points, and of a whole grid, kept up to date as readings arrive."""

import numpy as np
import torch
from torch import Tensor

from radiomap_ros.arrays import Floats, Ints
from radiomap_ros.estimation.correction.graph import SPACING, STEPS, lattice, links_of
from radiomap_ros.estimation.correction.network import Embedding, Hgat
from radiomap_ros.estimation.correction.references import prior_at, probes_of, references_of
from radiomap_ros.estimation.correction.scaffold import Scaffold

_CHUNK = 512  # targets whose references fit in a core's cache


@torch.no_grad()
def embed(network: Hgat, scaffold: Scaffold, xy_m: Floats, sight: Floats | float = 0.0) -> Embedding:
    """At any coordinates, at the cost of eq. 42. The neighbours' line of sight is unknown."""
    grid = scaffold.grid
    around_m = xy_m[:, None] + SPACING * STEPS[:, ::-1] * grid.cell_m
    distinct_m, index = np.unique(around_m.reshape(-1, 2).round(6), axis=0, return_inverse=True)
    places = scaffold.place(xy_m)
    others = scaffold.place(distinct_m)
    links = links_of(np.where(grid.contains(around_m), index.reshape(-1, 4), -1), places, others)
    return network.refine(_local(network, scaffold, others)[0], _local(network, scaffold, places, sight)[0], *links)


@torch.no_grad()
def correction_db(network: Hgat, scaffold: Scaffold, prior_dbm: Floats, xy_m: Floats) -> Floats:
    """What the gated regime adds to a `[row, column]` prior at any coordinates."""
    prior = prior_at(scaffold, prior_dbm, probes_of(scaffold, scaffold.place(xy_m)))
    return network.gated_db(embed(network, scaffold, xy_m), prior).double().numpy()


class Field:
    """Every cell's embeddings, cached (eq. 41). An update redoes only those whose references or neighbours changed."""

    @torch.no_grad()
    def __init__(self, network: Hgat, scaffold: Scaffold, sight: Floats | float = 0.0) -> None:
        grid = scaffold.grid
        self._network = network
        self.scaffold = scaffold
        self._neighbours = lattice(grid.shape, SPACING)
        self._places = scaffold.place(grid.centres())
        self._sight = np.broadcast_to(sight, grid.shape).ravel()
        self._probes = probes_of(scaffold, self._places)
        self._local, self._reach = _local(network, scaffold, self._places, self._sight)
        self.embedding = self._local._replace(state=self._refined(np.arange(grid.size)))

    @torch.no_grad()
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
            self.embedding.state[around] = self._refined(around)
        return len(cells)

    def prior(self, prior_dbm: Floats) -> Tensor:
        return prior_at(self.scaffold, prior_dbm, self._probes)

    @torch.no_grad()
    def correction_db(self, prior_dbm: Floats) -> Floats:
        """`[row, column]`: what the gated regime adds to the prior."""
        chunks = zip(*(part.split(4 * _CHUNK) for part in (*self.embedding, self.prior(prior_dbm))), strict=True)
        gated = torch.cat([self._network.gated_db(Embedding(*target), prior) for *target, prior in chunks])
        return gated.double().numpy().reshape(prior_dbm.shape)

    def _refined(self, cells: Ints) -> Tensor:
        states = []
        for some in np.array_split(cells, 1 + len(cells) // (8 * _CHUNK)):
            neighbours = self._neighbours[some]
            others, index = np.unique(neighbours, return_inverse=True)
            index = np.where(neighbours < 0, -1, index.reshape(-1, 4))
            near, own = (Embedding(*(a[torch.as_tensor(rows)] for a in self._local)) for rows in (others, some))
            links = links_of(index, self._places[some], self._places[others])
            states.append(self._network.refine(near, own, *links).state)
        return torch.cat(states)


def _local(
    network: Hgat, scaffold: Scaffold, places: np.ndarray, sight: Floats | float = 0.0
) -> tuple[Embedding, Floats]:
    chosen, reach = scaffold.choose(places)
    sight = np.broadcast_to(sight, len(places))
    chunks = (slice(first, first + _CHUNK) for first in range(0, len(places), _CHUNK))
    parts = [network.local_stage(references_of(scaffold, places[some], chosen[some], sight[some])) for some in chunks]
    return Embedding(*map(torch.cat, zip(*parts, strict=True))), reach
