"""The Python API, and the programs in the manual."""

import dataclasses
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from recordings import HOME, flight, radiomap, saved, true_dbm

import radiomap_ros as rm
from radiomap_ros.arguments import with_argument_names

ROOT = Path(__file__).parents[1]
QUICK = {"model.factors": "stationary"}
FLIGHT = flight()
POINTS = pd.DataFrame(HOME.to_degrees([(30, 40), (200, 90)]), columns=["lat", "lon"], index=["mast", "gate"])


@pytest.fixture(scope="module")
def made():
    weak = FLIGHT.assign(tx="weak", rss_dbm=FLIGHT.rss_dbm.to_numpy()[::-1] - 10)
    return rm.map_readings([FLIGHT.assign(tx="strong"), weak], settings=QUICK)


@pytest.mark.parametrize("page", ["python.md", "method.md"])
def test_the_manuals_programs_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for program in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL):
        exec(program, names)
    assert (
        (tmp_path / "map.png").stat().st_size > 10_000 if page == "python.md" else names["plan"].status == "certified"
    )


def test_a_tilde_is_the_home_folder_for_a_maps_own_files(made, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    made.plot("~/map.png")
    made.export("~/delivery", "geotiff")
    assert (tmp_path / "map.png").exists() and (tmp_path / "delivery" / "mean.tif").exists()


def test_a_conversion_may_be_an_array():
    halved = FLIGHT.assign(rss_dbm=FLIGHT.rss_dbm / 2)
    converted = rm.map_readings(halved, to_dbm=np.array([2, 0]), settings=QUICK)
    np.testing.assert_allclose(converted.mean_dbm, rm.map_readings(FLIGHT, settings=QUICK).mean_dbm, atol=1e-6)


def test_a_frame_a_dict_a_file_and_the_command_give_one_map(tmp_path, capsys):
    path = saved(tmp_path, FLIGHT)
    tables = [FLIGHT, {name: column.to_numpy() for name, column in FLIGHT.items()}, FLIGHT.set_index("time"), str(path)]
    maps = [rm.map_readings(table, settings=QUICK) for table in tables]
    maps += [rm.map_readings(FLIGHT, tmp_path / "run", settings=QUICK), rm.open_run(str(tmp_path / "run"))]
    for other in maps[1:]:
        np.testing.assert_allclose(other.mean_dbm, maps[0].mean_dbm, atol=1e-6)
    assert radiomap("query", tmp_path / "run", saved(tmp_path, POINTS, "points.csv")) == 0
    printed = pd.read_csv(io.StringIO(capsys.readouterr().out)).set_axis(POINTS.index)
    pd.testing.assert_frame_equal(maps[0].at(POINTS), printed, atol=1e-3)
    assert maps[0].at(POINTS).mean_dbm.to_numpy() == pytest.approx(true_dbm([(30, 40), (200, 90)]), abs=1.5)


def test_a_map_answers_for_each_transmitter_and_cannot_be_changed(made):
    xy_m = made.site.datum.to_metres(POINTS.lat, POINTS.lon)
    answers = made.at(np.vstack([xy_m, [np.nan, 0]]))
    each = np.array([made.of(name).at(xy_m).mean_dbm for name in ("strong", "weak")])
    assert answers.mean_dbm[:2].tolist() == each.max(0).tolist() and answers.best_server.tolist()[1:] == ["strong", ""]
    assert (made.total().at(xy_m).mean_dbm > each.max(0)).all() and made.at(POINTS[:0]).empty
    assert made.coverage(-200).min() == 1 and made.coverage(0).max() == 0
    with pytest.raises(ValueError, match="read-only"):
        made.mean_dbm[0] = 0
    with pytest.raises(dataclasses.FrozenInstanceError):
        made.transmitters = ()


def test_a_map_in_memory_exports_and_warns_of_what_it_cannot_give(made, tmp_path):
    assert {path.name for path in made.export(tmp_path / "all")} == {path.name for path in (tmp_path / "all").iterdir()}
    local = rm.map_readings({"x": [0, 50], "y": [0, 30], "rss": [-70, -80]}, settings=QUICK)
    with pytest.warns(UserWarning, match=r"origin=\(LAT, LON\)"):
        assert {path.suffix for path in local.export(tmp_path / "local")} == {".tif", ".qml", ".html"}


def test_headings_devices_and_quality_measures_are_stored(tmp_path):
    rm.map_readings(FLIGHT.assign(Heading=90, Device="pixel", RSRQ=-11, SINR="n/a"), tmp_path / "run", settings=QUICK)
    stored = pd.read_csv(tmp_path / "run" / "readings.csv").iloc[5]
    assert (stored.heading_deg, stored.device, stored.rsrq_db, np.isnan(stored.sinr_db)) == (90, "pixel", -11, True)


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda _: rm.map_readings(FLIGHT.rename(columns={"rss_dbm": "foo"})), 'columns={"level": NAME}'),
        (lambda _: rm.map_readings(pd.concat([FLIGHT, FLIGHT.assign(alt=480)])), "`altitude_m`"),
        (lambda _: rm.map_readings({"x": [1, 2], "y": [1], "rss": [3]}), "`table`"),
        (lambda _: rm.map_readings(np.zeros((4, 3))), "`table`"),
        (lambda _: rm.map_readings(FLIGHT, cell_m=-1), "`cell_m`"),
        (lambda _: rm.map_readings(FLIGHT, origin="52,1"), "`origin`"),
        (lambda _: rm.map_readings(FLIGHT, ROOT), "`out`"),
        (lambda _: rm.simulate("demo", distance_m=0), "`distance_m`"),
        (lambda _: rm.simulate("demo", seed=-1), "`seed`"),
        (lambda _: rm.simulate("demo", planner=lambda *_: (-50, 0)), "`planner` chose .* outside the airspace"),
        (lambda _: rm.simulate("demo", planner=lambda *_: "north"), "`planner`"),
        (lambda _: rm.simulate("demo", planner=lambda area, *_: area.home_m), "`planner` keeps"),
        (lambda _: rm.simulate("demo", distance_m=300, prior=lambda *_: 3), "`prior`"),
        (lambda made: made.at({"a": [1]}), "`points`"),
        (lambda made: made.at([1, 2, 3, 4]), "`points`"),
        (lambda made: made.export("unused", "pdf"), "`only`"),
    ],
)
def test_errors_name_arguments_and_not_flags(made, call, named):
    with pytest.raises(rm.RadiomapError, match=named) as caught:
        call(made)
    assert "--" not in str(caught.value)


