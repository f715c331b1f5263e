"""A user's own prior: a function, or anything with a `factors` method."""

from typing import Any

import numpy as np

from radiomap_ros.belief.evidence import Evidence
from radiomap_ros.belief.factors import Factors
from radiomap_ros.errors import RadiomapError
from radiomap_ros.site.site import Site


class UserPrior:
    def __init__(self, prior: Any) -> None:
        self._factors = getattr(prior, "factors", prior)
        self._name = getattr(prior, "__name__", type(prior).__name__)
        if not callable(self._factors):
            raise RadiomapError("`prior` must be a function of a site and its evidence, or have a method `factors`")

    def factors(self, site: Site, evidence: Evidence) -> Factors:
        factors = self._factors(site, evidence.copy())
        if not isinstance(factors, Factors):
            raise RadiomapError(f"`prior` must return Factors, not {type(factors).__name__}")
        maps = (factors.mean, factors.diagonal, factors.roughness)
        if not all(np.shape(values) == site.grid.shape and np.isfinite(values).all() for values in maps):
            raise RadiomapError(f"`prior` must return finite factors of the grid's shape, {site.grid.shape}")
        return factors

    def describe(self) -> str:
        return f"the user's own prior, {self._name}"
