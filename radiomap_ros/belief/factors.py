"""One channel's prior: node and edge factors (GraphBARC eqs. 4–8), and the noise of its readings."""

import io
from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import ArrayLike

from radiomap_ros.arrays import Floats
from radiomap_ros.belief.stencil import Stencil
from radiomap_ros.errors import RadiomapError
from radiomap_ros.site.grid import STEPS, Grid


@dataclass(frozen=True)
class Noise:
    """Readings in one cell share its fading, and each has noise of its own. Both are variances in dB²."""

    reading: float
    fading: float = 0.0

    def __post_init__(self) -> None:
        if not (0 < self.reading < np.inf and 0 <= self.fading < np.inf):
            raise RadiomapError(f"the noise variance must be positive and the fading not negative: {self}")

    def precision(self, count: ArrayLike) -> Floats:
        """What `count` readings of one cell say about the field. Fading caps it, so hovering gains little."""
        return np.divide(count, np.multiply(count, self.fading) + self.reading)


@dataclass(frozen=True, eq=False)
class Factors:
    """Arrays are `[row, column]`."""

    mean: Floats  # m
    node_precision: Floats  # Ω
    diagonal: Floats  # with `coupling`, the stencil of Λ (eq. 7)
    coupling: Floats
    roughness: Floats  # expected squared detail of the map around each cell, in dB²: where tours should be dense
    noise: Noise
    centred: bool  # whether edges act on x − m, which makes m the prior mean, or on x as in the paper

    @classmethod
    def from_edges(
        cls,
        grid: Grid,
        nodes: tuple[ArrayLike, ArrayLike],
        edges: tuple[ArrayLike, ArrayLike, ArrayLike],
        noise: Noise,
        centred: bool = True,
    ) -> "Factors":
        """`nodes` is (m, Ω) and `edges` is (cells `[E, 2]`, M, W). Scalars broadcast."""
        ends = grid.checked(edges[0])
        if ends.size and ends.shape[1:] != (2,):
            raise RadiomapError(f"edges must have shape [E, 2], not {list(ends.shape)}")
        first, second = ends.reshape(-1, 2).T
        mean = _checked("node_mean", nodes[0], grid.size)
        anchor = _checked("node_precision", nodes[1], grid.size)
        scale = _checked("edge_scale", edges[1], len(first))
        weight = _checked("edge_precision", edges[2], len(first))
        if (anchor <= 0).any() or (scale <= 0).any() or (weight < 0).any():
            raise RadiomapError("node_precision and edge_scale must be positive, and edge_precision not negative")
        diagonal = anchor + np.bincount(first, weight, grid.size) + np.bincount(second, weight * scale**2, grid.size)
        tail = np.minimum(first, second)
        head = np.maximum(first, second)
        north, east = np.subtract(np.divmod(head, grid.shape[1]), np.divmod(tail, grid.shape[1]))
        step = np.select([(north == rows) & (east == columns) for rows, columns in STEPS], range(4), -1)
        if (step < 0).any():
            raise RadiomapError(f"edge {ends[np.argmin(step)]} does not join two neighbouring cells")
        coupling = np.bincount(step * grid.size + tail, weight * scale, 4 * grid.size).astype(float)
        mean, anchor, diagonal = (array.reshape(grid.shape) for array in (mean, anchor, diagonal))
        return cls(mean, anchor, diagonal, coupling.reshape(4, *grid.shape), np.ones(grid.shape), noise, centred)

    @property
    def stencil(self) -> Stencil:
        return Stencil(self.diagonal, self.coupling)

    def widened(self, ratio: float) -> "Factors":
        """The same prior mean, with `ratio` times the covariance."""
        scaled = {name: getattr(self, name) / ratio for name in ("node_precision", "diagonal", "coupling")}
        return replace(self, **scaled)

    def to_bytes(self) -> bytes:
        """An `.npz` file of the fields, with `noise` as (reading, fading)."""
        file = io.BytesIO()
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays["noise"] = self.noise.reading, self.noise.fading
        np.savez(file, **arrays)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Factors":
        arrays = dict(np.load(io.BytesIO(data), allow_pickle=False))
        return cls(noise=Noise(*arrays.pop("noise").tolist()), centred=bool(arrays.pop("centred")), **arrays)


def _checked(name: str, values: ArrayLike, count: int) -> Floats:
    array = np.array(values, float).ravel()
    if array.size not in (1, count) or not np.isfinite(array).all():
        raise RadiomapError(f"{name} must be {count} finite numbers")
    return np.broadcast_to(array, count)
