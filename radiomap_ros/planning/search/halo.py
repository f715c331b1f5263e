"""Responses solved exactly on the candidates' surroundings, with the rest of the map cut off.

Their errors are quadratic in what leaks through the cut, so a thin halo certifies a plan on a map of any size.
docs/method.md has the proof.
"""

import numpy as np

from radiomap_ros.arrays import Floats, Ints
from radiomap_ros.belief.belief import Belief
from radiomap_ros.belief.channel import Channel
from radiomap_ros.belief.rough_solve import RoughSolver
from radiomap_ros.belief.stencil import Stencil, Window
from radiomap_ros.planning.search.condensation import Probes, condense
from radiomap_ros.planning.search.responses import QUADRATIC, Responses

_MORE_LENGTHS = 2.5  # the halo's first growth, in decay lengths; each later one doubles
_ARCS = 32  # pieces of the cut: more make the bounds tighter and dearer
_SAG_TOLERANCE = 0.5


class HaloSource:
    """The first halo is `first_lengths` decay lengths wide. A map of up to `whole_cells` is solved whole at once."""

    def __init__(self, belief: Belief, first_lengths: float = 4.6, whole_cells: int = 0) -> None:
        self.belief = belief
        self.iterations = 0
        self.exhausted = False
        self._first_lengths = first_lengths
        self._whole_cells = whole_cells
        self._halos = dict[int, tuple[int, int]]()  # of each channel, with its next growth

    def refined(self, cells: Ints) -> Responses:
        responses = Responses.blank(self.belief, cells, _ARCS)
        rows, columns = np.divmod(cells, self.belief.grid.shape[1])
        whole = [self._respond(responses, rows, columns, *pair) for pair in enumerate(self.belief.channels.values())]
        self.exhausted = all(whole)
        return responses

    def _respond(self, responses: Responses, rows: Ints, columns: Ints, k: int, channel: Channel) -> bool:
        """Fill in one channel's responses, and say whether that took the whole map."""
        window = self._next_window(k, channel, (slice(rows[0], rows[-1] + 1), slice(columns.min(), columns.max() + 1)))
        stencil = channel.system.within(window)
        whole = stencil.diagonal.shape == self.belief.grid.shape
        count = len(rows)
        probes = Probes(np.full((2, *stencil.diagonal.shape), -1), np.ones((2, *stencil.diagonal.shape)))
        probes.number[0, rows - window[0].start, columns - window[1].start] = np.arange(count)
        spread = 0.0
        if not whole:
            probes.entry[1], spread = _cut(channel, window, stencil)
            border = _in_turn(probes.entry[1])
            probes.number[1].flat[border] = count + np.arange(len(border)) * _ARCS // max(len(border), 1)
        condense(stencil, self.belief.weights[window], probes, responses.covariance[k], responses.gram[k])
        # No response is negative, so an arc's probe sums every candidate's residual along it, and its adjoint's.
        residual = np.linalg.norm(responses.covariance[k, :count, count:], axis=1)
        adjoint = np.linalg.norm(responses.gram[k, :count, count:], axis=1)
        exposure = self.belief.heaviest_weight * spread
        responses.errors[k, QUADRATIC:] = (
            residual,
            exposure**0.5 * residual,
            residual,
            adjoint + exposure * residual / 2,
        )
        least = channel.floor().values(window) if k in self._halos else channel.factors.node_precision
        responses.allow_for_rounding(k, float((stencil.diagonal / least).max()))
        return whole

    def _next_window(self, k: int, channel: Channel, box: Window) -> Window:
        if self.belief.grid.size <= self._whole_cells:
            return _grown(box, self.belief.grid.size, self.belief.grid.shape)
        if k not in self._halos:
            length = _decay_length(channel, box)
            self._halos[k] = int(self._first_lengths * length) + 1, int(_MORE_LENGTHS * length) + 1
        halo, growth = self._halos[k]
        self._halos[k] = (halo + growth, 2 * growth)
        return _grown(box, halo, self.belief.grid.shape)


def _cut(channel: Channel, window: Window, inside: Stencil) -> tuple[Floats, float]:
    """Weights on the window's border, and the floor's largest spread on the ring around it.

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
    sag[inner] = _subsolution(inside, floor.image[window].copy())
    ring_weights = ring * v / (floor.image[ringed] + stencil.neighbour_sum(sag))
    weights = stencil.neighbour_sum(ring_weights * stencil.neighbour_sum(1 - ring))[inner]
    return np.sqrt(weights), float((ring * floor.spread(ringed)).max())


def _subsolution(stencil: Stencil, target: Floats) -> Floats:
    """At most Λ⁻¹ target, and not negative."""
    solver = RoughSolver(stencil)
    x = solver.solve(target, _SAG_TOLERANCE)
    excess = ((solver.least_image(x) + 2e-14 * stencil.diagonal * abs(x)) / target).max()
    return np.maximum(x, 0) / max(excess, 1.0) if np.isfinite(excess) else np.zeros_like(x)


def _in_turn(weights: Floats) -> Ints:
    """The cells that have a weight, in order around the window."""
    border = np.flatnonzero(weights)
    north, east = np.divmod(border, weights.shape[1])
    return border[np.argsort(np.arctan2(north - weights.shape[0] / 2, east - weights.shape[1] / 2))]


def _decay_length(channel: Channel, box: Window) -> float:
    """In cells: the root of stiffness over anchoring."""
    stiffness = 0.75 * channel.system.coupling[:, box[0], box[1]].sum(0)
    return float(np.sqrt(np.mean(stiffness / channel.floor().values(box))))


def _grown(window: Window, cells: int, shape: tuple[int, ...]) -> Window:
    rows, columns = (slice(max(a.start - cells, 0), min(a.stop + cells, n)) for a, n in zip(window, shape, strict=True))
    return rows, columns
