"""The nodes over DDS: start-up, latency, sustained intake and memory."""

import json
import os
import re
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from radiomap_ros.arrays import Floats
from radiomap_ros.bench.scale import scale
from radiomap_ros.bench.table import Table
from radiomap_ros.errors import RadiomapError
from radiomap_ros.nodes.processes import Processes
from radiomap_ros.settings.graph import ONBOARD, SIMULATED, SIMULATION
from radiomap_ros.sim.world import World
from radiomap_ros.store.flight_log import last_entry
from radiomap_ros.store.journal import Journal
from radiomap_ros.store.run_folder import JOURNAL

_LATENCY_S = 180
_INTAKE_S = 600
_SURVEY_S = 4 * 3600
_READINGS_PER_S = 1000
_SPEEDUP = 20
_DRAIN_S = 5.0


def run(out: Path, worlds: Sequence[World], data: Path | None) -> Iterator[Table]:
    for measure, seconds in ((latency, _LATENCY_S), (intake, _INTAKE_S), (memory, _SURVEY_S)):
        with tempfile.TemporaryDirectory(dir=out) as folder:
            worlds[0].save(Path(folder) / "world.npz")
            yield measure(Path(folder).absolute(), worlds[0], scale() * seconds)


def latency(folder: Path, world: World, seconds: float) -> Table:
    """In real time, with the default settings: from a reading's sending to a route and a map that both include it."""
    with _nodes(folder, {"use_sim_time": False}) as nodes:
        nodes.start("probe", package=__package__)
        _await(nodes, "probe")
        began_s = time.time()
        _start(nodes, *SIMULATED)
        ready_s = time.time() - began_s
        _wait(nodes, seconds)
    rows = {key: np.array(values) for key, values in json.loads((folder / "probe.json").read_text()).items()}
    with closing(Journal(folder / JOURNAL)) as journal:
        sequences = journal.readings(mapped_only=True).sequence
    sent_s = dict(zip(rows["reading"][:, 1], rows["reading"][:, 0], strict=True))
    read_s = np.array([sent_s.get(sequence, np.nan) for sequence in sequences])
    answered_s = [_answered_s(rows[key], rows["evidence"], len(read_s)) for key in ("certificate", "mean_dbm")]
    first_s = max(rows[key][0, 0] for key in ("certificate", "mean_dbm"))
    counted = (read_s > first_s) & (read_s < np.nanmax(read_s) - _DRAIN_S)
    delays = {"route": answered_s[0], "map": answered_s[1], "both": np.maximum(*answered_s)}
    table: list[Sequence[object]] = [
        (f"reading to {name}", *np.percentile(1000 * (at_s - read_s)[counted], [50, 95, 100], method="higher").tolist())
        for name, at_s in delays.items()
    ]
    title = (
        f"Latency of {counted.sum()} readings, one channel, {world.grid.shape[0]}×{world.grid.shape[1]}; "
        f"nodes ready in {ready_s:.1f} s, first route and map in {first_s - began_s:.1f} s"
    )
    return Table(title, ("", "median (ms)", "95th percentile (ms)", "worst (ms)"), table)


def intake(folder: Path, world: World, seconds: float) -> Table:
    """Lost readings are those that the simulator sent after the first one stored, and that the journal lacks."""
    radio = {"simulator.separate": True, "simulator.scan_hz": _READINGS_PER_S / len(world.rss_dbm)}
    with _nodes(folder, {"use_sim_time": False, **radio}) as nodes:
        _start(nodes, *ONBOARD)
        _start(nodes, "simulator")
        before_s = _cpu_s(nodes)
        _wait(nodes, seconds)
        cores = (_cpu_s(nodes) - before_s) / seconds
        nodes.stop("simulator")
        _wait(nodes, _DRAIN_S)
        sent = int(re.findall(r"sent (\d+) readings", nodes.log("simulator"))[-1])
    with closing(Journal(folder / JOURNAL)) as journal:
        stored = journal.readings()
    lost = sent - int(stored.sequence.min()) - len(stored)
    title = f"Sustained intake of {len(set(stored.transmitter))} transmitters for {seconds:.0f} s"
    row = (len(stored), len(stored) / float(np.ptp(stored.time_s)), lost, *cores.tolist())
    return Table(title, ("journalled", "a second", "lost", *(f"{name} (cores)" for name in ONBOARD)), [row])


def memory(folder: Path, world: World, seconds: float) -> Table:
    """Resident memory of the onboard nodes, added up, in each quarter of a slow survey of every transmitter."""
    changes = {"vehicle.speed_mps": 2, "planner.distance_m": 2 * _SURVEY_S, "vehicle.range_m": 0}
    radio = {"simulator.separate": True, "simulator.scan_hz": 1, "simulator.speedup": _SPEEDUP}
    changes["simulator.endurance_s"] = 4 * _SURVEY_S
    changes["vehicle.route_stale_s"] = 10 * _SPEEDUP  # planning does not speed up with the clock
    rows = []
    with _nodes(folder, changes | radio) as nodes:
        _start(nodes, *SIMULATED)
        for quarter in range(1, 5):
            samples = []
            for _ in range(10):
                _wait(nodes, seconds / _SPEEDUP / 40)
                samples.append([_resident_mb(nodes.running[name].pid) for name in ONBOARD])
            with closing(Journal(folder / JOURNAL)) as journal:
                progress = last_entry(journal).flown_m / 1000, journal.counts()["mapped"]
            peak = max(samples, key=sum)
            rows.append((quarter * seconds / 4 / 3600, *progress, *peak, sum(peak)))
    return Table("Peak proportional resident memory (MB)", ("simulated hours", "km", "readings", *ONBOARD, "all"), rows)


def _answered_s(outputs: Floats, evidence: Floats, count: int) -> Floats:
    """For each mapped reading in turn, when the first output that included it was sent."""
    known = np.searchsorted(evidence[:, 1], outputs[:, 1], "right")
    included = np.maximum.accumulate(np.r_[0, evidence[:, 2]][known])
    return np.r_[outputs[:, 0], np.inf][np.searchsorted(included, np.arange(count), "right")]


def _nodes(folder: Path, changes: dict[str, Any]) -> Processes:
    return Processes(SIMULATION | {"site.world": str(folder / "world.npz"), "run.folder": str(folder)} | changes)


def _start(nodes: Processes, *names: str) -> None:
    nodes.start(*names)
    _await(nodes, *names)


def _await(nodes: Processes, *names: str) -> None:
    deadline_s = time.monotonic() + 300
    while not all(map(nodes.ready, names)):
        if time.monotonic() > deadline_s:
            raise RadiomapError("the nodes did not start")
        _wait(nodes, 0.05)


def _wait(nodes: Processes, seconds: float) -> None:
    time.sleep(seconds)
    nodes.check()


def _cpu_s(nodes: Processes) -> Floats:
    """Of each onboard node: the 14th and 15th fields of its `stat`."""
    stats = [Path(f"/proc/{nodes.running[name].pid}/stat").read_text().rpartition(")")[2].split() for name in ONBOARD]
    return np.array([int(stat[11]) + int(stat[12]) for stat in stats]) / os.sysconf("SC_CLK_TCK")


def _resident_mb(pid: int) -> float:
    """Proportional: a library page that several processes share counts once among them."""
    return int(re.findall(r"^Pss:\s*(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M)[0]) * 1024 / 1e6
