"""Feed every reader damaged files, under caps on memory and CPU time. It prints a table, and fails on any fault.

A fault is anything but a result or a `RadiomapError` with a short message. A reader and a number fix a case.
"""

import argparse
import multiprocessing
import os
import random
import resource
import signal
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

from fuzz_targets import targets
from mutations import bomb, mutated

from radiomap_ros import RadiomapError
from radiomap_ros.bench.table import Table

MOST_BYTES = 2 * 2**30  # of address space, the libraries' own included
MOST_CPU_S = 5.0
LONGEST_MESSAGE = 1000
BOMBS = (50, 51)  # the cases that are compression bombs, where the sample is a zip archive


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("readers", nargs="*", help="by default all")
    parser.add_argument("--cases", type=int, default=200, help="for each reader")
    parser.add_argument("--first", type=int, default=0, help="the number of the first case")
    parser.add_argument("--keep", type=Path, help="a folder for the files that show faults")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        known = targets(folder)
        (folder / "cases").mkdir()
        for name in arguments.readers or known:
            numbers = range(arguments.first, arguments.first + arguments.cases)
            rows.append(tally(name, known[name], numbers, folder / "cases", arguments.keep))
    print(Table("Damaged input", ["reader", "read", "refused", "faults", "most CPU seconds"], rows).markdown())
    return any(faults for *_, faults, _ in rows)


def tally(name, target, numbers, folder, keep):
    target.read(target.sample)  # it is valid, and its libraries are now loaded
    counts = Counter()
    slowest_s = 0.0
    for number, outcome, cpu_s in outcomes(name, target, numbers, folder / target.sample.name):
        slowest_s = max(slowest_s, cpu_s)
        if outcome in ("read", "refused"):
            counts[outcome] += 1
            continue
        counts["fault"] += 1
        print(f"{name} {number}: {outcome}", flush=True)
        if keep:
            (keep / f"{name}-{number}{target.sample.suffix}").write_bytes(case(name, target, number))
    return [name, counts["read"], counts["refused"], counts["fault"], slowest_s]


def case(name, target, number):
    data = target.sample.read_bytes()
    change = bomb if number in BOMBS and data.startswith(b"PK") else mutated
    return change(data, random.Random(f"{name} {number}"))


def outcomes(name, target, numbers, path):
    """One child reads case after case. If it dies, another goes on from the next."""
    context = multiprocessing.get_context("fork")
    child = None
    for number in numbers:
        if child is None:
            pipe, childs_pipe = context.Pipe()
            child = context.Process(target=serve, args=(target.read, childs_pipe), daemon=True)
            child.start()
            childs_pipe.close()
        path.write_bytes(case(name, target, number))
        pipe.send(path)
        try:
            yield number, *pipe.recv()
        except EOFError:
            child.join()
            late = child.exitcode == -signal.SIGPROF
            yield (
                number,
                "over the cap on time" if late else f"a crash, with status {child.exitcode}",
                MOST_CPU_S * late,
            )
            child = None
    if child:
        child.terminate()
        child.join()


def serve(read, pipe):
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())  # libraries complain of each damaged byte
    while path := pipe.recv():
        began_s = time.process_time()
        signal.setitimer(signal.ITIMER_PROF, MOST_CPU_S)  # unhandled, its signal ends compiled code too
        pipe.send((outcome_of(read, path), time.process_time() - began_s))


def outcome_of(read, path):
    try:
        read(path)
    except RadiomapError as error:
        if isinstance(error.__context__, MemoryError):
            return "over the cap on memory"
        return (
            "refused" if 0 < len(str(error)) <= LONGEST_MESSAGE else f"a message of {len(str(error))}: {error!s:.150}"
        )
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        last = [frame for frame in frames if "radiomap_ros" in frame.filename or "fuzz" in Path(frame.filename).name][
            -1
        ]
        return f"{error!r:.150} at {Path(last.filename).name}:{last.lineno}"
    return "read"


if __name__ == "__main__":
    sys.exit(main())