def test_every_flag_in_the_cores_messages_has_an_argument():
    sources = [
        path for path in (ROOT / "radiomap_ros").glob("*/**/*.py") if not {"cli", "bench", "nodes"} & {*path.parts}
    ]
    flags = {flag for path in sources for flag in re.findall(r'(?<=[ "])--[a-z][a-z-]+', path.read_text())}
    assert {flag for flag in flags if with_argument_names(flag) == flag} == {
        "--modem",
        "--get-cell-info",
        "--output-json",
    }


def test_a_users_planner_and_prior_fly_within_the_budget_and_the_run_says_whose_prior_it_had(tmp_path):
    corners, calls = iter([(400, 20), (400, 300), (20, 300)] * 9), []

    def flat(site, evidence):
        calls.append(len(evidence.cells))
        return rm.Factors.from_edges(site.grid, (-33.0, 1e3), (site.grid.edges(), 1, 1), rm.Noise(4.0))

    made = rm.simulate("demo", tmp_path / "run", distance_m=1500, planner=lambda *_: next(corners), prior=flat)
    assert made.track_m[0] == pytest.approx(made.track_m[-1]) and [400, 300] in made.track_m.tolist()
    assert (
        1400 < made.summary["flown_m"] <= 1500 and made.site.airspace.allows(made.track_m[:-1], made.track_m[1:]).all()
    )
    assert made.mean_dbm == pytest.approx(-33, abs=0.1) and len(calls) > 2
    (report,) = made.export(tmp_path / "out", "report")
    assert "own prior, flat" in report.read_text() and "not at hand" in report.read_text()
