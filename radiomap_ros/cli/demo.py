"""`radiomap demo`."""

import time
from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path

import numpy as np

from radiomap_ros.cli.options import add_settings, read_settings
from radiomap_ros.errors import RadiomapError
from radiomap_ros.io.journal import Journal
from radiomap_ros.io.run import new_run_folder
from radiomap_ros.settings.graph import SIMULATED, SIMULATION
from radiomap_ros.settings.settings import Settings
from radiomap_ros.sim.radio import Radio
from radiomap_ros.survey.corrected import correction_to_store
from radiomap_ros.survey.logbook import last_entry, write_flight
from radiomap_ros.survey.mapper import Mapper, belief_of
from radiomap_ros.survey.processes import Processes
from radiomap_ros.survey.sites import TRACED_WORLD, load_world
from radiomap_ros.vehicle.orders import Mode

_DEMO = {"planner.distance_m": 4000.0, "vehicle.speed_mps": 12.0, "simulator.speedup": 8.0, "run.busy_share": 0.25}
_REPORT_S = 3.0
_PATIENCE_S = 180.0  # without progress


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="RUN", help="a new folder under runs/ by default")
    add_settings(parser)


def run(arguments: Namespace) -> None:
    folder = arguments.out or Path(time.strftime("runs/demo-%Y%m%d-%H%M%S"))
    given = {item.partition("=")[0] for item in arguments.set}
    defaults = {key: value for key, value in (SIMULATION | _DEMO).items() if "." in key and key not in given}
    settings = read_settings(arguments, defaults | {"run.folder": str(folder.absolute())})
    parameters = {key: value for key, value in settings.dotted().items() if value != Settings().dotted()[key]}
    with Processes(parameters | {"use_sim_time": True}) as nodes:
        journal = new_run_folder(folder)
        print(f"Starting {', '.join(SIMULATED)} on ROS domain {nodes.domain}", flush=True)
        nodes.start(*SIMULATED)
        _watch(nodes, journal)
    _score(folder, journal, settings)


def _watch(nodes: Processes, path: Path) -> None:
    """Follow the flight in the journal, until the belief node has written its map."""
    began_s = moved_s = shown_s = time.monotonic()
    flown_m = 0.0
    while not (path.parent / "map.png").exists():
        time.sleep(0.25)
        nodes.check()
        if (now_s := time.monotonic()) < shown_s + _REPORT_S or not nodes.ready("belief"):
            continue
        with closing(Journal(path)) as journal:
            entry, count, shown_s = last_entry(journal), journal.counts()["mapped"], now_s
        state = f"{entry.mode}: {entry.reason}" if entry.reason else entry.mode
        print(f"{now_s - began_s:4.0f} s {entry.flown_m:7.0f} m {count:6} readings  {state}", flush=True)
        if entry.flown_m > flown_m:
            flown_m, moved_s = entry.flown_m, now_s
        elif now_s > moved_s + _PATIENCE_S:
            log = nodes.log("belief" if entry.mode == Mode.FINISHED else "planner")
            raise RadiomapError(f"the survey is stuck ({state}):\n{log[-2000:]}")


def _score(folder: Path, path: Path, settings: Settings) -> None:
    """Only here, after the flight, does anything but the simulator see the truth."""
    world = load_world(str(folder / TRACED_WORLD) if settings.simulator.scene else settings.site.world)
    radio = Radio(world, 0, np.random.default_rng(0), settings.simulator.separate)
    with closing(Journal(path)) as journal:
        mapper = Mapper(journal, settings.model)
        if not mapper.channels or mapper.site.grid != world.grid:
            print(f"There is nothing to score; see {folder / 'map.png'}")
            return
        truth_dbm = radio.truth_dbm[[radio.names.index(name) for name in mapper.channels]]
        before, after = (
            float(np.sqrt(np.mean((belief.mean_dbm() - truth_dbm)[:, ~world.blocked] ** 2)))
            for belief in (belief_of(mapper.site, {}), mapper.belief)
        )
        summary = {"protocol": settings.planner.protocol, "prior_rmse_db": before, "rmse_db": after}
        write_flight(folder, mapper, summary, truth_dbm, correction_to_store(mapper, settings))
    print(f"Error (RMSE) before: {before:.2f} dB, after: {after:.2f} dB\nSee {folder / 'map.png'}")
