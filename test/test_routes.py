"""`radiomap route`, against geometry and the map's own queries."""

import json

import numpy as np
import pandas as pd
import pytest
import shapely
from drawings import Mission, drawn
from made_maps import GRID, X, Y, disc, made_map
from recordings import HOME, flight, mapped, radiomap, saved, true_dbm
from scipy import ndimage
from scipy.stats import norm

import radiomap_ros as rm
from radiomap_ros.errors import RadiomapWarning
from radiomap_ros.ingest.missions import read_mission
from radiomap_ros.site.heights import Above

WEST = HOME.to_degrees((0, 110))
EAST = HOME.to_degrees((400, 110))
LEVELS_M = (30.0, 50.0, 70.0)


def line_of(found):
    return shapely.LineString(found.profile.points_m[:, :2])


def test_it_goes_round_a_hole_by_the_tangents_and_an_arc():
    level_dbm = -90 + 2 * norm.ppf(0.95) + 0.5 * (np.hypot(X - 200, Y - 110) - 60)
    found = rm.route(made_map(level_dbm), WEST, EAST)
    shortest_m = 2 * np.sqrt(200**2 - 60**2) + 2 * 60 * np.arcsin(60 / 200)
    assert found.kept and shortest_m - 0.1 < found.profile.length_m < 1.005 * shortest_m
    assert rm.route(made_map(level_dbm), WEST, EAST, probability=0.5).profile.length_m < shortest_m - 2


@pytest.mark.parametrize("seed", range(6))
def test_every_promise_holds_by_the_maps_own_queries_and_none_is_missed(seed):
    rng = np.random.default_rng(seed)
    levels_m = LEVELS_M[: 1 + 2 * (seed % 2)]
    fields = ndimage.gaussian_filter(rng.normal(size=(2, len(levels_m), *GRID.shape)), (0, 1, 4, 4))
    made = made_map(-86 + 7 * fields / fields.std(), 2.0, levels_m)
    roomy = ndimage.minimum_filter(made.mean_dbm > -86, (1,) * (made.mean_dbm.ndim - 2) + (3, 3)).any(0)
    parts = ndimage.label(roomy.reshape(-1, *GRID.shape)[0])[0]
    cells = np.flatnonzero(parts == np.bincount(parts[parts > 0]).argmax())
    found = rm.route(made, *HOME.to_degrees(GRID.centres(cells[[0, -1]])))
    mean_dbm, std_db, _ = made.answers(found.profile.points_m)
    np.testing.assert_allclose(found.profile.levels.probability, norm.cdf((mean_dbm + 90) / std_db).max(0))
    assert found.kept and found.profile.levels.probability.min() >= 0.95


def test_it_climbs_over_a_dead_band_unless_held_to_one_height():
    band = abs(X - 200) < 20
    made = made_map([-70 - 40 * band, -70 - 40 * band, -70 + 0 * X], levels_m=LEVELS_M)
    over = rm.route(made, [*WEST, 30], [*EAST, 30])
    assert (
        over.kept and over.mission.points_m[[0, -1], 2].tolist() == [30, 30] and over.mission.points_m[:, 2].max() > 60
    )
    through = rm.route(made, WEST, EAST, altitude_m=40)
    assert not through.kept and set(through.profile.points_m[:, 2]) == {40}
    with pytest.raises(rm.RadiomapError, match="does not speak for `altitude_m` 100"):
        rm.route(made, WEST, EAST, altitude_m=100)


def test_the_least_outage_crosses_at_the_narrowest_and_is_named(tmp_path):
    made = made_map(-70 - 50 * (abs(X - 200) < 10 + abs(Y - 200) / 4))
    found = rm.route(made, WEST, EAST, tmp_path)
    assert not found.kept and "least outage" in str(found) and 20 < found.profile.outage_m < 26
    assert {path.stem for path in tmp_path.glob("*.plan")} == {"least_outage"}


def test_unmapped_air_is_not_covered_air():
    read = (X < 10) | (X > 390) | (Y < 0)
    found = rm.route(made_map(-50 + 0 * X, read=read), *HOME.to_degrees([(0, 220), (400, 220)]))
    assert found.kept and found.profile.points_m[:, 1].min() < 40
    beyond = rm.route(made_map(-50 + 0 * X), WEST, HOME.to_degrees((700, 110)))
    assert not beyond.kept and beyond.profile.unmapped_m == pytest.approx(270, abs=8)


def test_it_keeps_its_margin_from_a_cable_and_takes_a_gate_narrower_than_a_cell(tmp_path):
    walls = [shapely.LineString([(201, -50), (201, 192)]), shapely.LineString([(201, 203), (201, 300)])]
    fence = shapely.box(-30, -30, 450, 260)
    path = drawn(tmp_path, fence=[fence], no_fly=walls)
    found = rm.route(made_map(-70 - 40 * disc(100, 60, 20)), WEST, EAST, tmp_path / "out", fence=path)
    assert found.kept and shapely.distance(walls, line_of(found)).min() > 4.99
    mission = Mission(tmp_path / "out" / "route.plan")
    assert mission.allowed.covers(mission.tour) and not mission.allowed.intersects(walls).any() and mission.points <= 64
    assert mission.items[-1]["command"] == 17


