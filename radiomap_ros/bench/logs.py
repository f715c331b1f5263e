"""Time and memory of `radiomap map`, `export` and `query`, each as a whole new process, beside other tools."""

import multiprocessing
import re
import resource
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, redirect_stdout
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from radiomap_ros.arrays import Floats
from radiomap_ros.bench.table import Table
from radiomap_ros.site.datum import Datum
from radiomap_ros.site.polyline import length_m, points_at

if TYPE_CHECKING:
    import pandas as pd

    from radiomap_ros.sim.world import World

_NOISE_DB = 2.0
_LANES = 60
_DATUM = Datum(47.3, 8.2)


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float  # with the processes that it forked
    megabytes: float  # of the largest of those


def run(out: Path, worlds: Sequence["World"], data: Path | None) -> Iterator[Table]:
    with TemporaryDirectory(dir=out) as scratch:
        yield short_log(Path(scratch), worlds[0])
        yield scaling(Path(scratch), worlds[0])
        yield beside_others(Path(scratch), worlds[0])


def short_log(folder: Path, world: "World", count: int = 300, repeats: int = 5) -> Table:
    """Mostly the time to start. Each is the median, after a first run that fills the caches."""
    _phone_log(world, count, "rel_alt").to_csv(folder / "short.csv", index=False)
    mapped = [command_cost(folder, "map", "short.csv", "--out", f"short{k}") for k in range(repeats + 1)]
    exported = [command_cost(folder, "export", f"short{k}") for k in range(repeats + 1)]
    rows = [
        [f"map, {count} rows", *np.median(mapped[1:], 0).tolist()],
        ["export of it", *np.median(exported[1:], 0).tolist()],
    ]
    return Table("A short log", ["command", "seconds", "CPU seconds", "peak MB"], rows)


def scaling(folder: Path, world: "World", counts: Sequence[int] = (100_000, 1_000_000)) -> Table:
    rows = []
    for count in counts:
        log = _phone_log(world, count, "alt")
        log.to_csv(folder / "log.csv", index=False)
        rows.append([f"map, {count:,} rows", *command_cost(folder, "map", "log.csv", "--out", f"run{count}")])
    for count in (100, 100_000):
        log[["lat", "lon"]].sample(count, replace=True, random_state=0).to_csv(folder / "points.csv", index=False)
        rows.append([f"query, {count:,} points", *command_cost(folder, "query", f"run{counts[0]}", "points.csv")])
    return Table("Recorded logs", ["command", "seconds", "CPU seconds", "peak MB"], rows)


def beside_others(folder: Path, world: "World", count: int = 10_000) -> Table:
    """Each tool reads the same log, and gives a mean and a deviation in every cell."""
    from radiomap_ros.bench.kriging import FittedGp
    from radiomap_ros.survey.radio_map import RadioMap

    xy_m, levels = _flight(world, count)
    cells_m = world.site.grid.centres()
    free = ~world.site.blocked.ravel()
    np.savetxt(folder / "log.csv", np.c_[xy_m, levels], "%.2f", ",", header="x,y,rss_dbm", comments="")

    def row(name: str, cost: Cost, mean: Floats) -> list[object]:
        error = (mean - _truth(world).ravel())[free]
        return [name, *cost, cost.seconds / ours.seconds, float(np.sqrt(np.mean(error**2)))]

    ours = command_cost(folder, "map", "log.csv", "--out", "run")
    result = RadioMap.open(folder / "run")
    rows = [row("radiomap map", ours, result.answers(cells_m).mean_dbm[0])]
    pykrige = _cost(_pykrige, folder, cells_m)
    rows.append(row("PyKrige, exponential", pykrige, np.load(folder / "mean.npy")))
    # Only the faster rival matters, so the fit is stopped once it has taken as long as PyKrige.
    for name, given in ("fitting its kernel", None), ("handed a fitted kernel", FittedGp.fit(xy_m, levels).parameters):
        try:
            cost = _cost(_scikit_learn, folder, cells_m, given, limit_s=pykrige.seconds if given is None else None)
            rows.append(row(f"scikit-learn, {name}", cost, np.load(folder / "mean.npy")))
        except multiprocessing.TimeoutError:
            rows.append([f"scikit-learn, {name}", f"stopped at {pykrige.seconds:.0f}", "", "", "", ""])
    header = ["tool", "seconds", "CPU seconds", "peak MB", "times radiomap's", "RMSE (dB)"]
    return Table(f"A map of {count:,} readings", header, rows)


