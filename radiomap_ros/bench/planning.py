"""Planning speed beside the paper's response solves, on small and large maps and at long horizons."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from radiomap_ros.bench.fields import patchy_belief
from radiomap_ros.bench.table import Table
from radiomap_ros.planning.plan import Plan, Status
from radiomap_ros.planning.search.certify import Limits
from radiomap_ros.planning.search.iterative import PcgSource
from radiomap_ros.planning.waypoints.hops import plan_route, unmeasured
from radiomap_ros.sim.world import World

_COVERAGES = (0.03, 0.08, 0.15) * 2
_PLANS = 6
_PLANS_ON_ONE_SET = 12.5  # of factors: 50 readings, four a plan


def run(out: Path, worlds: Sequence[World], data: Path | None) -> Iterator[Table]:
    rng = np.random.default_rng(2027)
    plan_route(patchy_belief(rng, 64, 0.1), 2080, 7)  # loads the compiled kernels
    paper_s = _paper_seconds(rng)
    rows = []
    for side, horizon in [(128, 4), (512, 4), (1024, 4), (128, 6)]:
        plans = _successive(rng, side, horizon, Limits())
        seconds = np.array([plan.seconds for plan in plans]).reshape(-1, _PLANS)
        later = seconds[:, 1:]
        certified = f"{sum(plan.status == Status.CERTIFIED for plan in plans)} of {len(plans)}"
        first_s = seconds[:, 0].mean()
        overall_s = later.mean() + (first_s - later.mean()) / _PLANS_ON_ONE_SET
        times_ms = [1e3 * float(s) for s in (later.mean(), np.percentile(later, 95), first_s, overall_s)]
        rows.append([f"{side} × {side}", horizon, *times_ms, paper_s / later.mean(), certified])
    times = ["mean (ms)", "95th percentile", "first on new factors", "mean with those"]
    header = ["map", "K", *times, "times the paper's", "certified"]
    yield Table(f"Certified plans; the paper's K = 4 solves take {paper_s:.2f} s", header, rows)
    rows = []
    for horizon in (8, 10):
        plans = _successive(rng, 128, horizon, Limits(seconds=1.0), 5 if horizon == 8 else 2)
        gaps = [100 * plan.gap / plan.value for plan in plans]
        certified = f"{sum(plan.status == Status.CERTIFIED for plan in plans)} of {len(plans)}"
        rows.append([horizon, float(np.median(gaps)), max(gaps), certified])
    yield Table("Gap reached in one second", ["K", "median gap (% of value)", "worst", "certified"], rows)


def _successive(rng: np.random.Generator, side: int, horizon: int, limits: Limits, count: int = _PLANS) -> list[Plan]:
    plans = []
    for coverage in _COVERAGES:
        belief = patchy_belief(rng, side, coverage)
        at = side * (side + 1) // 2
        for _ in range(count):
            plans.append(plan := plan_route(belief, at, horizon, limits=limits))
            belief.assimilate(plan.cells, -70)
            at = int(plan.cells[-1])
    return plans


def _paper_seconds(rng: np.random.Generator) -> float:
    """37 PCG iterations for each candidate of a four-step plan, and their Gram matrix. No search."""
    belief = patchy_belief(rng, 128, 0.08)
    window = np.arange(128**2).reshape(128, 128)[52:77, 52:77].ravel()
    belief.channels["0"].floor()
    begun = time.perf_counter()
    PcgSource(belief).refined(window[unmeasured(belief, window)])
    return time.perf_counter() - begun
