"""The belief node: owns the journal and the information system, and refreshes the factors beside them."""

import time
from concurrent.futures import Future, ThreadPoolExecutor

from std_msgs.msg import Int64

import radiomap_ros.msg as msg
from radiomap_ros.belief.factors import Factors
from radiomap_ros.io.journal import Journal
from radiomap_ros.io.run import JOURNAL
from radiomap_ros.nodes.base import RadiomapNode
from radiomap_ros.nodes.convert import from_batch, from_points
from radiomap_ros.nodes.flights import checked, to_entry, to_saved
from radiomap_ros.nodes.mirror import checksum, to_evidence, to_factors
from radiomap_ros.nodes.sites import claimed_site
from radiomap_ros.survey.estimator import Estimator
from radiomap_ros.survey.logbook import last_entry, log_flight, write_flight
from radiomap_ros.survey.mapper import Mapper
from radiomap_ros.vehicle.orders import Mode

_QUIET_S = 3.0  # without readings, after which the last few get new factors too
_PUBLISH_REST = 9  # times as long as publishing took


class BeliefNode(RadiomapNode):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        site, self._folder = claimed_site(self)
        self._journal = Journal(self._folder / JOURNAL, site)
        self._mapper, self._estimator = Mapper(self._journal, self.settings.model), Estimator(site, self.settings.model)
        self._site, self._entry = checksum(site), last_entry(self._journal)
        self._thread = ThreadPoolExecutor(1)
        self._refresh: Future[dict[str, Factors]] | None = None
        self._sent: dict[str, tuple[Factors, msg.ChannelFactors]] = {}
        self._published = self._written = -1  # revisions
        self._publish_s = self._refresh_s = self._heard_s = self._saved_s = 0.0
        self._missed, self._just_finished = self._journal.missed(), False
        self._out = {key: self.publisher(key) for key in ("receipt", "evidence", "factors", "saved_flight")}
        self._publish()
        self._out["saved_flight"].publish(to_saved(self._entry))
        self.guarded("", self._note_settings)
        self.every(5.0, self._note_settings)
        self.subscribe("batch", self._accept)
        self.subscribe("flight", self._log)
        self.every(0.05, self._publish)
        self.every(0.1, self._refresh_factors)
        self.every(5.0, self._count_missed)
        self.get_logger().info(f"{self._folder / JOURNAL} holds {self._journal.counts()['mapped']} mapped readings")

    def status(self) -> tuple[str, dict[str, object]]:
        mapper = self._mapper
        values = {"revision": mapper.revision, "transmitters": len(mapper.channels), "missed": self._missed}
        return "", {**values, **mapper.tally}

    def close(self) -> None:
        if self._mapper.channels and self._written != self._mapper.revision:
            self._write()

    def _accept(self, batch: msg.ReadingBatch) -> None:
        before = self._mapper.tally.copy()
        self._mapper.accept(from_batch(batch))
        self._out["receipt"].publish(Int64(data=batch.id))
        self._heard_s = time.monotonic()
        for fate, count in (self._mapper.tally - before).items():
            if fate not in ("mapped", "repeated"):
                self.fault(f"reading not mapped: {fate}", count)
        self._publish()

    def _publish(self) -> None:
        began_s, mapper = time.thread_time(), self._mapper
        if mapper.revision == self._published or time.monotonic() < self._publish_s:
            return
        factors = {name: channel.factors for name, channel in mapper.channels.items()}
        if new := {name: f for name, f in factors.items() if name not in self._sent or f is not self._sent[name][0]}:
            self._sent |= {name: (f, to_factors(name, f)) for name, f in new.items()}
            self._out["factors"].publish(msg.Factors(site=self._site, channels=[m for _, m in self._sent.values()]))
            began_s = time.thread_time()
        channels = [to_evidence(channel.evidence, self._sent[name][1]) for name, channel in mapper.channels.items()]
        self._out["evidence"].publish(msg.Evidence(site=self._site, revision=mapper.revision, channels=channels))
        self._published = mapper.revision
        self._publish_s = time.monotonic() + _PUBLISH_REST * (time.thread_time() - began_s)

    def _refresh_factors(self) -> None:
        now_s, finished = time.monotonic(), self._just_finished
        if self._refresh:
            if self._refresh.done():
                done, self._refresh = self._refresh, None
                self._refresh_s = now_s + (now_s - self._refresh_s) * (1 / self.settings.run.busy_share - 1)
                self._mapper.install(done.result())
                self._publish()
        elif finished or now_s >= self._refresh_s:
            if stale := self._mapper.stale(1 if finished or now_s - self._heard_s > _QUIET_S else None):
                self._refresh, self._refresh_s = self._thread.submit(self._estimator.factors, stale), now_s
            if finished:
                self._just_finished = False
                self._finish()

    def _finish(self) -> None:
        """Readings wait in the measurement node meanwhile."""
        if self._refresh:
            done, self._refresh = self._refresh, None
            self._mapper.install(done.result())
        self._write()

    def _write(self) -> None:
        write_flight(self._folder, self._mapper, {"protocol": self.settings.planner.protocol})
        self._written = self._mapper.revision
        self.get_logger().info(f"wrote {self._folder / 'map.png'}")

    def _log(self, flight: msg.Flight) -> None:
        """A restarted follower gets the newest entry, even if the disk has no room for it."""
        last, entry, route = self._entry, to_entry(checked(flight)), flight.route
        if (entry.mode, entry.ticket) == (last.mode, last.ticket) and time.monotonic() < self._saved_s + 1:
            return
        self._entry, self._saved_s = entry, time.monotonic()
        self._just_finished |= entry.mode != last.mode and entry.mode in (Mode.FINISHED, Mode.WAITING)
        self._out["saved_flight"].publish(to_saved(entry))
        plan = {key: getattr(route, key) for key in ("seconds", "value", "gap", "status")} if route.status else None
        log_flight(self._journal, entry, zip(flight.behind_m, from_points(flight.behind).tolist(), strict=True), plan)

    def _note_settings(self) -> None:
        """For later queries and exports. On a full disk it is tried again."""
        correction = self.settings.correction.model_dump(mode="json")
        if self._journal.note("correction") != correction:
            self._journal.set_note("correction", correction)

    def _count_missed(self) -> None:
        before, self._missed = self._missed, self._journal.missed()
        if self._missed > before:
            self.fault("numbered readings did not reach the journal", self._missed - before)
