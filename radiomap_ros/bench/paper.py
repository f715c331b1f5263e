"""GraphBARC's Tables 1 to 4 under its own protocol, on worlds traced here."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.interpolate import RBFInterpolator
from scipy.spatial import KDTree

from radiomap_ros.arrays import Floats, Ints
from radiomap_ros.belief.channel import Channel
from radiomap_ros.belief.evidence import Evidence
from radiomap_ros.belief.factors import Noise
from radiomap_ros.bench.kriging import krige
from radiomap_ros.bench.scale import seeds
from radiomap_ros.bench.table import Table, with_spread
from radiomap_ros.bench.walks import GpWalk
from radiomap_ros.estimation.estimator import Estimator
from radiomap_ros.planning.waypoints.waypoint_planner import READ_SHARE
from radiomap_ros.settings.protocols import PROTOCOLS
from radiomap_ros.settings.settings import Settings
from radiomap_ros.sim.world import World
from radiomap_ros.survey.plane_survey import plane_of
from radiomap_ros.survey.simulation import Simulation, simulation_settings

_PAPER = PROTOCOLS["paper"]
_OURS = "ours, K = 4"
_GREEDY = "ours, K = 1"
_YARDSTICK = "GP variance walk"
_ENSEMBLE = "GP ensemble"
_RANDOM = "random"
_SEEDS = 3
_SHARES = (0.05, 0.075, 0.1, 0.125, READ_SHARE)
_VARIANTS: dict[str, dict] = {
    "stationary factors": {"model.factors": "stationary"},
    "the paper's network, trained on the site alone": {
        "model.factors": "learned",
        "model.weights": "none",
        "model.adapt_every": 100,
        "model.adapt_steps": 12,
        "model.refresh_every": 100,
    },
}


@dataclass(frozen=True)
class Sampled:
    world: World
    cells: Ints  # in the order read
    levels: Floats
    learned: bool  # whether its own estimator is the network, or the fitted GP
    maps_dbm: dict[float, Floats] = field(default_factory=dict)  # by share: a mission's own, and those made since

    def estimate(self, share: float = READ_SHARE) -> Floats:
        """`[cells]`, from the readings up to that share of the map."""
        if share not in self.maps_dbm:
            self.maps_dbm[share] = self._mapped(round(share * self.world.grid.size))
        return self.maps_dbm[share]

    def rmse_db(self, share: float = READ_SHARE) -> float:
        return self.world.rmse_db(self.estimate(share))

    def curve_db(self) -> list[float]:
        return [self.rmse_db(share) for share in _SHARES]

    def _mapped(self, count: int) -> Floats:
        grid = self.world.grid
        if not self.learned:
            return krige(grid.centres(self.cells[:count]), self.levels[:count], grid.centres())
        evidence = Evidence.empty(grid.size)
        evidence.add(self.cells[:count], self.levels[:count])
        factors = Estimator(self.world.site, Settings().model).generate(evidence, Noise(_PAPER.noise_db**2))
        return Channel(factors, evidence).mean_dbm().ravel()


def run(out: Path, worlds: Sequence[World], data: Path | None) -> Iterator[Table]:
    missions = list(product(worlds, seeds(_SEEDS)))
    surveys = {
        _OURS: [_fly(*mission) for mission in missions],
        _GREEDY: [_fly(*mission, {"planner.horizon": 1}) for mission in missions],
    }
    for name, ratios in ((_YARDSTICK, [1]), (_ENSEMBLE, [1, 0.5, 2]), (_RANDOM, [])):
        surveys[name] = [_rival(world, seed, ratios) for world, seed in missions]
    curves = {name: np.array([survey.curve_db() for survey in group]) for name, group in surveys.items()}
    yield _accuracy(surveys, curves, len(worlds))
    yield _readings_needed(curves, worlds[0].grid.size)
    _plot(curves, out / "paper.png")
    estimators = {"KNN": _nearest, "RBF": _radial, "Matérn GP": krige}
    rows = [
        [name, *(_mean_rmse(group, estimator) for estimator in estimators.values())] for name, group in surveys.items()
    ]
    yield Table("Table 3: RMSE (dB) of independent estimators", ["readings chosen by", *estimators], rows)
    first = slice(0, 2 * len(seeds(_SEEDS)), len(seeds(_SEEDS)))  # the first seed of two worlds
    yield _starts(surveys[_OURS][first], surveys[_RANDOM][first])
    groups = {"pretrained": surveys[_OURS][first]} | {
        name: [_fly(*mission, changes) for mission in missions[first]] for name, changes in _VARIANTS.items()
    }
    rows = [[name, np.mean([survey.rmse_db() for survey in group])] for name, group in groups.items()]
    yield Table("Where the factors come from, on the first two worlds", ["factors", "RMSE (dB)"], rows)


def _fly(world: World, seed: int, changes: dict | None = None, given: float = _PAPER.given_share) -> Sampled:
    settings = simulation_settings({"planner.protocol": "paper", **(changes or {})})
    simulation = Simulation(world, settings, seed, given_share=given)
    list(simulation.routes)
    readings = simulation.survey.journal.readings()
    final_dbm = plane_of(simulation.survey).belief.mean_dbm().ravel()
    return Sampled(world, world.grid.cells(readings.xy_m), readings.rss_dbm, True, {READ_SHARE: final_dbm})


def _rival(world: World, seed: int, length_ratios: Sequence[float]) -> Sampled:
    """From the same given cells as ours. With no GP to steer by, the rest are random too."""
    rng = np.random.default_rng(seed)
    size = world.grid.size
    cells = rng.permutation(np.flatnonzero(~world.blocked))[: round(READ_SHARE * size)]
    noisy = world.total_dbm.ravel() + rng.normal(0, _PAPER.noise_db, size)
    if length_ratios:
        cells = GpWalk(world, noisy, cells[: round(_PAPER.given_share * size)], length_ratios).walk(len(cells))
    return Sampled(world, cells, noisy[cells], False)


def _starts(ours: list[Sampled], random: list[Sampled]) -> Table:
    starts = {"random": [Sampled(survey.world, survey.cells, survey.levels, True) for survey in random]}
    for share in (0.01, 0.02, _PAPER.given_share, 0.04):
        usual = share == _PAPER.given_share
        starts[f"{share:.0%} + active"] = ours if usual else [_fly(survey.world, 0, given=share) for survey in ours]
    rows = [
        [name, *(np.mean([survey.rmse_db(share) for survey in group]) for share in (0.1, READ_SHARE))]
        for name, group in starts.items()
    ]
    return Table("Table 4: RMSE (dB) of our estimator on the first two worlds", ["start", "at 10%", "at 15%"], rows)


def _accuracy(surveys: dict[str, list[Sampled]], curves: dict[str, Floats], worlds: int) -> Table:
    rows = []
    for name, group in surveys.items():
        scores = []
        for k, survey in enumerate(group):
            unseen = ~survey.world.blocked.ravel()
            unseen[np.concatenate([others[k].cells for others in surveys.values()])] = False
            truth = survey.world.total_dbm.ravel()[unseen]
            estimate = survey.estimate()[unseen]
            nmse = np.sum((10 ** (truth / 10) - 10 ** (estimate / 10)) ** 2) / np.sum(10 ** (truth / 5))
            scores.append([abs(truth - estimate).mean(), np.sqrt(np.mean((truth - estimate) ** 2)), nmse])
        ratios = (curves[name][:, -1] / curves[_YARDSTICK][:, -1]).reshape(worlds, -1)
        rows.append([name, *np.mean(scores, 0), curves[name][:, -1].mean(), with_spread(ratios)])
    header = ["method", "MAE (dB)", "RMSE (dB)", "NMSE", "RMSE, all free cells", "share of the variance walk's"]
    return Table("Table 1: error on the cells that no method read", header, rows)


def _readings_needed(curves: dict[str, Floats], size: int) -> Table:
    """The targets are what random sampling reaches at 10% and at 15%."""
    targets = curves[_RANDOM].mean(0)[[_SHARES.index(0.1), -1]]
    rows = []
    for name, curve in curves.items():
        shares = np.interp(-targets, -np.minimum.accumulate(curve.mean(0)), _SHARES, right=np.nan)
        rows.append([name, *(_count(share, size) for share in shares)])
    return Table("Table 2: readings needed", ["method", *(f"RMSE ≤ {target:.2f} dB" for target in targets)], rows)


def _count(share: float, size: int) -> str:
    if np.isnan(share):
        return f"over {READ_SHARE * size:,.0f}"
    return f"{'at most ' if share == _SHARES[0] else ''}{share * size:,.0f}"


def _plot(curves: dict[str, Floats], path: Path) -> None:
    axes = (figure := Figure((6, 4), layout="constrained")).subplots()
    for name, curve in curves.items():
        axes.plot(np.multiply(_SHARES, 100), curve.mean(0), "o-", label=name)
    axes.set(xlabel="cells read (%)", ylabel="RMSE (dB)")
    axes.legend()
    figure.savefig(path, dpi=100)


def _mean_rmse(group: Sequence[Sampled], estimator: Callable[[Floats, Floats, Floats], Floats]) -> float:
    errors = [
        s.world.rmse_db(estimator(s.world.grid.centres(s.cells), s.levels, s.world.grid.centres())) for s in group
    ]
    return float(np.mean(errors))


def _nearest(xy_m: Floats, levels: Floats, query_m: Floats) -> Floats:
    """Four neighbours, weighted by inverse distance."""
    distance_m, nearest = KDTree(xy_m).query(query_m, 4)
    return np.average(levels[nearest], 1, 1 / (distance_m + 1e-6))


def _radial(xy_m: Floats, levels: Floats, query_m: Floats) -> Floats:
    """A linear kernel on all the readings; the paper limits it to the nearest 128."""
    return RBFInterpolator(xy_m, levels, kernel="linear")(query_m)
