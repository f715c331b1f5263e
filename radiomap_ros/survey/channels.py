"""A survey's channels: one for each transmitter up to a limit, and those that pool all transmitters."""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np

from radiomap_ros.arrays import Ints
from radiomap_ros.belief.belief import Belief
from radiomap_ros.belief.channel import Channel
from radiomap_ros.belief.evidence import Evidence
from radiomap_ros.belief.factors import Factors
from radiomap_ros.belief.hearing import Entries, Hearing
from radiomap_ros.belief.scans import FEWEST_SILENT_CELLS, STRONGEST, Scans, omits_transmitters, pool, summed_by_cell
from radiomap_ros.estimation.priors import typical_channel
from radiomap_ros.readings import Readings, numbered
from radiomap_ros.site.site import Site
from radiomap_ros.survey.solving import own_of


class Channels:
    """Readings go into their own channels at once. They are pooled when the result is next wanted."""

    def __init__(self, site: Site, most: int, pooling: bool = True) -> None:
        self._pooling = pooling
        self._site = site
        self._most = most
        self._hearing = Hearing()
        self._own: dict[str, Channel] = {}
        self._outages: dict[str, Evidence] = {}  # the readings of no service that each of those holds
        self._pooled: dict[str, Channel] = {}
        self._scans: Scans | None = None
        self._unpooled = 0  # readings
        self._unseen: Counter[str] = Counter()  # readings of each channel since its factors were requested

    @property
    def own(self) -> dict[str, Channel]:
        """In the order first expected or heard."""
        self._pool()
        return self._own

    @property
    def all(self) -> dict[str, Channel]:
        return self.own | self._pooled

    @property
    def scans(self) -> Scans | None:
        self._pool()
        return self._scans

    def expect(self, transmitters: Iterable[str], level_dbm: float | None = None) -> None:
        self._own |= {name: typical_channel(self._site, level_dbm) for name in transmitters if name not in self._own}

    def assimilate(self, readings: Readings) -> None:
        if not len(readings):
            return
        cells = self._site.grid.cells(readings.xy_m)
        names: dict[str, int] = {}
        numbers = np.where(readings.no_service, -1, numbered(readings.transmitter, names))
        self._admit(readings, numbers, list(names))
        for name in self._own.keys() & names.keys():
            rows = numbers == names[name]
            if rows.any():
                channel = self._own[name]
                channel.assimilate(cells[rows], readings.rss_dbm[rows], readings.censored[rows], readings.los[rows])
        for name in self._own:
            if count := int(np.sum(readings.no_service | (numbers == names.get(name, -1)))):
                self._unseen[name] += count
        self._hearing.add(cells, readings)
        self._unpooled += len(readings)

    def stale(self, every: int) -> dict[str, Evidence]:
        """Copies of the evidence of each channel that is due new factors. Young channels are due sooner."""
        channels = self.all
        unseen = {name: count for name, count in self._unseen.items() if name in channels}
        due = [name for name, count in unseen.items() if count >= min(every, channels[name].evidence.count.sum() / 2)]
        for name in due:
            del self._unseen[name]
        return {name: channels[name].evidence.copy() for name in due}

    def use(self, factors: Mapping[str, Factors]) -> None:
        for channels in (self.own, self._pooled):
            channels |= {name: own.with_factors(factors[name]) for name, own in channels.items() if name in factors}

    def _admit(self, readings: Readings, numbers: Ints, names: list[str]) -> None:
        """Until a transmitter is heard, an unnamed channel holds the readings without service."""
        heard = np.unique(numbers[numbers >= 0])
        if len(heard) and self._hearing.has_outages and not self._hearing.roster.names:
            self._own.pop("", None)
            self._outages.pop("", None)
        for number in heard:
            if len(self._own) < self._most and names[number] not in self._own:
                self.expect([names[number]], float(readings.rss_dbm[numbers == number].mean()))
        if not self._own:
            self.expect([""], float(readings.rss_dbm.mean()))

    def _pool(self) -> None:
        if not self._unpooled:
            return
        hearing = self._hearing
        evidence: dict[str, Evidence] = {}
        self._scans = None
        if hearing.has_outages:
            self._share_outages(hearing.entries())
        if self._pooling and (hearing.has_quality or not self._complete()):
            evidence, self._scans = pool(self._site.grid, hearing.entries(), hearing.roster, list(self._own))
            if not omits_transmitters([self._scans]):
                self._scans = None
                del evidence[STRONGEST]
        self._pooled = {name: self._with_evidence(name, readings) for name, readings in evidence.items()}
        self._unseen.update(dict.fromkeys(evidence, self._unpooled))
        self._unpooled = 0

    def _share_outages(self, entries: Entries) -> None:
        """Each channel holds the readings of no service from its own network, which later readings may enlarge."""
        roster = self._hearing.roster
        networks = roster.networks()
        for name, channel in self._own.items():
            ours = networks[entries.transmitters] == networks[roster.numbers[name]] if name in roster.numbers else True
            outages = summed_by_cell(self._site.grid, entries, entries.no_service & ours)
            before = self._outages[name].sums if name in self._outages else 0.0
            if (outages.sums != before).any():
                self._own[name] = channel.with_evidence(Evidence(channel.evidence.sums + outages.sums - before))
                self._outages[name] = outages

    def _complete(self) -> bool:
        """Whether every transmitter has a map, and was read wherever another was. This is much quicker than pooling."""
        heard = len(self._hearing.roster.names)
        if heard < 2:
            return True
        measured = np.array([channel.evidence.count > 0 for channel in self._own.values()])
        silent_cells = measured.any(0).sum() - measured.sum(1).min()
        return heard <= len(self._own) and silent_cells < FEWEST_SILENT_CELLS

    def _with_evidence(self, name: str, evidence: Evidence) -> Channel:
        known = self._pooled.get(name) or typical_channel(self._site, float(evidence.level_dbm(evidence.cells).mean()))
        return known.with_evidence(evidence)


def own_belief(site: Site, channels: Mapping[str, Channel]) -> Belief:
    """Until a transmitter is heard, one unnamed channel of typical factors stands in, so that planning can start."""
    return Belief(site.grid, own_of(channels) or {"": typical_channel(site)}, site.weights)


def belief_of(site: Site, channels: Mapping[str, Channel]) -> Belief:
    """The belief to plan on. Where scans omit transmitters, a reading is sure to inform only the strongest level."""
    if STRONGEST in channels:
        return Belief(site.grid, {STRONGEST: channels[STRONGEST]}, site.weights)
    return own_belief(site, channels)
