"""`--no-skips` turns a skipped test into a failure, so that CI cannot pass without ROS or Sionna."""

import os

import pytest

from radiomap_ros.nodes import processes

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"
os.environ["OMP_NUM_THREADS"] = "1"  # threads that spin while waiting for each other crawl on a busy machine
OPTIONAL = {"needs_ros2", "sitl"}


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail on a skip, unless the test needs `ros2` or SITL")


def pytest_configure(config):
    if worker := os.environ.get("PYTEST_XDIST_WORKER"):  # each gets DDS domains of its own, with one spare above each
        processes.DOMAINS = processes.DOMAINS[2 * int(worker[2:]) :: 2 * int(os.environ["PYTEST_XDIST_WORKER_COUNT"])]
    config.addinivalue_line("markers", "needs_ros2: runs only where the `ros2` command is installed")
    config.addinivalue_line("markers", "sitl: flies the simulator that RADIOMAP_ARDUPILOT or RADIOMAP_PX4 names")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    skipped = [report.nodeid for report in reporter.stats.get("skipped", []) if not OPTIONAL & set(report.keywords)]
    if skipped and session.config.getoption("--no-skips"):
        reporter.write_line(f"\nskipped, but must run here: {', '.join(skipped)}", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
