"""The verdict's interval and the patches of `compare`, against traced truth."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from radiomap_ros.analysis.change import compared
from radiomap_ros.api.surveys import map_readings
from radiomap_ros.arrays import Floats
from radiomap_ros.bench.table import Table
from radiomap_ros.planning.tour import plan_tour
from radiomap_ros.sim.world import World
from radiomap_ros.site.polyline import length_m, points_at
from radiomap_ros.survey.radio_map import RadioMap

_DISTANCE_M = 12_000.0
_NOISE_DB = 2.0
_TRUE_SHARES = (0.5, 0.8, 0.9, 0.95, 0.99)
_CHANGE_DB = -10.0
_HECTARE_SIDE_M = 100.0
_HECTARES = 3


def run(out: Path, worlds: Sequence[World], data: Path | None) -> Iterator[Table]:
    shares = []
    changes = []
    for seed, world in enumerate(worlds):
        rng = np.random.default_rng(seed)
        first, second = (_track_m(world, _DISTANCE_M * scale) for scale in (1.0, 0.97))
        squares = _hectares(world, rng)
        old = _mapped(world, first, world.total_dbm, rng)
        same = _mapped(world, second, world.total_dbm, rng)
        changed = _mapped(world, second, world.total_dbm + _CHANGE_DB * squares.any(0), rng)
        shares += [[_judged(world, made, share) for share in _TRUE_SHARES] for made in (old, same)]
        flagged = _on_world(world, changed, compared(old, changed).changed)
        changes.append([compared(old, same).changed_share, *(flagged[square].mean() for square in squares)])
    rows = [
        [
            f"{share:.0%}",
            f"{100 * errors.mean():+.1f}",
            f"{100 * abs(errors).max():.1f}",
            f"{held.sum():.0f} of {len(held)}",
        ]
        for share, (errors, held) in zip(_TRUE_SHARES, np.transpose(shares, (1, 2, 0)), strict=True)
    ]
    header = ["true share", "mean error (points)", "worst", "in the 90% interval"]
    yield Table(f"The covered share, from two planned surveys of each of {len(worlds)} worlds", header, rows)
    false = np.array(changes)[:, 0]
    found = np.array(changes)[:, 1:]
    row = [f"{false.mean():.2%}", f"{false.max():.2%}", f"{np.sum(found > 0.1)} of {found.size}", f"{found.mean():.0%}"]
    header = ["unchanged site flagged", "on the worst world", "changed hectares found", "of their area"]
    yield Table(f"Two visits on different tracks, and {_CHANGE_DB:g} dB over a hectare", header, [row])


def _track_m(world: World, distance_m: float) -> Floats:
    """A tour that knows nothing of the levels, as `plan` gives. Each length gives another."""
    tour_m = plan_tour(world.site, np.ones(world.grid.shape), np.zeros(world.grid.shape, bool), distance_m)
    return points_at(tour_m, np.arange(0, length_m(tour_m), 5.0))


def _mapped(world: World, xy_m: Floats, truth_dbm: Floats, rng: np.random.Generator) -> RadioMap:
    level_dbm = rng.normal(truth_dbm.flat[world.grid.cells(xy_m)], _NOISE_DB)
    table = {"x": xy_m[:, 0], "y": xy_m[:, 1], "rss_dbm": level_dbm}
    made = map_readings(table, extent=world.grid.bounds_m)
    indoors = world.blocked.flat[world.grid.cells(made.site.grid.centres())].reshape(made.site.shape)
    return replace(made, drawn=~indoors)  # as a customer's polygon would leave out the buildings


def _hectares(world: World, rng: np.random.Generator) -> np.ndarray:
    """`[square, row, column]`: one in each third of the map, from west to east."""
    room_m = np.array(world.grid.bounds_m[2:]) / (_HECTARES, 1)
    corners_m = rng.uniform(0, room_m - _HECTARE_SIDE_M, (_HECTARES, 2)) + np.outer(range(_HECTARES), (room_m[0], 0))
    offsets_m = world.grid.centres().reshape(*world.grid.shape, 2) - corners_m[:, None, None]
    return ((offsets_m >= 0) & (offsets_m < _HECTARE_SIDE_M)).all(-1) & ~world.blocked


def _on_world(world: World, made: RadioMap, values: np.ndarray) -> np.ndarray:
    return values.flat[made.site.grid.cells(world.grid.centres())].reshape(world.grid.shape)


def _judged(world: World, made: RadioMap, share: float) -> tuple[float, bool]:
    """The error of the covered share, and whether its interval holds the truth."""
    truth_dbm = world.total_dbm.flat[world.grid.cells(made.site.grid.centres(np.flatnonzero(made.area)))]
    (level,) = made.verdict(float(np.quantile(truth_dbm, 1 - share))).levels
    return level.covered - share, level.interval[0] <= share <= level.interval[1]
