"""Jacobi-preconditioned conjugate gradients on many right-hand sides, each of which can be resumed."""

import numpy as np
import scipy.sparse as sp

from radiomap_ros.arrays import Floats, Ints


class Pcg:
    """Solves `matrix @ solution = targets`, all `[cells, columns]`, from `guess` or from zero."""

    def __init__(self, matrix: sp.csr_array, targets: Floats, guess: Floats | None = None) -> None:
        self.matrix = matrix
        self._inverse_diagonal = 1 / matrix.diagonal()[:, None]
        self.solution = np.zeros_like(targets) if guess is None else guess.copy()
        self.residual = targets.copy() if guess is None else targets - matrix @ guess
        self._direction = self.residual * self._inverse_diagonal

    def iterate(self, steps: int, columns: Ints | slice = slice(None)) -> None:
        solution, residual, direction = (part[:, columns] for part in (self.solution, self.residual, self._direction))
        old = _dots(residual, residual * self._inverse_diagonal)
        for _ in range(steps):
            pushed = self.matrix @ direction
            length = old / _dots(direction, pushed)
            solution += length * direction
            residual -= length * pushed
            scaled = residual * self._inverse_diagonal
            new = _dots(residual, scaled)
            direction = scaled + new / old * direction
            old = new
        self.solution[:, columns] = solution
        self.residual[:, columns] = residual
        self._direction[:, columns] = direction

    def converge(self, tolerance: float | Floats, most_steps: int) -> bool:
        """Iterate until no entry of the residual exceeds `tolerance`; say whether that happened."""
        for _ in range(0, most_steps, 8):
            if (abs(self.residual) <= tolerance).all():
                return True
            self.iterate(8)
        return False


def _dots(first: Floats, second: Floats) -> Floats:
    """Column by column, kept off zero so that a solved column stays put."""
    return np.einsum("ij,ij->j", first, second) + 1e-300
