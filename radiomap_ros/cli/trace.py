"""`radiomap trace`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from radiomap_ros.cli.options import add_settings, read_changes
from radiomap_ros.errors import RadiomapError
from radiomap_ros.settings.usage import settings_for
from radiomap_ros.sim.trace import BUILT_IN, trace_world


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("scene", help=f"a Mitsuba XML file, or one of {', '.join(BUILT_IN)}")
    parser.add_argument("--out", type=Path, required=True, metavar="WORLD.npz")
    parser.add_argument("--transmitters", type=int, help="number of masts")
    parser.add_argument("--altitude", type=float, metavar="M", help="height of the map")
    parser.add_argument("--frequency", type=float, metavar="GHZ")
    parser.add_argument("--seed", type=int)
    add_settings(parser)


def run(arguments: Namespace) -> None:
    flags = {
        "trace.transmitters": arguments.transmitters,
        "trace.altitude_m": arguments.altitude,
        "trace.frequency_ghz": arguments.frequency,
        "trace.seed": arguments.seed,
    }
    settings = settings_for("trace", read_changes(arguments, flags)).trace
    if arguments.out.exists():
        raise RadiomapError(f"{arguments.out} exists: remove it, or choose another --out")
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    world = trace_world(arguments.scene, settings)
    world.save(arguments.out)
    print(f"{arguments.out}: {len(world.rss_dbm)} transmitters, {world.blocked.mean():.1%} of the cells blocked")
