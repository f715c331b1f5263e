"""One drone's part in a fleet, or a watcher's: sealed messages in and out, and the room that its follower may use."""

import math
from collections import Counter
from collections.abc import Callable, Iterator

from radiomap_ros.fleet.exchange import Exchange
from radiomap_ros.fleet.messages import Dropped, Intention, Parcel
from radiomap_ros.fleet.peers import Peers
from radiomap_ros.fleet.roster import Roster
from radiomap_ros.fleet.seal import Seal
from radiomap_ros.fleet.steward import Steward
from radiomap_ros.readings import Readings
from radiomap_ros.settings.settings import Settings
from radiomap_ros.store.journal import Journal
from radiomap_ros.vehicle.orders import Mode

_INTENTION_S = 1.0
_URGENT_S = 0.25  # while it is astray
_MOST_BYTES_PER_S = 15_000  # to all peers together, since DDS sends each a copy
_PACKET_OVERHEAD_BYTES = 120
_TRICKLE = 200  # readings that may be on their way from a drone that has landed, since its radio goes on


class Member:
    def __init__(
        self, roster: Roster, settings: Settings, key: bytes, journal: Journal, accept: Callable[[Readings], None]
    ) -> None:
        """`accept` puts others' readings into that journal. A name that has no pad only watches."""
        name = settings.vehicle.name
        self.peers = Peers(roster)
        self.steward = Steward(roster, settings, journal, self.peers) if name in roster.pads_m else None
        self.dropped: Counter[str] = Counter()  # by cause
        self.sent_bytes = 0
        self._seal = Seal(key, roster.fingerprint, name)
        self._exchange = Exchange(name, journal, accept)
        self._spoke_s = -math.inf
        self._free_s = -math.inf

    def awaits_readings(self, now_s: float) -> bool:
        """Whether any peer in touch is still on its survey, or holds many readings that have yet to come."""
        flying = any(state.mode not in (Mode.WAITING, Mode.FINISHED) for state in self.peers.fresh(now_s).values())
        return flying or any(self._exchange.lacks(peer) > _TRICKLE for peer in self.peers.in_touch(now_s).values())

    def receive(self, data: bytes, now_s: float) -> None:
        """Raises `Dropped`, after counting it."""
        try:
            if opened := self._seal.opened(data):
                self._take(*opened, now_s)
        except Dropped as error:
            self.dropped[str(error)] += 1
            raise

    def messages(self, now_s: float) -> Iterator[bytes]:
        """Call it a few times a second. Intentions always go, and readings as far as the rate allows."""
        state = self.steward and self.steward.state(now_s)
        if now_s < self._spoke_s + (_URGENT_S if state and state.astray else _INTENTION_S):
            return
        self._spoke_s = now_s
        self._free_s = max(self._free_s, now_s)
        own = self.steward.intention(now_s) if self.steward else Intention()
        yield self._paid(self._seal.sealed(own.model_copy(update={"holds": self._exchange.holds})), now_s)
        parcels = self._exchange.parcels(now_s, self.peers.in_touch(now_s))
        while self._free_s < now_s + _INTENTION_S and (parcel := next(parcels, None)):
            yield self._paid(self._seal.sealed(parcel), now_s)

    def _take(self, sender: str, message: Intention | Parcel, now_s: float) -> None:
        if isinstance(message, Parcel):
            self._exchange.take(message)
            return
        self.peers.hear(sender, message, now_s)
        if self.steward:
            self.steward.hear(sender, message)

    def _paid(self, data: bytes, now_s: float) -> bytes:
        cost = (len(data) + _PACKET_OVERHEAD_BYTES) * max(len(self.peers.in_touch(now_s)), 1)
        self.sent_bytes += cost
        self._free_s = min(self._free_s + cost / _MOST_BYTES_PER_S, now_s + 3 * _INTENTION_S)
        return data
