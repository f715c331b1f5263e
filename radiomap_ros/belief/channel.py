"""One transmitter's information system: its factors conditioned on its readings (GraphBARC eq. 11)."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from radiomap_ros.arrays import Floats, Ints
from radiomap_ros.belief.dissection import Dissection
from radiomap_ros.belief.evidence import Evidence
from radiomap_ros.belief.factors import Factors
from radiomap_ros.belief.pcg import Pcg
from radiomap_ros.belief.stencil import Stencil
from radiomap_ros.readings import LOS_UNKNOWN

if TYPE_CHECKING:
    from radiomap_ros.belief.floor import Floor

_MEAN_TOLERANCE_DB = 1e-4
_MOST_PCG_STEPS = 1000


class Posterior(NamedTuple):
    """Of each cell's true value, fading included. A new reading adds `Noise.reading` to the variance."""

    mean_dbm: Floats
    std_db: Floats


class Channel:
    """Owns its evidence. Arrays are `[row, column]`."""

    def __init__(self, factors: Factors, evidence: Evidence | None = None) -> None:
        self.factors = factors
        self.evidence = evidence or Evidence.empty(factors.mean.size)
        self._added = self.evidence.precision(factors.noise).reshape(factors.mean.shape)
        self.system = Stencil(factors.diagonal + self._added, factors.coupling)
        self._measured = int(np.count_nonzero(self._added))
        self._departure = np.zeros((factors.mean.size, 1))  # of the last mean from m: PCG's warm start
        self._floor: Floor | None = None
        self._measured_at_floor = 0
        self._last_floor: list[Floor] = []  # shared with the channels that are made from this one

    def assimilate(
        self, cells: Ints, rss_dbm: ArrayLike, censored: ArrayLike = False, los: ArrayLike = LOS_UNKNOWN
    ) -> None:
        """Exact, at a cost that does not depend on the map's size."""
        self._measured += int((self.evidence.count[np.unique(cells)] == 0).sum())
        self.evidence.add(cells, rss_dbm, censored, los)
        self._added.flat[cells] = self.evidence.precision(self.factors.noise, cells)
        self.system.diagonal.flat[cells] = self.factors.diagonal.flat[cells] + self._added.flat[cells]

    def with_evidence(self, evidence: Evidence) -> "Channel":
        """These factors on other evidence, keeping the warm start and, unless a precision fell, the floor."""
        channel = self.with_factors(self.factors, evidence)
        channel._departure = self._departure
        channel._floor = self._floor if (channel._added >= self._added).all() else None
        channel._measured_at_floor = self._measured_at_floor
        return channel

    def with_factors(self, factors: Factors, evidence: Evidence | None = None) -> "Channel":
        """Its floor is sought from the last one that was found for this transmitter."""
        channel = Channel(factors, evidence or self.evidence)
        channel._last_floor = self._last_floor
        return channel

    def floor(self) -> "Floor":
        """Found anew once the measured cells have doubled, to keep it tight."""
        from radiomap_ros.belief.floor import Floor  # it loads Numba, which only planning needs

        if self._floor is None or self._measured > 2 * self._measured_at_floor + 16:
            self._floor = Floor.of(self.system, *self._last_floor)
            self._last_floor[:] = [self._floor]
            self._measured_at_floor = self._measured
        return self._floor

    def mean_dbm(self) -> Floats:
        """The posterior mean alone, by warm-started PCG."""
        anchor = (self.factors.node_precision + self._added).reshape(-1, 1)
        pcg = Pcg(self.system.matrix(), self._pull(), self._departure)
        converged = pcg.converge(_MEAN_TOLERANCE_DB * anchor, _MOST_PCG_STEPS)
        self._departure = pcg.solution if converged else Dissection(self.system).solve(self._pull())
        return self._faded(np.zeros(self._added.size)).mean_dbm

    def posterior(self) -> Posterior:
        """The mean and the exact marginal deviations, from one factorisation."""
        solver = Dissection(self.system)
        self._departure = solver.solve(self._pull())
        return self._faded(solver.variances())

    def _pull(self) -> Floats:
        """η − Λm, as a column: solving for the departure from m keeps a dB offset out of the arithmetic."""
        factors = self.factors
        pull = self._added * (self.evidence.level_dbm().reshape(self._added.shape) - factors.mean)
        if not factors.centred:
            pull += factors.node_precision * factors.mean - factors.stencil.times(factors.mean)
        return pull.reshape(-1, 1)

    def _faded(self, variances: Floats) -> Posterior:
        """Add each cell's fading to the field. Its own readings reveal a share of that."""
        shape = self._added.shape
        fading = self.factors.noise.fading
        field = self.factors.mean + self._departure.reshape(shape)
        share = fading * self._added
        mean = field + share * (self.evidence.level_dbm().reshape(shape) - field)
        return Posterior(mean, np.sqrt((1 - share) ** 2 * variances.reshape(shape) + (1 - share) * fading))
