"""The corrected layer: its accuracy and speed, and its heads beside kriging and a small gradient-boosted model."""

import time
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from scipy.stats import sem

from radiomap_ros.api.surveys import map_readings
from radiomap_ros.arrays import Floats
from radiomap_ros.belief.channel import Channel
from radiomap_ros.bench.regimes import Case, compare
from radiomap_ros.bench.table import Table
from radiomap_ros.estimation.correction.field import Field
from radiomap_ros.estimation.correction.layer import CorrectedLayer
from radiomap_ros.estimation.correction.mast import Mast
from radiomap_ros.estimation.correction.scaffold import Scaffold
from radiomap_ros.estimation.estimator import Estimator
from radiomap_ros.ingest.logs.log import Hints
from radiomap_ros.ingest.logs.read import read_log
from radiomap_ros.settings.settings import Settings
from radiomap_ros.sim import corpus
from radiomap_ros.sim.world import World

_SEEDS = 5
_GIVEN = {"mast and line of sight": (True, True), "mast": (True, False), "neither": (False, False)}
_ROUTES = 20
_WAYPOINTS = 4
_HOPS = 3
_TRAINING_WORLDS = 20  # as many as the shipped weights learned from


def run(out: Path, worlds: Sequence[World], data: Path | None) -> Iterator[Table]:
    """The training worlds are traced into runs/worlds, unless they are there."""
    cases = [Case(world, number) for number, world in enumerate(worlds)]
    yield accuracy(worlds)
    yield speed(cases[0])
    if data:
        header = ["campaign", "posterior (dB)", "corrected (dB)", "ratio", "share applied"]
        yield Table(
            "The corrected layer on measured campaigns", header, [*map(_campaign, sorted(data.glob("*.train.csv")))]
        )
    training = list(islice(corpus.worlds("train", Path("runs/worlds")), _TRAINING_WORLDS))
    yield compare(out / "hgat_kriged.safetensors", training, cases)


def accuracy(worlds: Sequence[World]) -> Table:
    """Each world keeps its transmitter, and a seed draws the cells and the noise."""
    scores = [[_scores(Case(world, number, seed)) for seed in range(_SEEDS)] for number, world in enumerate(worlds)]
    rows = []
    for name, given in zip(_GIVEN, np.moveaxis(np.array(scores), 2, 0), strict=True):
        rmse_db, over_gp, ratio, share = np.moveaxis(given, -1, 0)  # each [world, seed]
        errors = [f"{sem(ratio.mean(axis)):.3f}" for axis in (0, 1)]
        rows.append([name, rmse_db.mean(), over_gp.mean(), ratio.mean(), *errors, ratio.max(), share.mean()])
    header = [
        "given",
        "RMSE (dB)",
        "over the GP's",
        "over the posterior's",
        "its standard error over seeds",
        "over worlds",
        "its worst",
        "share applied",
    ]
    return Table(f"The corrected layer of one transmitter: {len(worlds)} worlds, {_SEEDS} seeds", header, rows)


def _scores(case: Case) -> Floats:
    """For each of `_GIVEN`: the RMSE, its ratios to the GP's and the posterior's, and the share applied."""
    estimator, channel = _believed(case)
    mean_dbm = channel.mean_dbm()
    rows = []
    for mast, sight in _GIVEN.values():
        layer = CorrectedLayer(estimator, Settings().correction, {"": case.mast_m} if mast else {})
        rmse_db = case.rmse_db(layer.update({"": channel.with_evidence(case.evidence(sight))}, mean_dbm[None]))
        ratios = [rmse_db / case.rmse_db(other_dbm) for other_dbm in (case.kriged_dbm, mean_dbm)]
        rows.append([rmse_db, *ratios, layer.applied[""]])
    return np.array(rows)


def speed(case: Case) -> Table:
    estimator, channel = _believed(case)
    grid = case.world.grid
    rng = np.random.default_rng(0)
    layer = CorrectedLayer(estimator, Settings().correction, {"": case.mast_m})
    mean = channel.mean_dbm()
    scaffold = Scaffold(grid, channel.evidence, channel.factors.noise, Mast(*case.mast_m[:2]))
    clocks: dict[str, list[np.ndarray]] = {"a full layer": [], "the same, with its check": [], "after one route": []}
    full, checked, updated = clocks.values()
    for _ in range(4):
        start = _now()
        Field(layer.network, scaffold).correction_db(mean)
        full.append(_now() - start)
    start = _now()
    layer.update({"": channel}, mean[None])
    checked.append(_now() - start)
    for _ in range(_ROUTES):
        route = rng.integers(grid.shape) + rng.integers(-_HOPS, _HOPS + 1, (_WAYPOINTS, 2)).cumsum(0)
        cells = np.ravel_multi_index(tuple(route.T), grid.shape, mode="clip")
        channel.assimilate(cells, case.truth_dbm.flat[cells])
        mean = channel.mean_dbm()
        start = _now()
        layer.update({"": channel}, mean[None])
        updated.append(_now() - start)
    rows = [[name, *np.median(times, 0)] for name, times in clocks.items()]
    return Table("Correcting {} × {} cells: medians".format(*grid.shape), ["work", "seconds", "CPU seconds"], rows)


def _believed(case: Case) -> tuple[Estimator, Channel]:
    estimator = Estimator(case.world.site, Settings().model)
    evidence = case.evidence()
    return estimator, Channel(estimator.factors({"": evidence})[""], evidence)


def _campaign(train: Path) -> list[object]:
    name = train.name.removesuffix(".train.csv")
    posterior = map_readings(train)
    corrected = posterior.corrected()
    held = read_log(train.with_name(f"{name}.test.csv"), Hints()).rows
    errors = [layer.answers(held[["x", "y"]]).mean_dbm[0] - held["rss_dbm"] for layer in (posterior, corrected)]
    before_db, after_db = (float(np.sqrt(np.mean(error**2))) for error in errors)
    return [name, before_db, after_db, after_db / before_db, corrected.correction[""].partition(" ")[0]]


def _now() -> np.ndarray:
    return np.array([time.perf_counter(), time.process_time()])
