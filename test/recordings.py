"""A made-up flight, and ways to save it and read it back."""

import numpy as np
import pandas as pd

from radiomap_ros.cli.main import main
from radiomap_ros.ingest.logs.log import Hints
from radiomap_ros.ingest.logs.read import read_log
from radiomap_ros.ingest.recording import Choices, Recording
from radiomap_ros.settings.settings import Settings
from radiomap_ros.site.datum import Datum

START = pd.Timestamp("2025-03-21 14:59:00")
HOME = Datum(52.1, -1.3)


def true_dbm(xy_m):
    """A mast in the north-east, so that no mirror image of the map is right."""
    return -35 - 24 * np.log10(np.linalg.norm(np.subtract(xy_m, (170, 110)), axis=-1) + 15)


def flight(datum=HOME):
    """Seven lanes over 240 × 150 m, one reading a second."""
    x = np.arange(0, 241, 10.0)
    xy_m = np.concatenate([np.c_[x[:: (-1) ** lane], np.full(len(x), 25.0 * lane)] for lane in range(7)])
    lat, lon = datum.to_degrees(xy_m).round(7).T
    levels = (true_dbm(xy_m) + np.random.default_rng(0).normal(0, 1, len(xy_m))).round()
    times = START + pd.to_timedelta(np.arange(len(xy_m)), "s")
    return pd.DataFrame({"time": times, "lat": lat, "lon": lon, "alt": 35.0, "rss_dbm": levels})


def saved(folder, content, name="log.csv"):
    if isinstance(content, pd.DataFrame):
        content = content.to_csv(index=False)
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def recorded(*paths, hints=None, **choices):
    return Recording([read_log(path, hints or Hints()) for path in paths], Settings(), Choices(**choices))


def assert_is_flight(recording, expected=None):
    expected, readings = flight() if expected is None else expected, recording.readings
    np.testing.assert_allclose(readings.rss_dbm, expected["rss_dbm"], atol=1e-6)
    np.testing.assert_allclose(recording.site.datum.to_degrees(readings.xy_m), expected[["lat", "lon"]], 0, 2e-7)


def radiomap(*words):
    return main([str(word) for word in words])


def mapped(folder, content, *flags, name="run"):
    """Without the network, which most tests have no need to wait for."""
    log = saved(folder, content, f"{name}.csv")
    assert radiomap("map", log, "--out", folder / name, "--set", "model.factors=stationary", *flags) == 0
    return folder / name