def command_cost(folder: Path, *words: str) -> Cost:
    return _cost(_command, folder, *words)


def _phone_log(world: "World", count: int, height: str) -> "pd.DataFrame":
    """With times, degrees and a column of heights of that name."""
    import pandas as pd

    xy_m, levels = _flight(world, count)
    lat, lon = _DATUM.to_degrees(xy_m).round(7).T
    stamps = np.datetime64("2026-05-14T10:00:00.000") + 100 * np.arange(count)
    return pd.DataFrame({"time": stamps, "lat": lat, "lon": lon, height: 40.0, "rssi": levels.round(1)})


def _truth(world: "World") -> Floats:
    return np.maximum(world.rss_dbm.max(0), -120.0)


def _flight(world: "World", count: int) -> tuple[Floats, Floats]:
    """Positions and levels along a lawn-mower pattern, with a metre of drift."""
    grid = world.site.grid
    rng = np.random.default_rng(0)
    west, south, east, north = grid.bounds_m
    turns = np.c_[np.resize([west, east, east, west], 2 * _LANES), np.linspace(south, north, _LANES).repeat(2)]
    xy_m = points_at(turns, np.linspace(0, length_m(turns), count)) + rng.normal(0, 1, (count, 2))
    return xy_m, _truth(world).flat[grid.cells(xy_m)] + rng.normal(0, _NOISE_DB, count)


def _cost(job: Callable[..., None], *arguments: Any, limit_s: float | None = None) -> Cost:
    """In a new interpreter, so that its imports count."""
    start = time.perf_counter()
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        used = pool.apply_async(_measured, (job, *arguments)).get(limit_s)
        return Cost(time.perf_counter() - start, *used)


def _measured(job: Callable[..., None], folder: Path, *arguments: Any) -> tuple[float, float]:
    with chdir(folder), Path("output.txt").open("w") as output, redirect_stdout(output):
        job(*arguments)
    forked = resource.getrusage(resource.RUSAGE_CHILDREN)
    own_kb = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    return time.process_time() + forked.ru_utime + forked.ru_stime, max(own_kb, forked.ru_maxrss) / 1024


def _command(*words: str) -> None:
    """By the command's own function, since a colcon install hides its entry point."""
    if resolve_name("radiomap_ros.cli.main:main")(words):
        raise RuntimeError(f"radiomap {' '.join(words)} failed")


def _pykrige(cells_m: Floats) -> None:
    from pykrige import OrdinaryKriging

    x, y, levels = np.loadtxt("log.csv", delimiter=",", skiprows=1).T
    np.save("mean.npy", np.array(OrdinaryKriging(x, y, levels, "exponential").execute("points", *cells_m.T)[0]))


def _scikit_learn(cells_m: Floats, given: Floats | None) -> None:
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import Matern, WhiteKernel

    log = np.loadtxt("log.csv", delimiter=",", skiprows=1)
    if given is None:
        model = GaussianProcessRegressor(50.0 * Matern(80.0, nu=1.5) + WhiteKernel(4.0))
    else:
        kernel = given[0] * Matern(given[1], nu=1.5) + given[2] * Matern(given[3], nu=0.5) + WhiteKernel(given[4])
        model = GaussianProcessRegressor(kernel, optimizer=None)
    model.fit(log[:, :2], log[:, 2] - log[:, 2].mean())
    parts = [model.predict(part, return_std=True)[0] for part in np.array_split(cells_m, 8)]
    np.save("mean.npy", np.concatenate(parts) + log[:, 2].mean())
