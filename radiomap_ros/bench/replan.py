"""The time of every replan in a whole flight, cold start included, for one channel and for each transmitter's own."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from radiomap_ros.bench.table import Table
from radiomap_ros.planning.plan import Status
from radiomap_ros.planning.route import AnyBelief, Planner, Progress, Route
from radiomap_ros.settings.settings import Settings
from radiomap_ros.sim.world import World
from radiomap_ros.survey.mission import fly_mission
from radiomap_ros.survey.simulation import Simulation


class TimedPlanner:
    def __init__(self, planner: Planner) -> None:
        self._planner = planner
        self.routes_s: list[float] = []
        self.revisions_s: list[float] = []

    def next_route(self, belief: AnyBelief, progress: Progress) -> Route:
        start = time.perf_counter()
        route = self._planner.next_route(belief, progress)
        self.routes_s.append(time.perf_counter() - start)
        return route

    def revise(self, belief: AnyBelief, progress: Progress) -> None:
        start = time.perf_counter()
        self._planner.revise(belief, progress)
        self.revisions_s.append(time.perf_counter() - start)


def run(out: Path, worlds: Sequence[World], data: Path | None) -> Iterator[Table]:
    rows = []
    for separate in (False, True):
        simulation, planner, routes = timed_flight(worlds[0], separate)
        certified = np.mean([route.plan.status is Status.CERTIFIED for route in routes if route.plan])
        seconds = [
            *np.percentile(planner.routes_s, [50, 95, 100]).tolist(),
            float(np.percentile(planner.revisions_s, 95)),
        ]
        rows.append([len(simulation.survey.transmitters), len(routes), f"{certified:.0%}", *seconds])
    header = ["channels", "replans", "certified", "median s", "95th percentile s", "slowest s", "tour revision, 95th s"]
    yield Table("Replans of a 12 km flight with one thread for BLAS", header, rows)


def timed_flight(world: World, separate: bool = False) -> tuple[Simulation, TimedPlanner, list[Route]]:
    simulation = Simulation(world, Settings().changed({"simulator.separate": separate}), seed=0)
    planner = TimedPlanner(simulation.planner)
    with threadpool_limits(1):
        return simulation, planner, list(fly_mission(simulation.survey, planner, simulation.drone))