def test_heights_above_the_sea_never_become_a_missions(tmp_path):
    made = made_map([-70 + 0 * X] * 2, levels_m=(480.0, 520.0), above=Above.SEA)
    with pytest.warns(RadiomapWarning, match="no mission.*above sea level"):
        rm.route(made, WEST, EAST, tmp_path, altitude_m=500)
    assert {path.name for path in tmp_path.iterdir()} == {"route.csv", "profile.png"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return mapped(tmp_path_factory.mktemp("routes"), flight().rename(columns={"alt": "rel_alt"}))


def place(x, y):
    return "{:.7f},{:.7f}".format(*HOME.to_degrees((x, y)))


def test_the_command_writes_a_table_and_missions_that_profile_alike(run, tmp_path):
    ends = ["--from", place(20, 20), "--to", place(230, 140)]
    assert radiomap("route", run, *ends, "--threshold", -95, "--out", tmp_path / "out") == 0
    table = pd.read_csv(tmp_path / "out" / "route.csv")
    assert list(table)[:5] == ["lat", "lon", "z", "level_dbm", "probability"] and set(table.z) == {35}
    assert abs(table.level_dbm - true_dbm(HOME.to_metres(table.lat, table.lon))).mean() < 1
    for end in ("plan", "waypoints", "kmz"):
        own = rm.route(run, mission=tmp_path / "out" / f"route.{end}", threshold_dbm=-95)
        assert own.kept and own.profile.length_m == pytest.approx(table.distance_m.iloc[-1], abs=0.1)
    assert not rm.route(run, mission=tmp_path / "out" / "route.plan", threshold_dbm=-80).kept


def item(command, x=0, y=0, z=0, frame=3):
    params = [0, 0, 0, None, *(HOME.to_degrees((x, y)).tolist() if x else (0, 0)), z]
    return {"type": "SimpleItem", "command": command, "frame": frame, "params": params}


def plan_file(folder, *items):
    return saved(folder, json.dumps({"mission": {"items": items, "plannedHomePosition": [52.1, -1.3, 90]}}), "own.plan")


def test_a_mission_that_breaks_the_given_fence_gets_a_note(run, tmp_path):
    fence = tmp_path / "fence.geojson"
    shapes = {"fence": shapely.box(0, 0, 250, 150), "no-fly": shapely.box(100, 0, 120, 60)}
    features = [
        {
            "type": "Feature",
            "properties": {"name": name},
            "geometry": shapely.transform(shape, lambda xy_m: HOME.to_degrees(xy_m)[:, ::-1]).__geo_interface__,
        }
        for name, shape in shapes.items()
    ]
    fence.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    around = plan_file(tmp_path, item(16, 20, 100, 35), item(16, 200, 100, 35))
    assert not rm.route(run, mission=around, fence=fence).notes
    through = plan_file(tmp_path, item(16, 20, 30, 35), item(16, 200, 30, 35))
    with pytest.warns(RadiomapWarning, match="no-fly"):
        rm.route(run, mission=through, fence=fence)


def test_a_survey_pattern_and_its_return_are_followed_and_other_heights_are_unmapped(run, tmp_path):
    lanes = {"type": "ComplexItem", "TransectStyleComplexItem": {"Items": [item(16, 100, 0, 35), item(206, frame=2)]}}
    path = plan_file(tmp_path, item(22, z=35), lanes, item(16, 100, 100, 80), item(20, frame=2))
    np.testing.assert_allclose(
        HOME.to_metres(*read_mission(path).places.T[:2]), [(0, 0), (100, 0), (100, 100), (0, 0)], atol=1e-3
    )
    with pytest.warns(RadiomapWarning, match="does not speak for"):
        profile = rm.route(run, mission=path, threshold_dbm=-110).profile
    assert (profile.levels.probability > 0.9).tolist() == (profile.points_m[:, 2] <= 40).tolist()


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ([item(16, 10, 0, 35)], "fewer than two"),
        ([item(16, 10, 0, 35), item(16, 90, 0, 130, frame=0)], "must all count from"),
        ([item(16, 10, 0, 35), item(177)], "jumps"),
        ([{"type": "ComplexItem", "complexItemType": "StructureScan"}], "StructureScan"),
        ([{"type": "SimpleItem"}], "not a valid"),
        ([item(16, 10, 0, 35), item(16, 9e5, 0, 35)], "km from"),
    ],
)
def test_a_mission_that_cannot_be_followed_is_refused(run, tmp_path, items, message):
    with pytest.raises(rm.RadiomapError, match=message):
        rm.route(run, mission=plan_file(tmp_path, *items))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--from", place(0, 0)], "--from and --to"),
        (["--from", place(0, 0), "--to", place(0, 0)], "same place"),
        (["--from", place(0, 0), "--to", "-1.3,52.1"], "swapped"),
        (["--from", place(0, 0), "--to", place(9, 9) + ",50"], "one level"),
        (["--from", place(0, 0), "--to", place(9, 9), "--probability", 95], "link_probability"),
    ],
)
def test_bad_ends_are_refused(run, tmp_path, capsys, flags, message):
    assert radiomap("route", run, *flags, "--out", tmp_path / "out") == 2
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()
