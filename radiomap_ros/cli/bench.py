"""`radiomap bench`."""

from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from importlib import import_module
from pathlib import Path

from radiomap_ros.sim.corpus import worlds
from radiomap_ros.sim.world import World

# Each is a module of `radiomap_ros.bench`; those marked True fly or map the test worlds.
BENCHMARKS = {
    "planning": ("planning speed beside the paper's method", False),
    "paper": ("the paper's protocol: Tables 1 to 4", True),
    "certificates": ("the paper's planner variants and bounds: Table 5 and Figure 7", True),
    "flight": ("the flight protocol beside a lawn-mower", True),
    "legs": ("the certified legs beside the tour alone, over five seeds", True),
    "volume": ("a tour of a volume beside stacked lawn-mowers and staggered lanes", False),
    "replan": ("the time of every replan in a flight", True),
    "fences": ("flights over 1,000 random fenced sites", False),
    "hills": ("routes and flights over 300 random hilly sites with buildings", False),
    "follower": ("the follower over 1,000 sites, with inertia, wind and GPS error", False),
    "sgp": ("a flight beside sgptools, whose Python RADIOMAP_SGPTOOLS names", True),
    "measured": ("`map` on measured campaigns, which --data names", False),
    "campaigns": ("`map` on measured campaigns in three dimensions, which --data names", False),
    "correction": ("the corrected layer, and the HGAT paper's comparison", True),
    "adaptation": ("what adapting the generator to a site gains", True),
    "logs": ("time and memory of `map` and `query`, beside other tools", True),
    "field": ("`map` on made-up logs of serving cells and scans: accuracy, time and memory", False),
    "jobs": ("the speed of `plan`, the report, `view`, `compare` and `route`", False),
    "verdicts": ("the report's verdict and `compare`, against the truth", True),
    "links": ("the promise of `route` on traced volumes, against the truth", False),
    "fleet": ("fleets of one to eight drones that share 12 km", True),
    "fleet_replan": ("a drone's replanning, alone and among eight", True),
    "separation": ("300 fleets with inertia, wind and links that drop", False),
    "partition": ("three stacks in network namespaces, with loss, a partition and a death", True),
    "scaling": ("the belief's cost against the map's size", False),
    "onboard": ("the nodes over DDS: start-up, latency, intake and memory", True),
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.formatter_class = RawDescriptionHelpFormatter
    parser.epilog = "\n".join(f"  {name:14}{summary}" for name, (summary, _) in BENCHMARKS.items())
    parser.add_argument("names", nargs="+", choices=BENCHMARKS, metavar="NAME", help="from the list below")
    parser.add_argument("--out", type=Path, default=Path("runs/bench"), help="where NAME.md and the plots go")
    parser.add_argument(
        "--worlds", type=Path, nargs="+", metavar="WORLD.npz", help="by default six are traced into runs/worlds"
    )
    parser.add_argument("--data", type=Path, help="a folder of measured campaigns")


def run(arguments: Namespace) -> None:
    arguments.out.mkdir(parents=True, exist_ok=True)
    chosen = [World.load(path) for path in arguments.worlds or ()]
    for name in arguments.names:
        if BENCHMARKS[name][1] and not chosen:
            chosen = list(worlds("test", Path("runs/worlds")))
        with (arguments.out / f"{name}.md").open("w", encoding="utf-8", buffering=1) as report:
            for table in import_module(f"radiomap_ros.bench.{name}").run(arguments.out, chosen, arguments.data):
                print(table.markdown(), flush=True)
                print(table.markdown(), file=report)
