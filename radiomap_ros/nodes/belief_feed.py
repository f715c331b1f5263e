"""The belief on the wire: the belief node's messages, and the copy that other nodes rebuild from them."""

import time
import zlib
from array import array
from collections.abc import Callable, Mapping

import numpy as np

import radiomap_ros.msg as msg
from radiomap_ros.belief.channel import Channel
from radiomap_ros.belief.evidence import SUMS, Evidence
from radiomap_ros.belief.factors import Factors
from radiomap_ros.belief.scans import POOLED, Scans
from radiomap_ros.errors import RadiomapError
from radiomap_ros.nodes.base import RadiomapNode
from radiomap_ros.nodes.convert import packed
from radiomap_ros.planning.route import AnyBelief
from radiomap_ros.site.grid import Grid
from radiomap_ros.site.site import Site
from radiomap_ros.store.stored_map import VolumeEstimate
from radiomap_ros.survey.channels import belief_of
from radiomap_ros.survey.plane_survey import PlaneSurvey
from radiomap_ros.survey.survey import Survey
from radiomap_ros.survey.volume_solving import belief_of_volume
from radiomap_ros.survey.volume_survey import VolumeSurvey

_REST = 9  # times as long as publishing took
_VOLUME = POOLED + "volume"
Model = Factors | VolumeEstimate | None


def checksum(site: Site) -> int:
    return zlib.crc32(site.to_json().encode())


def to_evidence(evidence: Evidence, factors: msg.ChannelFactors) -> msg.ChannelEvidence:
    cells = packed("q", evidence.cells)
    sums = packed("d", evidence.sums[:, evidence.cells])
    return msg.ChannelEvidence(transmitter=factors.transmitter, cells=cells, sums=sums, factors=factors.checksum)


def from_evidence(sent: msg.ChannelEvidence, size: int) -> Evidence:
    cells = np.asarray(sent.cells)
    sums = np.asarray(sent.sums)
    if sums.size != len(SUMS) * len(cells) or not (np.isfinite(sums).all() and np.all((cells >= 0) & (cells < size))):
        raise RadiomapError("the belief's evidence is malformed")
    evidence = Evidence.empty(size)
    evidence.sums[:, cells] = sums.reshape(len(SUMS), -1)
    return evidence


def to_factors(name: str, factors: Model) -> msg.ChannelFactors:
    npz = factors.to_bytes() if factors else b""
    return msg.ChannelFactors(transmitter=name, checksum=zlib.crc32(npz), npz=array("B", npz))


def to_scan_fields(scans: Scans) -> dict[str, object]:
    return {
        "scanned": packed("q", scans.cells),
        "servers": scans.servers,
        "server": packed("q", scans.server),
        "depth_db": packed("d", scans.depth_db),
        "silent": packed("B", scans.silent),
    }


def from_scan_fields(message: msg.Evidence, grid: Grid) -> Scans | None:
    count = len(message.scanned)
    if not count:
        return None
    if len(message.server) != count or len(message.depth_db) != count or len(message.silent) % count:
        raise RadiomapError("the belief's scans are malformed")
    silent = np.asarray(message.silent, bool).reshape(-1, count)
    server = np.asarray(message.server)
    return Scans(grid.checked(message.scanned), list(message.servers), server, np.asarray(message.depth_db), silent)


class BeliefPublisher:
    """Evidence goes out at each new revision, unless that would take over a tenth of the time. Factors go when new."""

    def __init__(self, node: RadiomapNode, survey: Survey) -> None:
        self._survey = survey
        self._site = checksum(survey.site)
        self._evidence = node.publisher("evidence")
        self._factors = node.publisher("factors")
        self._sent: dict[str, tuple[Model, msg.ChannelFactors]] = {}
        self._revision = -1
        self._due_s = 0.0

    def publish(self) -> None:
        survey = self._survey
        if survey.revision == self._revision or time.monotonic() < self._due_s:
            return
        began_s = time.thread_time()
        parts, scans = _parts_of(survey)
        pooling_s = time.thread_time() - began_s
        self._publish_factors({name: factors for name, (_, factors) in parts.items()})
        began_s = time.thread_time() - pooling_s
        channels = [to_evidence(evidence, self._sent[name][1]) for name, (evidence, _) in parts.items()]
        self._evidence.publish(msg.Evidence(site=self._site, revision=survey.revision, channels=channels, **scans))
        self._revision = survey.revision
        self._due_s = time.monotonic() + _REST * (time.thread_time() - began_s)

    def _publish_factors(self, factors: Mapping[str, Model]) -> None:
        new = {name: own for name, own in factors.items() if name not in self._sent or own is not self._sent[name][0]}
        if new:
            self._sent |= {name: (own, to_factors(name, own)) for name, own in new.items()}
            self._factors.publish(msg.Factors(site=self._site, channels=[sent for _, sent in self._sent.values()]))


