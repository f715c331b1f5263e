"""Getting every reading into every journal, over a link that loses messages, with none counted twice.

A stream is one source and boot. Each member says how much of each it holds, and whoever has more sends what follows.
"""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

from radiomap_ros.fleet.messages import MOST_IN_PARCEL, Intention, Parcel
from radiomap_ros.readings import Readings
from radiomap_ros.store.journal import Journal

Stream = tuple[str, int]
_MOST_EARLY = 256  # parcels that wait for one before them
_REPAIR_PARCELS = 10
_PATIENCE_S = 2.5  # for a peer to confirm what was sent


class Exchange:
    def __init__(self, name: str, journal: Journal, accept: Callable[[Readings], None]) -> None:
        """`accept` puts readings into that journal."""
        self._name = name
        self._journal = journal
        self._accept = accept
        self._rows: dict[Stream, array] = defaultdict(lambda: array("q"))
        self._origins: dict[Stream, str] = {}
        self._indexed = 0
        self._early: dict[tuple[Stream, int], Readings] = {}
        self._index()
        self._sent = self._counts()
        self._repairs: dict[Stream, tuple[float, int]] = {}  # when the next is due, and how much was held at the last

    @property
    def holds(self) -> list[tuple[str, int, int]]:
        self._index()
        return [(*stream, count) for stream, count in self._counts().items()]

    def lacks(self, peer: Intention) -> int:
        """How many of the readings that it holds."""
        return sum(max(count - len(self._rows.get((source, boot), ())), 0) for source, boot, count in peer.holds)

    def take(self, parcel: Parcel) -> None:
        readings = parcel.readings
        stream = (readings.source[0], int(readings.boot[0]))
        self._early[stream, parcel.first] = readings
        self._index()
        for _, first in sorted(key for key in self._early if key[0] == stream):
            held = len(self._rows.get(stream, ()))
            if first <= held and len(new := self._early.pop((stream, first))[held - first :]):
                self._accept(new)
                self._index()
        if len(self._early) > _MOST_EARLY:
            del self._early[next(iter(self._early))]

    def parcels(self, now_s: float, peers: Mapping[str, Intention]) -> Iterator[Parcel]:
        """Our new readings, then what the peers that are in touch lack. The caller may stop at any point."""
        self._index()
        for stream, count in self._counts().items():
            if self._origins[stream] == self._name:
                self._sent[stream] = max(self._sent.get(stream, 0), count - _REPAIR_PARCELS * MOST_IN_PARCEL)
                for parcel in self._from(stream, self._sent[stream], count):
                    self._sent[stream] = parcel.first + len(parcel.columns["x"])
                    yield parcel
        theirs = {name: {(source, boot): n for source, boot, n in peer.holds} for name, peer in peers.items()}
        for stream in sorted(self._rows, key=lambda stream: self._repairs.get(stream, (0, 0))):
            yield from self._repair(now_s, stream, {name: held.get(stream, 0) for name, held in theirs.items()})

    def _repair(self, now_s: float, stream: Stream, theirs: Mapping[str, int]) -> Iterator[Parcel]:
        """Its origin does it or, while that is out of touch, whoever holds the most."""
        count = len(self._rows[stream])
        origin = self._origins[stream]
        holders = {**theirs, self._name: count}
        due_s, settled = self._repairs.get(stream, (0.0, 0))
        if now_s < due_s or max(holders, key=lambda name: (holders[name], name == origin, name)) != self._name:
            return
        firsts = sorted({first for first in theirs.values() if first < settled}, reverse=True)
        backlog = any(settled - first > MOST_IN_PARCEL for first in firsts)
        self._repairs[stream] = (now_s + (_PATIENCE_S / 2 if backlog else _PATIENCE_S), count)
        for first in firsts:
            yield from self._from(stream, first, min(first + _REPAIR_PARCELS * MOST_IN_PARCEL, count))

    def _from(self, stream: Stream, first: int, end: int) -> Iterator[Parcel]:
        for start in range(first, end, MOST_IN_PARCEL):
            yield Parcel.of(start, self._journal.at_rows(self._rows[stream][start : min(start + MOST_IN_PARCEL, end)]))

    def _counts(self) -> dict[Stream, int]:
        return {stream: len(rows) for stream, rows in self._rows.items()}

    def _index(self) -> None:
        for row, source, boot, vehicle in self._journal.identities(self._indexed):
            self._rows[source, boot].append(row)
            self._origins[source, boot] = vehicle
            self._indexed = row + 1
