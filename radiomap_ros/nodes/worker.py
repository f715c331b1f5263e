"""Slow work beside a node's callbacks."""

import time
from collections.abc import Callable
from threading import Event, Thread

from radiomap_ros.nodes.base import RadiomapNode

_BURST_S = 1.0
_LONGEST_REST_S = 10.0


class Worker:
    """Runs `job` in a thread of its own after each `poke`; pokes that come meanwhile count as one.

    Beyond a short burst it rests, so as to use no more than `busy_share` of a core, unless a poke is urgent.
    """

    def __init__(self, node: RadiomapNode, job: Callable[[], None], busy_share: float) -> None:
        self._node = node
        self._job = job
        self._share = busy_share
        self._poked = Event()
        self._urgent = Event()
        Thread(target=self._work, daemon=True).start()

    def poke(self, urgent: bool = False) -> None:
        if urgent:
            self._urgent.set()
        self._poked.set()

    def _work(self) -> None:
        due_s = 0.0
        while self._poked.wait():
            self._poked.clear()
            self._urgent.clear()
            due_s = max(due_s, time.monotonic() - _BURST_S)
            used_s = time.thread_time()
            self._node.guarded("", self._job)
            due_s = min(due_s + (time.thread_time() - used_s) / self._share, time.monotonic() + _LONGEST_REST_S)
            self._urgent.wait(due_s - time.monotonic())
