"""Rivals under the paper's protocol: Gaussian processes that step to the most uncertain cell within reach."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.special import softmax

from radiomap_ros.arrays import Floats, Ints
from radiomap_ros.bench.kriging import FittedGp
from radiomap_ros.sim.world import World

_HOPS = 3
_NEAR_HOPS = 16


class GpWalk:
    """One GP, or an ensemble weighted by its predictions so far, as in BAL-EGP (Polyzos et al., 2024).

    A step's variances are conditioned on the readings within 16 cells; those farther off are screened by these.
    """

    def __init__(self, world: World, noisy_dbm: Floats, given: Ints, length_ratios: Sequence[float] = (1,)) -> None:
        self.world = world
        self.levels = noisy_dbm
        self.cells = list(given)
        self.xy_m = world.grid.centres()
        self.place = np.stack(np.divmod(np.arange(world.grid.size), world.grid.shape[1]))
        fitted = FittedGp.fit(self.xy_m[given], noisy_dbm[given]).parameters
        self.members = [FittedGp(fitted * [1, ratio, 1, ratio, 1]) for ratio in length_ratios]
        self.log_weights = np.zeros(len(self.members))

    def walk(self, total: int) -> Ints:
        """The given cells, then those visited."""
        at = int(self.world.grid.cells(self.world.area.home_m))
        unmeasured = ~self.world.blocked.ravel()
        unmeasured[self.cells] = False
        while len(self.cells) < total:
            hops = abs(self.place - self.place[:, [at]]).max(0)
            reach = max(_HOPS, hops[unmeasured].min())
            options = np.flatnonzero(unmeasured & (hops <= reach))
            known = np.array(self.cells)
            known = known[hops[known] <= reach + _NEAR_HOPS]
            means, variances = np.stack([self._predict(member, known, options) for member in self.members], 1)
            weights = softmax(self.log_weights)
            best = np.argmax(weights @ (variances + (means - weights @ means) ** 2))
            at = int(options[best])
            spread = variances[:, best] + self.members[0].nugget
            self.log_weights -= ((self.levels[at] - means[:, best]) ** 2 / spread + np.log(spread)) / 2
            self.cells.append(at)
            unmeasured[at] = False
        return np.array(self.cells)

    def _predict(self, gp: FittedGp, known: Ints, options: Ints) -> Floats:
        level = self.levels[self.cells].mean()
        xy_m = self.xy_m[known]
        factor = cho_factor(gp.covariance(xy_m, xy_m) + gp.nugget * np.eye(len(known)), lower=True)
        cross = gp.covariance(xy_m, self.xy_m[options])
        explained = (solve_triangular(factor[0], cross, lower=True) ** 2).sum(0)
        mean = level + cross.T @ cho_solve(factor, self.levels[known] - level)
        return np.array([mean, gp.parameters[0] + gp.parameters[2] - explained])
