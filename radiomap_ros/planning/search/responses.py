"""Shared responses (GraphBARC 4.1): all that the search knows of the belief, from whichever solver."""

from typing import NamedTuple, Protocol

import numpy as np

from radiomap_ros.arrays import Floats, Ints
from radiomap_ros.belief.belief import Belief
from radiomap_ros.errors import RadiomapError

# Rows of `Responses.errors`. With Ĉ the approximate responses, for candidates i and j:
LINEAR = 0  # ε of eq. 20, and
QUADRATIC = 1  # ρ, where |Σ[i, j] − covariance[i, j]| ≤ (ε[i] + ε[j]) / 2 + ρ[i] ρ[j]
SLIP = 2  # at least ‖√T (C[j] − Ĉ[j])‖
GRAM_LEFT = 3  # u, and
GRAM_RIGHT = 4  # v, where β[i, j] = u[i] v[j] + u[j] v[i] bounds the error of gram[i, j] (eq. 24)
_MOST_ENTRIES = 100_000_000


class Responses(NamedTuple):
    """Of some candidate cells in ascending order. The two square matrices are set on and above the diagonal.

    They may have spare rows and columns after the candidates'.
    """

    covariance: Floats  # [channel, candidate, candidate]
    gram: Floats  # ĈᵀTĈ, likewise
    errors: Floats  # [channel, 5, candidate]
    shift: Floats  # [channel]: γ, which makes the covariance positive semidefinite
    earlier: Floats  # [channel, candidate]: readings already taken there
    noise: Floats  # [channel]: the variance of a reading
    shared: Floats  # [channel, candidate]: that which all its readings share: fading, and the depth of a silent cell

    @classmethod
    def blank(cls, belief: Belief, cells: Ints, spare: int = 0) -> "Responses":
        channels = belief.channels.values()
        shape = len(channels), len(cells) + spare, len(cells) + spare
        if np.prod(shape) > _MOST_ENTRIES:
            raise RadiomapError(f"{len(cells):,} cells within reach are too many: shorten the horizon or the steps")
        return cls(
            np.empty(shape),
            np.empty(shape),
            np.zeros((len(channels), 5, len(cells))),
            np.zeros(len(channels)),
            np.array([channel.evidence.count[cells] for channel in channels]),
            np.array([channel.factors.noise.reading for channel in channels], float),
            np.array([channel.factors.noise.fading + channel.evidence.depth_variance(cells) for channel in channels]),
        )

    def allow_for_rounding(self, channel: int, condition: float) -> None:
        """Widen a channel's errors by what floating point can lose on a system of that condition number."""
        root = np.sqrt(1e-13 + 1e-15 * condition)
        count = self.errors.shape[2]
        self.errors[channel, QUADRATIC] += root * np.sqrt(abs(self.covariance[channel].diagonal()[:count]))
        self.errors[channel, SLIP:] += root * np.sqrt(abs(self.gram[channel].diagonal()[:count]))


class Source(Protocol):
    iterations: int  # of PCG, summed over the columns
    exhausted: bool  # whether the last responses were as accurate as it can make them

    def refined(self, cells: Ints) -> Responses:
        """Responses that are more accurate at each call. `cells` ascend, and are among those of the call before."""
