"""Work on a second core gives what the same work gives in place, and leaves no process behind."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from radiomap_ros import background

FENCE = Path(__file__).parents[1] / "examples" / "port.geojson"
PRELUDE = """
import os, signal
from radiomap_ros import background
os.sched_getaffinity = lambda _: {0, 1}
parent = os.getpid()
"""


def run(script, *words, folder=None):
    """In a new process, since one with torch or other threads does not fork."""
    command = [sys.executable, "-c", PRELUDE + script, *words]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_only_a_command_forks():
    with background.started(os.getpid) as wait:
        assert wait() == os.getpid()
    script = """
with background.forking_allowed(), background.prepared(lambda: lambda n: (os.getpid() != parent, n + 1)) as finish:
    print(*finish(1))
"""
    assert run(script) == "True 2\n"


@pytest.mark.parametrize("fault", ["1 / 0", "os.kill(os.getpid(), signal.SIGKILL)"])
def test_a_job_that_fails_there_is_done_here(fault):
    script = f"""
with background.forking_allowed(), background.started(lambda: os.getpid() == parent or {fault}) as wait:
    print(wait())
"""
    assert run(script) == "True\n"


def test_an_error_in_the_block_ends_the_job():
    script = """
try:
    with background.forking_allowed(), background.started(signal.pause):
        raise KeyboardInterrupt
except KeyboardInterrupt:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        print("none left")
"""
    assert run(script) == "none left\n"


def contents(path):
    if path.suffix != ".kmz":
        return path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_a_map_its_export_and_a_plan_are_the_same_on_one_core_and_on_two(tmp_path):
    script = """
import sys
from radiomap_ros.cli.main import main
os.sched_getaffinity = lambda _: range(int(sys.argv[1]))
forks = []
os.register_at_fork(after_in_parent=lambda: forks.append(1))
assert main(["map", "../log.csv", "--origin", "47.3,8.2", "--out", "run"]) == 0
assert main(["export", "run", "--distance", "500"]) == 0
assert main(["plan", sys.argv[2], "--altitude", "40", "--distance", "600", "--sorties", "1", "--out", "plan"]) == 0
print(len(forks))
"""
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, 200, (2, 200))
    rss_dbm = -40 - 25 * np.log10(np.hypot(x - 60, y - 150) + 10) + rng.normal(0, 2, 200)
    table = np.c_[x, y, np.full(200, 40), rss_dbm]
    np.savetxt(tmp_path / "log.csv", table, "%.2f", ",", header="x,y,rel_alt,rss_dbm", comments="")
    printed = {}
    files = {}
    for cores in ("1", "2"):
        folder = tmp_path / cores
        folder.mkdir()
        printed[cores] = run(script, cores, FENCE, folder=folder).splitlines()
        made = [folder / "run" / "map.png", *(folder / "run" / "export").iterdir(), *(folder / "plan").iterdir()]
        files[cores] = {str(path.relative_to(folder)): contents(path) for path in made}
    assert printed["1"].pop() == "0" and printed["2"].pop() == "4"
    assert printed["1"] == printed["2"]
    assert "run/export/next_flight.plan" in files["1"] and files["1"] == files["2"]
