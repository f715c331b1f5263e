"""A precision matrix on the eight-connected grid."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from radiomap_ros.arrays import Floats
from radiomap_ros.site.grid import STEPS, edge_ends

Window = tuple[slice, slice]  # rows, columns


@dataclass(frozen=True, eq=False)
class Stencil:
    """Λ[i, i] = diagonal[i] and Λ[i, i + STEPS[k]] = −coupling[k, i]. Couplings are never negative, so Λ⁻¹ ≥ 0."""

    diagonal: Floats  # [row, column]
    coupling: Floats  # [step, row, column]; zero where the step leaves the grid

    def within(self, window: Window) -> "Stencil":
        """The principal submatrix of a window's cells."""
        inside = self.coupling[:, window[0], window[1]]
        coupling = np.zeros_like(inside)
        for k, step in enumerate(STEPS):
            tail, _ = edge_ends(step)
            coupling[k][tail] = inside[k][tail]
        return Stencil(self.diagonal[window], coupling)

    def neighbour_sum(self, values: Floats) -> Floats:
        """`diagonal * values − Λ values`, for `[row, column]` values."""
        total = np.zeros_like(values)
        for coupling, step in zip(self.coupling, STEPS, strict=True):
            tail, head = edge_ends(step)
            total[tail] += coupling[tail] * values[head]
            total[head] += coupling[tail] * values[tail]
        return total

    def times(self, values: Floats) -> Floats:
        return self.diagonal * values - self.neighbour_sum(values)

    def matrix(self) -> sp.csr_array:
        size = self.diagonal.size
        columns = self.diagonal.shape[1]
        lower = sp.csr_array((size, size))
        for coupling, (north, east) in zip(self.coupling, STEPS, strict=True):
            lower += sp.dia_array((coupling.reshape(1, -1), [-(north * columns + east)]), shape=(size, size))
        return sp.csr_array(sp.dia_array((self.diagonal.reshape(1, -1), [0]), shape=(size, size)) - lower - lower.T)
