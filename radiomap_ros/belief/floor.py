"""A diagonal lower bound on a precision: all that a certificate needs to know of the whole map."""

from typing import NamedTuple

import numpy as np

from radiomap_ros.arrays import Floats
from radiomap_ros.belief.dissection import ILL_CONDITIONED, Dissection
from radiomap_ros.belief.rough_solve import RoughSolver
from radiomap_ros.belief.stencil import Stencil, Window
from radiomap_ros.errors import RadiomapError

_TOLERANCE = 0.3


class Floor(NamedTuple):
    """Arrays are `[row, column]`, and positive. More readings leave it all true.

    Λ has no positive off-diagonal entry, so Λ ⪰ diag(Λv / v) for any positive v; v ≈ Λ⁻¹1 makes that tight.
    """

    v: Floats
    image: Floats  # at most Λv
    twice: Floats  # close to Λ⁻¹v
    margin: float  # so many times that is at least Λ⁻¹v

    @classmethod
    def of(cls, system: Stencil, earlier: "Floor | None" = None) -> "Floor":
        """The floor of a similar system saves most of the work."""
        solver = RoughSolver(system)
        v, image = _supersolution(system, solver, np.ones(system.diagonal.shape), earlier and earlier.v)
        twice, twice_image = _supersolution(system, solver, v, earlier and earlier.twice)
        return cls(v, image, twice, float((v / twice_image).max()))

    def values(self, window: Window = (slice(None), slice(None))) -> Floats:
        """Λ ⪰ diag(values). The least of them is α of eq. 20."""
        return self.image[window] / self.v[window]

    def spread(self, window: Window) -> Floats:
        """At least Λ⁻¹v / v."""
        return self.margin * self.twice[window] / self.v[window]


def _supersolution(system: Stencil, solver: RoughSolver, target: Floats, guess: Floats | None) -> tuple[Floats, Floats]:
    """A rough solution of Λx = target > 0, and Λx less its rounding error."""
    x = solver.solve(target, _TOLERANCE, guess)
    image = solver.least_image(x)
    if not (image > target / 2).all():  # beyond single precision
        x = Dissection(system).solve(target.ravel()).reshape(target.shape)
        image = solver.least_image(x)
    if not (x.min() > 0 and image.min() > 0):
        raise RadiomapError(ILL_CONDITIONED)
    return x, image
