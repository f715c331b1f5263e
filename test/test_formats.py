"""What commit c49edd7 stored opens whole. `format1/` holds its files, and its own answers at `points.csv`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from recordings import radiomap

import radiomap_ros as rm
from radiomap_ros.estimation.correction.network import Hgat
from radiomap_ros.estimation.generator.network import Generator
from radiomap_ros.estimation.trainable import load_weights
from radiomap_ros.readings import Readings
from radiomap_ros.settings.settings import Settings
from radiomap_ros.sim.world import World
from radiomap_ros.store.flight_log import flight_summary, flown_track_m, last_entry
from radiomap_ros.store.journal import Journal
from radiomap_ros.survey.folders import resumed_area
from radiomap_ros.survey.survey import Survey

OLD = Path(__file__).with_name("format1")


@pytest.mark.parametrize("name", ["mapped", "flown"])
@pytest.mark.parametrize("with_map", [True, False])
def test_a_run_gives_the_same_answers_and_every_export_and_is_not_changed(tmp_path, capsys, name, with_map):
    run = Path(shutil.copytree(OLD / name, tmp_path / name))
    if not with_map:
        (run / "map.npz").unlink()
    assert radiomap("query", run, OLD / "points.csv") == 0
    assert capsys.readouterr().out == (OLD / f"{name}_answers.csv").read_text()
    files = rm.open_run(run).export(tmp_path / "out", altitude_m=40 if name == "mapped" else None)
    assert {".plan", ".tif", ".geojson", ".kmz", ".html"} < {path.suffix for path in files}
    assert radiomap("map", run, "--out", tmp_path / "again", "--set", "model.factors=stationary") == 0
    old, new = (pd.read_csv(folder / "readings.csv") for folder in (run, tmp_path / "again"))
    pd.testing.assert_frame_equal(new[old.columns], old)
    assert (run / "survey.db").read_bytes() == (OLD / name / "survey.db").read_bytes()


def test_a_flown_survey_goes_on_with_all_that_it_had(tmp_path):
    run = Path(shutil.copytree(OLD / "flown", tmp_path / "run"))
    before = Journal(run / "survey.db").readings()
    settings = Settings().changed({"site.fence": str(OLD / "fence.geojson"), "site.cell_m": 16})
    survey = Survey.begin(resumed_area(run, settings.site).site, settings, run)
    survey.accept(Readings.of([5.0], y=5, rss_dbm=-50, flight=1, heading_deg=10))
    survey.close()
    journal, summary = Journal(run / "survey.db"), json.loads((run / "summary.json").read_text())
    after = journal.readings()
    assert (journal.version, journal.home_m, journal.site.levels_m, after.flight[-1]) == (3, (0, 0), (40,), 1)
    for name, column in before.columns().items():
        np.testing.assert_array_equal(after.columns()[name][:-1], column)
    assert last_entry(journal).flights == 1 and list(journal.factors()) == [""]
    assert all(flight_summary(journal)[key] == summary[key] for key in ("stopped", "flown_m", "plans"))
    np.testing.assert_array_equal(flown_track_m(journal), np.loadtxt(run / "track.csv", delimiter=",", skiprows=1))


def test_a_world_and_weights_load():
    world = World.load(OLD / "world.npz")
    np.testing.assert_array_equal(world.rss_dbm, -50 - np.arange(96).reshape(2, 6, 8) / 4)
    assert (world.site.levels_m, world.grid.cell_m, np.argwhere(world.blocked).tolist()) == ((50,), (10, 12), [[2, 3]])
    assert (
        load_weights(Generator, OLD / "generator.safetensors")[1]
        == load_weights(Hgat, OLD / "hgat.safetensors")[1]
        == 7
    )
