"""The priors. Each turns a site and one transmitter's evidence into factors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from radiomap_ros.arrays import Floats
from radiomap_ros.belief.channel import Channel
from radiomap_ros.belief.dissection import Dissection
from radiomap_ros.belief.evidence import Evidence
from radiomap_ros.belief.factors import Factors, Noise
from radiomap_ros.belief.pcg import Pcg
from radiomap_ros.belief.stencil import Stencil
from radiomap_ros.estimation.gaussian_process import Process
from radiomap_ros.estimation.stationary import Membrane, fit_membrane, fit_noise
from radiomap_ros.site.site import Site

Generate = Callable[[Evidence, Noise], Factors]
_TOLERANCE_DB = 1e-4  # of a cell against its neighbours
_PRIOR_TOLERANCE_DB = 1e-5  # without readings to hold it, a cell's error spreads farther
_MOST_PCG_STEPS = 1000


class Prior(Protocol):
    def factors(self, site: Site, evidence: Evidence) -> Factors: ...

    def describe(self) -> str:
        """For a run's summary and its report."""


@dataclass(frozen=True)
class MembranePrior:
    """Equal factors everywhere, about the mean level."""

    membrane: Membrane
    noise: Noise

    @classmethod
    def fitted(cls, site: Site, evidence: Evidence) -> "MembranePrior":
        """Typical values stand in while the readings are few."""
        noise = fit_noise(site.grid, evidence)
        return cls(fit_membrane(site.grid, evidence, noise), noise)

    def factors(self, site: Site, evidence: Evidence) -> Factors:
        return self.membrane.factors(site.grid, evidence, self.noise)

    def describe(self) -> str:
        return _described(self.noise, "typical values, for want of readings")


@dataclass(frozen=True)
class GaussianProcessPrior:
    """A membrane's precisions, about the smoother mean of a stationary Gaussian process."""

    process: Process
    membrane: Membrane
    noise: Noise

    def factors(self, site: Site, evidence: Evidence) -> Factors:
        factors = self.membrane.factors(site.grid, evidence, self.noise)
        return pinned(factors, evidence, kriged_dbm(self.process, site, evidence, self.noise))

    def describe(self) -> str:
        return _described(self.noise, "a stationary fit")


@dataclass(frozen=True)
class GeneratorPrior:
    """The graph network's factors."""

    generate: Generate
    noise: Noise

    def factors(self, site: Site, evidence: Evidence) -> Factors:
        return self.generate(evidence, self.noise)

    def describe(self) -> str:
        return _described(self.noise, "the network")


@dataclass(frozen=True)
class BlendedPrior:
    """The network's precisions, about a mean between the network's and the Gaussian process's."""

    generator: GeneratorPrior
    process: Process
    share: float  # the network's
    widening: float  # of the covariance and of the fading

    @property
    def noise(self) -> Noise:
        return replace(self.generator.noise, fading=self.generator.noise.fading * self.widening)

    def factors(self, site: Site, evidence: Evidence) -> Factors:
        factors = self.generator.factors(site, evidence)
        mean_dbm = np.zeros(site.grid.shape)
        if self.share > 0:
            mean_dbm += self.share * field_dbm(factors, evidence)
        if self.share < 1:
            mean_dbm += (1 - self.share) * kriged_dbm(self.process, site, evidence, factors.noise)
        widened = replace(factors.widened(self.widening), noise=self.noise)
        return pinned(widened, evidence, mean_dbm, short_reach=True)

    def describe(self) -> str:
        return _described(self.noise, f"{self.share:.0%} network, {1 - self.share:.0%} stationary fit")


def typical_channel(site: Site, level_dbm: float | None = None) -> Channel:
    """Typical factors about a level, to last until the first fitted ones."""
    hint = Evidence.empty(site.grid.size)
    if level_dbm is not None:
        hint.add(np.array([0]), level_dbm)
    return Channel(MembranePrior.fitted(site, hint).factors(site, hint))


def pinned(factors: Factors, evidence: Evidence, mean_dbm: Floats, short_reach: bool = False) -> Factors:
    """The same precisions about the prior mean m that makes `mean_dbm` the field's posterior mean μ.

    From Λ(μ − m) = P(y − μ). Taking μ itself for m would count every reading twice. Where correlations have a
    `short_reach`, as the network's have, iterating is quicker than factorising.
    """
    pull = evidence.precision(factors.noise) * (evidence.level_dbm() - mean_dbm.ravel())
    system = factors.stencil
    departure_db = _iterated(system, pull, _PRIOR_TOLERANCE_DB) if short_reach else Dissection(system).solve(pull)
    return replace(factors, mean=mean_dbm - departure_db.reshape(mean_dbm.shape), centred=True)


def kriged_dbm(process: Process, site: Site, evidence: Evidence, noise: Noise) -> Floats:
    cells = evidence.cells
    return process.mean_dbm(site.grid, cells, evidence.level_dbm(cells), 1 / evidence.precision(noise, cells))


def field_dbm(factors: Factors, evidence: Evidence) -> Floats:
    """The posterior mean of centred factors, less the fading that each measured cell reveals."""
    shape = factors.mean.shape
    precision = evidence.precision(factors.noise).reshape(shape)
    system = Stencil(factors.diagonal + precision, factors.coupling)
    pull = precision * (evidence.level_dbm().reshape(shape) - factors.mean)
    return factors.mean + _iterated(system, pull.ravel(), _TOLERANCE_DB).reshape(shape)


def _iterated(system: Stencil, pull: Floats, tolerance_db: float) -> Floats:
    """Λ⁻¹ times `[cells]`, by conjugate gradients unless they stall."""
    pcg = Pcg(system.matrix(), pull[:, None])
    if pcg.converge(tolerance_db * system.diagonal.reshape(-1, 1), _MOST_PCG_STEPS):
        return pcg.solution[:, 0]
    return Dissection(system).solve(pull)


def _described(noise: Noise, model: str) -> str:
    return f"noise {np.sqrt(noise.reading):.1f} dB, fading {np.sqrt(noise.fading):.1f} dB; {model}"