def _parts_of(survey: Survey) -> tuple[dict[str, tuple[Evidence, Model]], dict[str, object]]:
    """By channel; and the fields of the scans. A volume is one channel: its counts by voxel, and its estimate."""
    if isinstance(survey, VolumeSurvey):
        evidence = Evidence.empty(survey.count.size)
        evidence.count[:] = survey.count.ravel()
        return {_VOLUME: (evidence, survey.estimate)}, {}
    assert isinstance(survey, PlaneSurvey)
    parts: dict[str, tuple[Evidence, Model]] = {
        name: (own.evidence, own.factors) for name, own in survey.layers.items()
    }
    return parts, to_scan_fields(survey.scans) if survey.scans else {}


class Feed:
    """The newest evidence, with the factors that go with it. `changed` is told whether the factors are new."""

    def __init__(self, node: RadiomapNode, site: Site, changed: Callable[[bool], None]) -> None:
        self.site = site
        self._checksum = checksum(site)
        self._changed = changed
        self._evidence: msg.Evidence | None = None
        self._factors: dict[int, msg.ChannelFactors] = {}  # by checksum
        self.newest: tuple[msg.Evidence, dict[int, msg.ChannelFactors]] | None = None
        node.subscribe("evidence", self._hear)
        node.subscribe("factors", self._hear)

    def _hear(self, message: msg.Evidence | msg.Factors) -> None:
        if message.site != self._checksum:
            raise RadiomapError("it is of another site: give every node the same settings")
        if isinstance(message, msg.Factors):
            self._factors = {part.checksum: part for part in message.channels}
        else:
            self._evidence = message
        if self._evidence and all(part.factors in self._factors for part in self._evidence.channels):
            before = self.newest
            self.newest = (self._evidence, self._factors)
            self._changed(before is None or before[1] is not self._factors)


class BeliefCopy:
    """One thread's copy of the channels. A channel that has not changed stays the same object."""

    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._built: dict[str, tuple[msg.ChannelEvidence, Channel]] = {}
        self._estimate: tuple[int, VolumeEstimate | None] = (0, None)  # with its checksum
        self.scans: Scans | None = None  # that go with the channels last read

    def belief(self) -> tuple[int, AnyBelief]:
        """The revision, and the belief to plan on."""
        site = self._feed.site
        if not site.in_3d:
            revision, channels = self.read()
            return revision, belief_of(site, channels)
        revision, estimate, evidence = self.read_volume()
        return revision, belief_of_volume(site, estimate, evidence.count.reshape(-1, *site.grid.shape))

    def read_volume(self) -> tuple[int, VolumeEstimate | None, Evidence]:
        site = self._feed.site
        assert self._feed.newest
        evidence, factors = self._feed.newest
        if [part.transmitter for part in evidence.channels] != [_VOLUME]:
            raise RadiomapError("the belief's evidence is malformed")
        sent = factors[evidence.channels[0].factors]
        if sent.checksum != self._estimate[0]:
            self._estimate = (
                sent.checksum,
                VolumeEstimate.from_bytes(sent.npz.tobytes(), site.shape) if sent.npz else None,
            )
        return evidence.revision, self._estimate[1], from_evidence(evidence.channels[0], site.free.size)

    def read(self) -> tuple[int, Mapping[str, Channel]]:
        """The revision and its channels."""
        evidence, factors = self._feed.newest or (msg.Evidence(), {})
        self._built = {part.transmitter: (part, self._build(part, factors[part.factors])) for part in evidence.channels}
        self.scans = from_scan_fields(evidence, self._feed.site.grid)
        return evidence.revision, {name: channel for name, (_, channel) in self._built.items()}

    def _build(self, sent: msg.ChannelEvidence, factors: msg.ChannelFactors) -> Channel:
        known = self._built.get(sent.transmitter)
        if known and known[0] == sent:
            return known[1]
        evidence = from_evidence(sent, self._feed.site.grid.size)
        if known and known[0].factors == sent.factors:
            return known[1].with_evidence(evidence)
        new = Factors.from_bytes(factors.npz.tobytes())
        return known[1].with_factors(new, evidence) if known else Channel(new, evidence)
