"""The closed loop: GraphBARC's Algorithm 1."""

from collections.abc import Iterator

from radiomap_ros.planning.route import Pilot, Progress, Route
from radiomap_ros.sim.drone import Drone
from radiomap_ros.survey.estimator import Estimator
from radiomap_ros.survey.mapper import Mapper


def fly_mission(mapper: Mapper, estimator: Estimator, pilot: Pilot, drone: Drone) -> Iterator[Route]:
    """Yields each route once it is flown. Factors change at fixed reading counts, so a seed repeats a run."""
    while True:
        progress = Progress(drone.position_m, drone.flown_m)
        if stale := mapper.stale():
            mapper.install(estimator.factors(stale))  # lines 1 and 21–23
            pilot.revise(mapper.belief, progress)
        route = pilot.next_route(mapper.belief, progress)  # lines 4–18
        mapper.accept(drone.fly(route.points_m, route.halts_m))  # lines 19–20
        yield route
        if route.final:
            mapper.install(estimator.factors(mapper.stale(every=1)))
            return
