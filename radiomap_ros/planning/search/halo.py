"""Responses solved exactly on the candidates' surroundings, with the rest of the map cut off.

Their errors are quadratic in what leaks through the cut, so a thin halo certifies a plan on a map of any size.
docs/method.md has the proof.
"""

import numpy as np

from radiomap_ros.arrays import Floats, Ints
from radiomap_ros.belief.belief import Belief
from radiomap_ros.belief.channel import Channel
from radiomap_ros.belief.dissection import Dissection
from radiomap_ros.belief.stencil import Window
from radiomap_ros.planning.search.responses import QUADRATIC, Responses
from radiomap_ros.planning.search.rows import RowElimination

_MORE_LENGTHS = 2.5  # the halo's first growth, in decay lengths; each later one doubles
_WIDEST_ROWS = 112  # past this width, nested dissection is the faster solver
_ARCS = 32  # pieces of the cut: more make the bounds tighter and dearer
Solver = RowElimination | Dissection


class HaloSource:
    """The first halo is `first_lengths` decay lengths wide."""

    def __init__(self, belief: Belief, first_lengths: float = 3.3) -> None:
        self.belief = belief
        self.iterations = 0
        self.exhausted = False
        self._first_lengths = first_lengths
        self._halos = dict[str, tuple[int, int]]()  # each with its next growth

    def refined(self, cells: Ints) -> Responses:
        responses = Responses.blank(self.belief, cells)
        self.exhausted = True
        shape = self.belief.grid.shape
        rows, columns = np.divmod(cells, shape[1])
        box = slice(rows[0], rows[-1] + 1), slice(columns.min(), columns.max() + 1)
        for k, (name, channel) in enumerate(self.belief.channels.items()):
            if name not in self._halos:
                length = _decay_length(channel, box)
                self._halos[name] = int(self._first_lengths * length) + 1, int(_MORE_LENGTHS * length) + 1
            halo, growth = self._halos[name]
            self._halos[name] = (halo + growth, 2 * growth)
            window = _grown(box, halo, shape)
            self.exhausted &= channel.system.diagonal[window].shape == shape
            inside = (rows - window[0].start) * (window[1].stop - window[1].start) + columns - window[1].start
            self._respond(channel, window, inside, responses, k)
        return responses

    def _respond(self, channel: Channel, window: Window, cells: Ints, responses: Responses, k: int) -> None:
        stencil = channel.system.within(window)
        weights = self.belief.weights[window]
        column = weights.reshape(-1, 1)
        width = weights.shape[1]
        solver: Solver
        if len(cells) > 2 * width:
            solver = RowElimination(stencil)
            solver.products(weights, cells, responses.covariance[k], responses.gram[k])
        else:
            solver = RowElimination(stencil) if width <= _WIDEST_ROWS else Dissection(stencil)
            units = np.zeros((weights.size, len(cells)))
            units[cells, np.arange(len(cells))] = 1
            solved = solver.solve(units)
            responses.covariance[k] = solved[cells]
            responses.gram[k] = solved.T @ (column * solved)
        arcs, spread = _cut(channel, window, solver)
        # No response is negative, so one solve sums every candidate's residual along an arc, and one its adjoint's.
        leaks = solver.solve(arcs)
        residual, adjoint = (np.linalg.norm(sums[cells], axis=1) for sums in (leaks, solver.solve(column * leaks)))
        exposure = self.belief.heaviest_weight * spread
        responses.errors[k, QUADRATIC:] = (
            residual,
            exposure**0.5 * residual,
            residual,
            adjoint + exposure * residual / 2,
        )
        responses.allow_for_rounding(k, float((stencil.diagonal / channel.floor().values[window]).max()))


def _cut(channel: Channel, window: Window, solver: Solver) -> tuple[Floats, float]:
    """Columns that weigh the window's border, arc by arc, and the floor's largest spread on the ring around it.

    The weights' squares E are such that a response ĉ in the window, with residual r, has rᵀΛ⁻¹r ≤ ĉᵀEĉ.
    """
    floor = channel.floor()
    ringed = _grown(window, 1, channel.system.diagonal.shape)
    inner = tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(window, ringed, strict=True))
    stencil = channel.system.within(ringed)
    v = floor.v[ringed]
    ring = np.ones_like(v)
    sag = np.zeros_like(v)
    ring[inner] = 0
    inflow = stencil.neighbour_sum(ring * v)[inner]
    sag[inner] = np.maximum(v[inner] - solver.solve(inflow.reshape(-1, 1)).reshape(inflow.shape), 0)
    ring_weights = ring * v / (floor.values[ringed] * v + stencil.neighbour_sum(sag))
    weights = stencil.neighbour_sum(ring_weights * stencil.neighbour_sum(1 - ring))[inner]
    border = np.flatnonzero(weights)
    arcs = np.zeros((weights.size, _ARCS))
    north, east = np.divmod(border, weights.shape[1])
    border = border[np.argsort(np.arctan2(north - weights.shape[0] / 2, east - weights.shape[1] / 2))]
    arcs[border, np.linspace(0, _ARCS, len(border), endpoint=False, dtype=int)] = np.sqrt(weights.flat[border])
    return arcs, float((ring * floor.spread[ringed]).max())


def _decay_length(channel: Channel, box: Window) -> float:
    """In cells: the root of stiffness over anchoring."""
    stiffness = 0.75 * channel.system.coupling[:, box[0], box[1]].sum(0)
    return float(np.sqrt(np.mean(stiffness / channel.floor().values[box])))


def _grown(window: Window, cells: int, shape: tuple[int, ...]) -> Window:
    rows, columns = (slice(max(a.start - cells, 0), min(a.stop + cells, n)) for a, n in zip(window, shape, strict=True))
    return rows, columns
