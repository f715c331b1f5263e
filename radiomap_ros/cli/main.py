"""Choose a subcommand, load only its module, and turn each error or warning into one line."""

import argparse
import gc
import io
import logging
import os
import sys
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from importlib import import_module

from radiomap_ros.background import forking_allowed
from radiomap_ros.errors import RadiomapError
from radiomap_ros.progress import LOGGER

# Each has a module here with `add_arguments(parser)` and `run(arguments)`.
COMMANDS = {
    "demo": "fly a simulated survey with the ROS 2 nodes",
    "trace": "ray-trace a scene into a world",
    "simulate": "fly a mission in one process, without ROS",
    "plan": "plan the sorties of a survey, for a drone with no companion computer",
    "map": "make a map from recorded logs",
    "query": "the level and its uncertainty at any points",
    "export": "write a report, GeoTIFFs, GeoJSON, a KMZ and the next flight",
    "view": "show a run in a browser, live while it is being flown",
    "compare": "find what has changed between two runs",
    "route": "find a path that keeps the link, or check a mission's",
    "train": "train the factor generator or the correction network",
    "bench": "reproduce the published figures",
}
_BATCH = ("map", "export", "simulate", "plan")  # these have one thread, and end by themselves
_COUNTING_LEAKS = ("torch", "drjit")  # their bindings complain at exit of whatever was not collected
_YOUNG_OBJECTS = 200_000  # between two collections of garbage
_QUIET_S = 5.0  # before a command first says how far it has come
_BETWEEN_S = 2.0


class _Progress(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._due_s = time.monotonic() + _QUIET_S

    def emit(self, record: logging.LogRecord) -> None:
        if time.monotonic() > self._due_s:
            self._due_s = time.monotonic() + _BETWEEN_S
            print(f"{record.getMessage()} ...", file=sys.stderr, flush=True)


@contextmanager
def _showing_progress() -> Iterator[None]:
    handler = _Progress()
    LOGGER.setLevel(logging.INFO)
    LOGGER.addHandler(handler)
    try:
        yield
    finally:
        LOGGER.removeHandler(handler)
        LOGGER.setLevel(logging.NOTSET)


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """Imports make many objects and no garbage."""
    usual = gc.get_threshold()
    gc.set_threshold(_YOUNG_OBJECTS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@contextmanager
def _in_a_hurry() -> Iterator[None]:
    with _seldom_collecting(), forking_allowed():
        yield


def main(argv: Sequence[str] | None = None) -> int:
    """Without `argv`, the process is taken to end with the command."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # whatever the locale, as over ssh or from cron
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        with _seldom_collecting():
            arguments = _parsed(words)
        with _in_a_hurry() if words[0] in _BATCH else nullcontext():
            return _run(arguments)
    finally:
        if argv is None and sys.modules.keys().isdisjoint(_COUNTING_LEAKS):
            gc.freeze()  # or Python would search all its modules for garbage before it exits


def _parsed(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="radiomap", description="Map radio coverage with a drone.")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:
            module = import_module(f"radiomap_ros.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run_command=module.run)
    return parser.parse_args(words)


def _run(arguments: argparse.Namespace) -> int:
    try:
        with warnings.catch_warnings(), _showing_progress():
            warnings.showwarning = lambda message, *_, **__: print(f"radiomap: {message}", file=sys.stderr)
            arguments.run_command(arguments)
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (RadiomapError, OSError) as error:
        print(f"radiomap: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0
