"""From evidence to factors: the slow half of the belief, which runs beside assimilation and planning."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property

from radiomap_ros.belief.evidence import Evidence
from radiomap_ros.belief.factors import Factors, Noise
from radiomap_ros.estimation.generator.site_generator import SiteGenerator
from radiomap_ros.estimation.priors import Prior
from radiomap_ros.estimation.selection import Selection, select_prior
from radiomap_ros.progress import counted
from radiomap_ros.settings.model import ModelSettings
from radiomap_ros.site.site import Site

_RESELECTION_GROWTH = 1.5
_UNTRAINED_ADAPTS_EVERY = 1000  # cells, unless the settings say otherwise


class Estimator:
    """Touches nothing but its arguments and itself, so one other thread may own it."""

    def __init__(self, site: Site, settings: ModelSettings, prior: Prior | None = None) -> None:
        """A given `prior` serves every transmitter, in place of one that is selected for each."""
        self.site = site
        self.settings = settings
        self.given = prior
        self.adaptations: Counter[str] = Counter()  # "kept" and "dropped"
        self.descriptions: dict[str, str] = {}  # of the prior behind each channel's last factors
        self._selections: dict[str, Selection] = {}
        self._adapted_at: int | None = None  # measured cells
        self._quick = False

    def factors(self, evidence: Mapping[str, Evidence], quick: bool = False) -> dict[str, Factors]:
        """New factors for each named channel. `quick` ones, from one view of the site, serve until more is read."""
        self._quick = quick
        priors = {name: self.prior_of(name, evidence[name]) for name in counted(list(evidence), "fitting map")}
        self.descriptions |= {name: prior.describe() for name, prior in priors.items()}
        if evidence and not self.given:
            self._adapt_if_due(evidence)
        return {name: priors[name].factors(self.site, readings) for name, readings in evidence.items()}

    def prior_of(self, name: str, evidence: Evidence) -> Prior:
        """A transmitter's prior is selected anew whenever its measured cells have grown by half."""
        if self.given:
            return self.given
        known = self._selections.get(name)
        if known is None or len(evidence.cells) > _RESELECTION_GROWTH * known.cells:
            self._selections[name] = select_prior(self.site, evidence, self.settings, self.generate)
        return self._selections[name].prior

    def generate(self, evidence: Evidence, noise: Noise) -> Factors:
        return self._generator.factors(evidence, noise, self._quick)

    @cached_property
    def _generator(self) -> SiteGenerator:
        return SiteGenerator(~self.site.blocked, self.settings.weights)

    def _adapt_if_due(self, evidence: Mapping[str, Evidence]) -> None:
        """An untrained network needs the first readings. A pretrained one waits for more, so a log maps at once."""
        cells = max(len(readings.cells) for readings in evidence.values())
        untrained = self.settings.weights == "none"
        every = self.settings.adapt_every or (_UNTRAINED_ADAPTS_EVERY if untrained else 0)
        first = self._adapted_at is None
        grown = self._adapted_at is not None and 0 < every <= cells - self._adapted_at
        if first or grown:
            self._adapted_at = cells
        if (grown or (first and untrained)) and self.settings.factors != "stationary":
            channels = [(readings, self._selections[name].noise) for name, readings in evidence.items()]
            kept = self._generator.adapt(channels, self.settings.adapt_steps)
            self.adaptations["kept" if kept else "dropped"] += 1
