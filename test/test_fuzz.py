"""A few damaged cases for every reader, and one for each kind of fault that many have shown."""

import io
import json
import os
import random
import sqlite3
import subprocess
import sys
import tracemalloc
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import shapely
from airspaces import volume_world
from recordings import flight, recorded, saved
from rosbags.rosbag2 import StoragePlugin
from test_binary_logs import bag
from test_fleet_link import Drone, acquainted
from test_routes import item

from radiomap_ros import RadiomapError
from radiomap_ros.fleet.messages import Dropped, Grant, Intention, Parcel
from radiomap_ros.ingest.fences import read_outlines
from radiomap_ros.ingest.missions import read_mission
from radiomap_ros.ingest.radios import Modem
from radiomap_ros.readings import Readings
from radiomap_ros.sim.world import World
from radiomap_ros.store.journal import Journal

CASES = os.environ.get("RADIOMAP_FUZZ_CASES", "2")


def test_every_reader_reads_or_refuses_damaged_input_within_its_caps():
    done = subprocess.run([sys.executable, Path(__file__).with_name("fuzz.py"), "--cases", CASES], capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


def test_a_message_quotes_little_of_the_file(tmp_path):
    with pytest.raises(RadiomapError, match="Unknown geometry type") as refusal:
        read_outlines(saved(tmp_path, json.dumps({"type": "x" * 100_000}), "fence.json"))
    assert len(str(refusal.value)) < 1000


def test_a_bag_record_that_claims_a_gigabyte_gets_no_more_room_than_the_file(tmp_path):
    path = bag(tmp_path / "bag", StoragePlugin.MCAP, "reading|global") / "bag.mcap"
    data = path.read_bytes()
    path.write_bytes(data[:9] + (10**9).to_bytes(8, "little") + data[17:])
    tracemalloc.start()
    try:
        with pytest.raises(RadiomapError, match="not a readable ROS 2 bag"):
            recorded(path)
        assert tracemalloc.get_traced_memory()[1] < 10**8
    finally:
        tracemalloc.stop()


def test_a_compression_bomb_is_refused_unopened(tmp_path):
    flight().to_excel(tmp_path / "log.xlsx")
    with zipfile.ZipFile(tmp_path / "log.xlsx", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("waylines.wpml", b"<a/>" * 2_000_000)
    for read in (recorded, read_mission):
        with pytest.raises(RadiomapError, match="over 100 times its size"):
            read(tmp_path / "log.xlsx")


def test_an_array_that_claims_more_than_it_holds_is_refused(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)})
    with zipfile.ZipFile(tmp_path / "world.npz", "w") as archive:
        archive.writestr("altitude_m.npy", header.getvalue())
    with pytest.raises(RadiomapError, match="shorter than its header says"):
        World.load(tmp_path / "world.npz")


def test_a_world_needs_finite_masts(tmp_path):
    volume_world().save(tmp_path / "sound.npz")
    with np.load(tmp_path / "sound.npz") as arrays:
        np.savez(tmp_path / "world.npz", **{**arrays, "tx_position_m": [[0, np.nan, 9]]})
    with pytest.raises(RadiomapError, match="tx_position_m must be finite"):
        World.load(tmp_path / "world.npz")


@pytest.mark.parametrize("change", ["notes SET json = '{'", "notes SET json = '{}'", "readings SET boot = 'x'"])
def test_a_damaged_value_in_a_journal_is_named(tmp_path, change):
    path = tmp_path / "survey.db"
    with closing(Journal(path, volume_world().site)) as journal:
        journal.append(Readings.of([1.0], y=1, rss_dbm=-70), np.ones(1, bool))
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(f"UPDATE {change}")
    with pytest.raises(RadiomapError, match="holds a damaged value"):
        recorded(path)


def test_a_journal_whose_schema_is_no_text_counts_as_damaged(tmp_path):
    path = tmp_path / "survey.db"
    Journal(path, volume_world().site).close()
    path.write_bytes(path.read_bytes().replace(b"npz BLOB NOT NULL", b"npz BLOB NOT NUL\xcc"))
    with closing(Journal(path)) as journal:
        assert journal.damaged


@pytest.mark.parametrize(
    ("home", "last", "message"),
    [([float("nan"), 1], {}, "has a home that is not"), ([52, 1], {"coordinate": [52, 1]}, "not a valid")],
)
def test_a_mission_needs_a_possible_home_and_whole_waypoints(tmp_path, home, last, message):
    mission = {"items": [item(16, 9, 0, 30), item(16, 90, 0, 30) | last], "plannedHomePosition": home}
    with pytest.raises(RadiomapError, match=message):
        read_mission(saved(tmp_path, json.dumps({"mission": mission}), "own.plan"))


def test_a_modems_impossible_level_is_no_reading():
    cells = ["cell type: lte, physical ci: 2F, earfcn: 6300, rsrp: -inf"]
    assert Modem.levels(json.dumps({"modem": {"generic": {"cell-info": cells}}})) == []


def scribble(count):
    rng = random.Random(0)
    return shapely.Polygon([(rng.uniform(0, 400), rng.uniform(0, 300)) for _ in range(count)])


def star(count):
    tips = np.resize([5, 15], count) * np.exp(2j * np.pi * np.arange(count) / count)
    return shapely.Polygon(np.c_[tips.real, tips.imag])


@pytest.mark.parametrize(
    "message",
    [
        Intention(territory="CURVEPOLYGON EMPTY"),
        Intention(territory="POLYGON " + "é" * 1000),
        Intention(territory=shapely.to_wkt(scribble(400), 2)),
        Intention(grants=[Grant(id="1", to="a", piece=shapely.to_wkt(scribble(400), 2))]),
        Intention(territory=shapely.to_wkt(star(600), 2)),
        Parcel.of(0, Readings.of(np.ones(37), y=1, rss_dbm=-70, source="b/")),
    ],
    ids=["curved", "no WKT", "scribbled", "a scribbled grant", "spiky", "too many readings"],
)
def test_a_well_sealed_message_with_impossible_content_is_dropped(message):
    a, b = acquainted(Drone("a"), Drone("b"))
    with pytest.raises(Dropped, match="malformed"):
        a.member.receive(b.member._seal.sealed(message), 3)


def test_a_territory_that_crosses_itself_once_is_mended():
    a, b = acquainted(Drone("a"), Drone("b"))
    a.member.receive(b.member._seal.sealed(Intention(territory="POLYGON ((0 0, 10 10, 10 0, 0 10, 0 0))")), 3)
    assert a.member.peers.territories["b"].area == 50
