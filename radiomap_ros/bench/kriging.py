"""What a competent user gets without this product: a Gaussian process fitted by maximum likelihood."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve
from scipy.spatial.distance import cdist

from radiomap_ros.arrays import Floats
from radiomap_ros.estimation.vecchia import Vecchia, two_scales


@dataclass(frozen=True)
class FittedGp:
    """Matérn-3/2 plus exponential plus nugget."""

    parameters: Floats  # the four of `two_scales`, then the nugget

    @classmethod
    def fit(cls, xy_m: Floats, levels: Floats) -> "FittedGp":
        start = [levels.var() / 2, 80, levels.var() / 4, 40, 1]
        bounds = [(0.05, 3e3), (4.5, 1100), (0.02, 3e3), (4.5, 1100), (0.02, 150)]
        return cls(Vecchia(xy_m, levels, 16, 800).fit(two_scales, lambda p: np.full(len(levels), p[4]), start, bounds))

    @property
    def nugget(self) -> float:
        return float(self.parameters[4])

    def covariance(self, first_m: Floats, second_m: Floats) -> Floats:
        return two_scales(cdist(first_m, second_m), self.parameters)

    def predict(self, xy_m: Floats, levels: Floats, query_m: Floats) -> Floats:
        system = self.covariance(xy_m, xy_m) + self.nugget * np.eye(len(xy_m))
        weights = solve(system, levels - levels.mean(), assume_a="pos")
        parts = np.array_split(query_m, 1 + len(query_m) // 256)
        return np.concatenate([self.covariance(part, xy_m) @ weights for part in parts]) + levels.mean()


def krige(xy_m: Floats, levels: Floats, query_m: Floats) -> Floats:
    return FittedGp.fit(xy_m, levels).predict(xy_m, levels, query_m)
