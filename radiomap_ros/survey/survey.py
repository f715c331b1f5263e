"""One survey: its journal, its settings and its belief. The nodes, `simulate` and `map` each hold one."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from radiomap_ros.arrays import Bools
from radiomap_ros.belief.belief import Belief
from radiomap_ros.belief.channel import Channel
from radiomap_ros.belief.evidence import Evidence
from radiomap_ros.belief.factors import Factors
from radiomap_ros.errors import RadiomapError, RadiomapWarning
from radiomap_ros.estimation.correction.layer import CorrectedLayer
from radiomap_ros.estimation.estimator import Estimator
from radiomap_ros.estimation.priors import Prior, typical_channel
from radiomap_ros.readings import LEVEL_LIMIT_DB, Readings
from radiomap_ros.settings.settings import Settings
from radiomap_ros.site.site import Site
from radiomap_ros.store.journal import DAMAGED, Journal
from radiomap_ros.store.run_folder import JOURNAL, Correction, StoredMap

_MODEL_SECTIONS = ("model", "correction")  # of the settings: the journal keeps these


class Survey:
    """Readings are checked, journalled and assimilated quickly. Only `refresh`, or the `estimator`, is slow."""

    def __init__(self, journal: Journal, settings: Settings, prior: Prior | None = None) -> None:
        """Resumes whatever the journal holds. Use `begin` or `reopen`."""
        self.journal = journal
        self.site = journal.site
        self.settings = settings
        self.estimator = Estimator(self.site, settings.model, prior)
        self.channels: dict[str, Channel] = {}  # in the order first heard
        self.revision = journal.refreshes  # plus the mapped readings: it survives a restart
        self.tally: Counter[str] = Counter()  # what became of each reading offered since start-up
        self._unseen: Counter[str] = Counter()  # readings of each channel since its factors were requested
        for page in journal.pages(mapped_only=True):
            self._assimilate(page)
        stored = {name: factors for name, factors in journal.factors().items() if name in self.channels}
        self._use(stored)
        self._without_factors = [name for name in self.channels if name not in stored]

    @classmethod
    def begin(cls, site: Site, settings: Settings, folder: Path | None = None, prior: Prior | None = None) -> "Survey":
        """A new survey, or the folder's own of this site. Without a folder it lives in memory."""
        journal = Journal(folder and folder / JOURNAL, site)
        for section in _MODEL_SECTIONS:
            journal.set_note(section, getattr(settings, section).model_dump(mode="json"))
        journal.set_note("user_prior", prior and prior.describe())
        return cls(journal, settings, prior)

    @classmethod
    def reopen(cls, folder: Path) -> "Survey":
        """To read, with the model that it was made with. Factors that are missing or damaged are rebuilt."""
        journal = Journal(folder / JOURNAL)
        if journal.damaged:
            warnings.warn(f"{folder}: {DAMAGED}", RadiomapWarning, stacklevel=2)
        notes = {section: journal.note(section, {}) for section in _MODEL_SECTIONS}
        changes = {f"{section}.{key}": value for section, note in notes.items() for key, value in note.items()}
        survey = cls(journal, Settings().changed(changes))
        if not survey.channels:
            raise RadiomapError(f"{journal.path} holds no mapped reading")
        survey._use(
            survey.estimator.factors({name: survey.channels[name].evidence for name in survey._without_factors})
        )
        return survey

    @property
    def belief(self) -> Belief:
        return belief_of(self.site, self.channels)

    @property
    def lost_prior(self) -> str:
        """The user's own prior, if the survey was made with one that is not at hand."""
        return "" if self.estimator.given else self.journal.note("user_prior") or ""

    @property
    def priors(self) -> dict[str, str]:
        """What made each channel's factors, in words."""
        return self.journal.note("priors", {}) | self.estimator.descriptions

    def note_take_off(self, vehicle: str, home_m: Sequence[float]) -> None:
        others = {name: home for name, home in self.journal.homes_m.items() if name}
        self.journal.set_note("vehicles", others | {vehicle: [float(home_m[0]), float(home_m[1])]})

    def expect(self, transmitters: Sequence[str]) -> None:
        """Give these their maps. Otherwise those that are heard first get them."""
        self.channels |= {name: typical_channel(self.site) for name in transmitters if name not in self.channels}

    def accept(self, readings: Readings) -> None:
        """Journal, then assimilate. If the journal fails, nothing changes and the batch can be offered again."""
        sound = np.isfinite(readings.xy_m).all(1) & (abs(readings.rss_dbm) < LEVEL_LIMIT_DB)
        readings = readings[sound]
        unmapped = self._unmapped(readings)
        mapped = ~np.any(list(unmapped.values()), 0)
        new = self.journal.append(readings, mapped)
        fates = {"not a possible reading": ~sound, "repeated": ~new, "mapped": mapped & new}
        fates |= {reason: rows & new for reason, rows in unmapped.items()}
        self.tally += Counter({fate: int(rows.sum()) for fate, rows in fates.items()})
        self._assimilate(readings[mapped & new])

    def refresh(self, every: int | None = None) -> bool:
        """New factors for the channels that are due. Returns whether any was."""
        stale = self.stale(every)
        self.install(self.estimator.factors(stale))
        return bool(stale)

    def stale(self, every: int | None = None) -> dict[str, Evidence]:
        """Copies of the evidence of each channel that is due new factors. Young channels are due sooner."""
        every = every or self.settings.model.refresh_every
        counts = {name: self.channels[name].evidence.count.sum() for name in self._unseen}
        due = [name for name, unseen in self._unseen.items() if unseen >= min(every, counts[name] / 2)]
        for name in due:
            del self._unseen[name]
        return {name: self.channels[name].evidence.copy() for name in due}

    def install(self, factors: Mapping[str, Factors]) -> None:
        """Replace factors in one step. Readings that came in while they were made are kept."""
        if factors:
            self.journal.set_factors(factors, self.estimator.descriptions)
            self.revision += 1
            self._use(factors)

    def solved(self) -> StoredMap:
        belief = self.belief
        noise = [channel.factors.noise for channel in belief.channels.values()]
        return StoredMap(list(belief.channels), belief.posterior(), noise)

    def corrected_layer(self) -> CorrectedLayer:
        """About the masts in the settings and in the journal."""
        return CorrectedLayer(self.estimator, self.settings.correction, self.journal.note("tx_position_m"))

    def corrected(self) -> Correction:
        layer = self.corrected_layer()
        belief = self.belief
        return Correction(layer.update(belief.channels, belief.mean_dbm()), layer.notes)

    def close(self) -> None:
        self.journal.close()

    def _use(self, factors: Mapping[str, Factors]) -> None:
        self.channels |= {name: Channel(new, self.channels[name].evidence) for name, new in factors.items()}

    def _unmapped(self, readings: Readings) -> dict[str, Bools]:
        """The readings to store but not to map, each under one reason."""
        model = self.settings.model
        altitude_m = np.nan if self.site.altitude_m is None else self.site.altitude_m
        outside = ~self.site.grid.contains(readings.xy_m)
        off = ~outside & (abs(readings.z - altitude_m) > model.altitude_tolerance_m)
        heard = dict.fromkeys([*self.channels, *readings.transmitter[~outside & ~off]])
        known = set(list(heard)[: max(model.most_transmitters, len(self.channels))])
        extra = ~outside & ~off & np.array([name not in known for name in readings.transmitter], bool)
        return {"outside the map": outside, "off the survey altitude": off, "over the limit of transmitters": extra}

    def _assimilate(self, readings: Readings) -> None:
        cells = self.site.grid.cells(readings.xy_m)
        for name in dict.fromkeys(readings.transmitter):
            rows = readings.transmitter == np.array(name, object)
            if name not in self.channels:
                self.channels[name] = typical_channel(self.site, float(readings.rss_dbm[rows].mean()))
            channel = self.channels[name]
            channel.assimilate(cells[rows], readings.rss_dbm[rows], readings.censored[rows], readings.los[rows])
            self._unseen[name] += int(rows.sum())
        self.revision += len(readings)


def belief_of(site: Site, channels: Mapping[str, Channel]) -> Belief:
    """Until a transmitter is heard, one unnamed channel of typical factors stands in, so that planning can start."""
    return Belief(site.grid, channels or {"": typical_channel(site)}, site.weights)
