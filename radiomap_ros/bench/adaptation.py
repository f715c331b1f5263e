"""What adapting to a site's own readings gains in true map error, over the network as it was trained."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from radiomap_ros.arrays import Floats, Ints
from radiomap_ros.belief.answers import Z90
from radiomap_ros.belief.channel import Channel
from radiomap_ros.belief.evidence import Evidence
from radiomap_ros.belief.factors import Factors
from radiomap_ros.bench.networks import Network
from radiomap_ros.bench.table import Table
from radiomap_ros.estimation.generator.sampling import Sampler, local_roughness
from radiomap_ros.estimation.generator.site_generator import SiteGenerator
from radiomap_ros.estimation.selection import select_prior
from radiomap_ros.power import total_dbm
from radiomap_ros.settings.model import ModelSettings
from radiomap_ros.sim.training_scenes import tours_of
from radiomap_ros.sim.world import World
from radiomap_ros.site.site import Site

_SEEDS = range(2)


class Case(NamedTuple):
    site: Site
    truth_dbm: Floats
    evidence: Evidence
    settings: ModelSettings


class Score(NamedTuple):
    rmse_db: float
    coverage: float  # of the 90% intervals


def run(out: Path, worlds: Sequence[World], data: Path | None) -> Iterator[Table]:
    """Every method of a row has the same readings."""
    tours = [tours_of(world, len(_SEEDS)) for world in worlds]
    rows = []
    for name, make_case in _SURVEYS.items():
        cases = [
            make_case(world, tours[k][seed], np.random.default_rng([k, seed]))
            for k, world in enumerate(worlds)
            for seed in _SEEDS
        ]
        frozen, selected, trained = np.array([_scores(case) for case in cases]).swapaxes(0, 1)
        coverages = " / ".join(f"{scores[:, 1].mean():.0%}" for scores in (frozen, selected, trained))
        rows.append([name, frozen[:, 0].mean(), _ratio(selected, frozen), _ratio(trained, selected), coverages])
    header = [
        "survey",
        "network alone (dB)",
        "selected prior, over that",
        "with gradient steps, over the selected prior",
        "90% intervals of the three cover",
    ]
    yield Table(
        f"RMSE ratios and their standard errors, over {len(worlds)} worlds and {len(_SEEDS)} seeds", header, rows
    )


def _flight(world: World, tour: Ints, rng: np.random.Generator) -> Case:
    """A tour with 2 dB of noise."""
    return Case(world.site, world.total_dbm, _read(world.total_dbm, tour, 2.0, rng), ModelSettings())


def _waypoints(world: World, tour: Ints, rng: np.random.Generator) -> Case:
    """Single cells that favour the rough places, with a stated noise, as under the paper's protocol."""
    free = ~world.blocked
    cells = np.flatnonzero(Sampler(rng).chosen(local_roughness(world.total_dbm, free)) * free)
    return Case(world.site, world.total_dbm, _read(world.total_dbm, cells, 0.5, rng), ModelSettings(noise_db=0.5))


def _log(world: World, tour: Ints, rng: np.random.Generator) -> Case:
    """A tour with 4 dB of noise, over a map with shadowing at several scales."""
    sampler = Sampler(rng)
    truth_dbm = world.total_dbm + sum(sampler.smooth(world.grid.shape, cells) * 1.5 for cells in (2, 4, 8, 16))
    return Case(world.site, truth_dbm, _read(truth_dbm, tour, 4.0, rng), ModelSettings())


def _untraced(world: World, tour: Ints, rng: np.random.Generator) -> Case:
    """Lanes over a map unlike any in training: log-distance loss, sectors and smooth shadowing."""
    network = Network.random(rng, side_m=2000, masts=4, sectors=3, power_dbm=20)
    truth_dbm = total_dbm(network.rss_dbm.astype(float))
    cells = network.grid.cells(network.lanes_m(lanes=14, count=2400))
    return Case(Site.of_grid(network.grid), truth_dbm, _read(truth_dbm, cells, 2.0, rng), ModelSettings())


_SURVEYS: dict[str, Callable[[World, Ints, np.random.Generator], Case]] = {
    "a flight": _flight,
    "waypoints": _waypoints,
    "a noisy log": _log,
    "an untraced network": _untraced,
}


def _read(truth_dbm: Floats, cells: Ints, noise_db: float, rng: np.random.Generator) -> Evidence:
    evidence = Evidence.empty(truth_dbm.size)
    evidence.add(cells, truth_dbm.flat[cells] + rng.normal(0, noise_db, len(cells)))
    return evidence


def _scores(case: Case) -> list[Score]:
    """Of the network alone, of the prior that the readings select, and of that prior after one adaptation."""
    site, _, evidence, settings = case
    generator = SiteGenerator(~site.blocked)
    prior, noise, _ = select_prior(site, evidence, settings, generator.factors)
    frozen = _score(case, generator.factors(evidence, noise))
    selected = _score(case, prior.factors(site, evidence))
    kept = generator.adapt([(evidence, noise)], settings.adapt_steps)
    return [frozen, selected, _score(case, prior.factors(site, evidence)) if kept else selected]


def _score(case: Case, factors: Factors) -> Score:
    mean_dbm, std_db = Channel(factors, case.evidence).posterior()
    free = ~case.site.blocked
    errors_db = (mean_dbm - case.truth_dbm)[free]
    return Score(float(np.sqrt(np.mean(errors_db**2))), float(np.mean(abs(errors_db) < Z90 * std_db[free])))


def _ratio(scores: Floats, reference: Floats) -> str:
    """The seeds of one world are not independent, so the standard error is over the worlds."""
    ratios = (scores[:, 0] / reference[:, 0]).reshape(-1, len(_SEEDS)).mean(1)
    error = f" ± {ratios.std(ddof=1) / np.sqrt(len(ratios)):.3f}" if len(ratios) > 1 else ""
    return f"{ratios.mean():.3f}{error}"
