"""The time of every replan in a whole flight, cold start included, for one channel and for each transmitter's own."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from radiomap_ros.belief.belief import Belief
from radiomap_ros.bench.table import Table
from radiomap_ros.planning.plan import Status
from radiomap_ros.planning.route import Pilot, Progress, Route
from radiomap_ros.settings.settings import Settings
from radiomap_ros.sim.radio import Radio
from radiomap_ros.sim.world import World
from radiomap_ros.survey.mission import fly_mission
from radiomap_ros.survey.rehearsal import NOISE_DB, Rehearsal


class TimedPilot:
    def __init__(self, pilot: Pilot) -> None:
        self._pilot = pilot
        self.routes_s: list[float] = []
        self.revisions_s: list[float] = []

    def next_route(self, belief: Belief, progress: Progress) -> Route:
        start = time.perf_counter()
        route = self._pilot.next_route(belief, progress)
        self.routes_s.append(time.perf_counter() - start)
        return route

    def revise(self, belief: Belief, progress: Progress) -> None:
        start = time.perf_counter()
        self._pilot.revise(belief, progress)
        self.revisions_s.append(time.perf_counter() - start)


def run(out: Path, worlds: Sequence[World], data: Path | None) -> Iterator[Table]:
    rows = []
    for separate in (False, True):
        rehearsal, pilot, routes = timed_flight(worlds[0], separate)
        certified = np.mean([route.plan.status is Status.CERTIFIED for route in routes if route.plan])
        seconds = [*np.percentile(pilot.routes_s, [50, 95, 100]).tolist(), float(np.percentile(pilot.revisions_s, 95))]
        rows.append([len(rehearsal.mapper.channels), len(routes), f"{certified:.0%}", *seconds])
    header = ["channels", "replans", "certified", "median s", "95th percentile s", "slowest s", "tour revision, 95th s"]
    yield Table("Replans of a 12 km flight on one core", header, rows)


def timed_flight(world: World, separate: bool = False) -> tuple[Rehearsal, TimedPilot, list[Route]]:
    rehearsal = Rehearsal(world, Settings(), seed=0)
    rehearsal.drone.radio = Radio(world, NOISE_DB["flight"], np.random.default_rng(0), separate)
    pilot = TimedPilot(rehearsal.pilot)
    with threadpool_limits(1):
        return rehearsal, pilot, list(fly_mission(rehearsal.mapper, rehearsal.estimator, pilot, rehearsal.drone))
