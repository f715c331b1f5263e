"""The flight protocol beside a lawn-mower: the error, the planner's share in it, and the distance and time saved."""

from collections.abc import Iterator, Sequence
from itertools import product, starmap
from pathlib import Path
from typing import NamedTuple

import numpy as np

from radiomap_ros.arrays import Floats
from radiomap_ros.belief.answers import Z90
from radiomap_ros.bench.kriging import krige
from radiomap_ros.bench.lawn_mower import lawn_mower
from radiomap_ros.bench.scale import seeds
from radiomap_ros.bench.table import Table, with_spread
from radiomap_ros.settings.flight import DEFAULT_DISTANCE_M
from radiomap_ros.settings.settings import Settings
from radiomap_ros.sim.drone import flight_time_s
from radiomap_ros.sim.world import World
from radiomap_ros.site.polyline import length_m, turns_rad
from radiomap_ros.survey.plane_survey import plane_of
from radiomap_ros.survey.simulation import Simulation

_SEEDS = 3
_SHORTER_M = (8000.0, 6000.0, 4000.0)
_SHARP_RAD = np.radians(60)


class Outcome(NamedTuple):
    rmse_db: float
    coverage: float  # of the 90% intervals
    track_m: Floats


def run(out: Path, worlds: Sequence[World], data: Path | None) -> Iterator[Table]:
    flights = list(product(worlds, seeds(_SEEDS)))
    kriged, mown = zip(*starmap(mow, flights), strict=True)

    def toured(distance_m: float) -> list[Outcome]:
        return [tour(world, distance_m, seed) for world, seed in flights]

    def ratios(outcomes: Sequence[Outcome], bases: Sequence[Outcome] = kriged) -> Floats:
        each = [one.rmse_db / base.rmse_db for one, base in zip(outcomes, bases, strict=True)]
        return np.reshape(each, (len(worlds), -1))

    full = toured(DEFAULT_DISTANCE_M)
    methods = {"lawn-mower, fitted GP": kriged, "lawn-mower, our estimator": mown, "adaptive tour": full}
    yield Table(
        f"A 12 km survey of {len(worlds)} worlds, {len(flights)} flights in all",
        ["method", "RMSE dB", "ratio", "to our estimator", "90% intervals cover", "km", "minutes", "turns over 60°"],
        [[name, *_row(own, ratios(own), ratios(own, mown))] for name, own in methods.items()],
    )
    by_budget = {DEFAULT_DISTANCE_M: ratios(full)}
    for distance_m in _SHORTER_M:
        if max(own.mean() for own in by_budget.values()) < 1:
            by_budget[distance_m] = ratios(toured(distance_m))
    rows: list[list[object]] = [[distance_m / 1000, with_spread(own)] for distance_m, own in by_budget.items()]
    logs = np.log([(distance_m, own.mean()) for distance_m, own in by_budget.items()][-2:])
    if logs[0, 1] < 0 <= logs[-1, 1]:
        rows.append([float(np.exp(np.interp(0, logs[:, 1], logs[:, 0]))) / 1000, "1, interpolated"])
    yield Table("Shorter adaptive tours beside the lawn-mower's 12 km", ["budget km", "RMSE ratio"], rows)


def tour(world: World, distance_m: float, seed: int) -> Outcome:
    simulation = Simulation(world, Settings().changed({"planner.distance_m": distance_m}), seed)
    list(simulation.routes)
    return outcome(world, simulation, np.array(simulation.drone.track_m))


def mow(world: World, seed: int) -> tuple[Outcome, Outcome]:
    """One lawn-mower flight, mapped by the fitted GP and by our estimator."""
    pattern = lawn_mower(world.area, DEFAULT_DISTANCE_M, Settings().flight.spacing_m)
    simulation = Simulation(world, Settings(), seed)
    readings = simulation.drone.radio.read(pattern.readings_m)
    simulation.survey.accept(readings)
    simulation.survey.refresh(every=1)
    kriged_db = world.rmse_db(krige(readings.xy_m, readings.rss_dbm, world.grid.centres()))
    return Outcome(kriged_db, np.nan, pattern.track_m), outcome(world, simulation, pattern.track_m)


def outcome(world: World, simulation: Simulation, track_m: Floats) -> Outcome:
    (mean_dbm,), (std_db,) = plane_of(simulation.survey).belief.posterior()
    covered = abs(mean_dbm - world.total_dbm) <= Z90 * std_db
    return Outcome(world.rmse_db(mean_dbm), float(covered[~world.blocked].mean()), track_m)


def _row(outcomes: Sequence[Outcome], *ratios: Floats) -> list[object]:
    tracks = [(length_m(t) / 1000, flight_time_s(t) / 60, (turns_rad(t) > _SHARP_RAD).sum()) for *_, t in outcomes]
    rmse_db, coverage = np.mean([outcome[:2] for outcome in outcomes], 0).tolist()
    return [
        rmse_db,
        *map(with_spread, ratios),
        "" if np.isnan(coverage) else f"{coverage:.0%}",
        *np.mean(tracks, 0).tolist(),
    ]
