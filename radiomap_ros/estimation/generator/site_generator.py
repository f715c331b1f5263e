"""The generator at work on one site: evidence in, factors out, and adaptation to the site's own readings."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from radiomap_ros.arrays import Bools
from radiomap_ros.belief.evidence import Evidence
from radiomap_ros.belief.factors import Factors, Noise
from radiomap_ros.estimation.generator.views import factors_of
from radiomap_ros.estimation.inference import open_network
from radiomap_ros.estimation.weights import shipped

if TYPE_CHECKING:
    from radiomap_ros.estimation.generator.adaptation import Adaptation

_MOST_VIEWS = 4
_CELLS_IN_ALL_VIEWS = 2**16


class SiteGenerator:
    """`weights` is a file, empty for the shipped ones, or `none` for the paper's untrained network."""

    def __init__(self, free: Bools, weights: str = "") -> None:
        self._free = free
        self.views = int(np.clip(_CELLS_IN_ALL_VIEWS // free.size, 1, _MOST_VIEWS))
        self._path = None if weights == "none" else Path(weights or shipped("generator")).expanduser()
        self.network = open_network("Generator", self._path) if self._path else self.adaptation.network

    def factors(self, evidence: Evidence, noise: Noise, quick: bool = False) -> Factors:
        """The mean over turned views of the site, unless `quick`."""
        return factors_of(self.network, self._free, evidence, noise, 1 if quick else self.views)

    def adapt(self, channels: Sequence[tuple[Evidence, Noise]], steps: int) -> bool:
        """Whether so many gradient steps gave a better network, which then serves."""
        better = self.adaptation.improve(channels, steps)
        if better:
            self.network = self.adaptation.network
        return better

    @cached_property
    def adaptation(self) -> "Adaptation":
        """This loads torch."""
        from radiomap_ros.estimation.generator.adaptation import Adaptation

        return Adaptation(self._free, self._path)
