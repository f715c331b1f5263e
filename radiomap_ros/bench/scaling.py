"""The cost of new factors and of the mean and uncertainty, against the map's size."""

import resource
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from radiomap_ros.belief.channel import Channel
from radiomap_ros.belief.evidence import Evidence
from radiomap_ros.belief.factors import Noise
from radiomap_ros.bench.table import Table
from radiomap_ros.estimation.generator.site_generator import SiteGenerator
from radiomap_ros.sim.world import BUNDLED, World


def run(out: Path, worlds: Sequence[World], data: Path | None) -> Iterator[Table]:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:  # each with its own peak
        rows = list(pool.map(_measure, (128, 256, 512, 1024)))
    header = ["map", "new factors (s)", "mean and uncertainty (s)", "µs a cell, both", "peak memory (GB)"]
    yield Table("The belief, with 5% of the cells measured", header, rows)


def _measure(side: int) -> list[object]:
    rng = np.random.default_rng(0)
    evidence = Evidence.empty(side**2)
    tile = World.load(BUNDLED).total_dbm
    truth = np.pad(tile, (0, side), "reflect")[:side, :side]
    cells = rng.permutation(side**2)[: side**2 // 20]
    evidence.add(cells, truth.flat[cells] + rng.normal(size=len(cells)))
    generator = SiteGenerator(np.ones((side, side), bool))
    begun = time.perf_counter()
    factors = generator.factors(evidence, Noise(1.0))
    generated = time.perf_counter()
    Channel(factors, evidence).posterior()
    solved = time.perf_counter()
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return [f"{side} × {side}", generated - begun, solved - generated, (solved - begun) / side**2 * 1e6, peak_gb]
