"""Bags and telemetry logs, written by their own libraries; and every reader under random damage."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from recordings import assert_is_flight, flight, recorded, saved
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from radiomap_ros import RadiomapError
from radiomap_ros.ingest.logs.log import Hints

FLIGHT = flight()
HALVES = Hints(to_dbm=(0.5, -127))
FUZZ_CASES = int(os.environ.get("RADIOMAP_FUZZ_CASES", 60))


def tlog(version=2, vehicles=(1,)):
    data = b""
    for row in FLIGHT.itertuples():
        rssi = int(2 * (row.rss_dbm + 127))
        position = (0, round(row.lat * 1e7), round(row.lon * 1e7), 135_000, 35_000, 0, 0, 0, 0)
        packets = [(system, mavlink.MAVLink_global_position_int_message(*position)) for system in vehicles]
        packets += [
            (1, mavlink.MAVLink_heartbeat_message(2, 3, 0, 0, 4, 3)),
            (51, mavlink.MAVLink_radio_status_message(rssi, rssi - 2, 100, 40, 40, 0, 0)),
            (51, mavlink.MAVLink_radio_message(rssi, rssi - 2, 100, 40, 40, 0, 0)),
        ]
        packets += [(51, mavlink.MAVLink_radio_status_message(255, 255, 100, 0, 0, 0, 0))] * (row.Index == 5)
        for system, message in packets:
            stamp = int(row.time.timestamp() * 1e6).to_bytes(8, "big")
            data += stamp + message.pack(mavlink.MAVLink(None, system), force_mavlink1=version == 1)
    return data


@pytest.mark.parametrize("version", [1, 2])
def test_a_telemetry_log_needs_its_conversion_and_survives_damage(tmp_path, version):
    path = saved(tmp_path, b"\xfd\xfe junk" + tlog(version), "flight.TLOG")
    with pytest.raises(RadiomapError, match="--to-dbm sik"):
        recorded(path)
    recording = recorded(path, hints=HALVES)
    assert_is_flight(recording)
    assert (recording.site.altitude_m, recording.dropped) == (35, {"no level": 1})
    assert_is_flight(recorded(path, hints=Hints({"level": "remrssi"}, to_dbm=(0.5, -126))))


def test_two_vehicles_are_not_mixed(tmp_path):
    with pytest.raises(RadiomapError, match="vehicles 1, 2"):
        recorded(saved(tmp_path, tlog(vehicles=(1, 2)), "a.tlog"), hints=HALVES)


def bag(path, storage, kinds, version=2):
    store = get_typestore(Stores.ROS2_JAZZY)
    for name in ("Reading", "ReadingBatch"):
        text = (Path(__file__).parents[1] / "msg" / f"{name}.msg").read_text()
        text = text if version == 2 else text.partition("int64[] visit")[0]
        store.register(get_types_from_msg(text, f"radiomap_ros/msg/{name}"))
    make = {name.rpartition("/")[2]: kind for name, kind in store.types.items()}
    with Writer(path, version=9, storage_plugin=storage) as writer:
        links = {}
        for k, row in enumerate(FLIGHT.itertuples()):
            second = int(row.time.timestamp())
            header, turn = make["Header"](make["Time"](second, 0), ""), make["Quaternion"](0, 0, 0, 1)
            numbers = [np.array([value], float) for value in (3.0 * k, k % 7, 35, second, row.rss_dbm)]
            flags, count = [np.array([1]), np.array([0], "u1")], [np.array([9]), np.array([k])]
            since_2 = [np.array([0]), np.array([1]), ["modem"], *np.full((3, 1), np.nan)] if version == 2 else []
            batch = (k, *numbers, ["mast"], *flags, ["v"], ["radio"], *count, *since_2)
            fix = (make["NavSatStatus"](0, 1), row.lat, row.lon, 180.0, np.zeros(9), 0)
            messages = {
                "/radiomap/reading": make["Reading"](header, "mast", row.rss_dbm, False, 1, "", 0, 0),
                "/radiomap/batch": make["ReadingBatch"](*batch),
                "/mavros/global_position/global": make["NavSatFix"](header, *fix),
                "/mavros/global_position/rel_alt": make["Float64"](35.0),
                "/mavros/local_position/pose": make["PoseStamped"](
                    header, make["Pose"](make["Point"](2.0 * k, k % 7, 35.0), turn)
                ),
                "/mavros/setpoint_position/local": make["PoseStamped"](
                    header, make["Pose"](make["Point"](0.0, 0.0, 0.0), turn)
                ),
            }
            for topic, message in messages.items():
                if re.search(f"/({kinds})$", topic):
                    kind = message.__msgtype__
                    links[topic] = links.get(topic) or writer.add_connection(topic, kind, typestore=store)
                    for _ in range(2 if "batch" in topic else 1):  # a batch is sent until it is acknowledged
                        writer.write(links[topic], second * 10**9 + 40_000_000, store.serialize_cdr(message, kind))
    return path


@pytest.mark.parametrize("storage", StoragePlugin)
def test_a_bag_as_a_folder_or_its_one_file(tmp_path, storage):
    folder = bag(tmp_path / "bag", storage, ".*")
    for path in (folder, *folder.glob("bag*")):
        recording = recorded(path)
        assert_is_flight(recording)
        assert (recording.transmitters, recording.site.altitude_m, set(recording.readings.los)) == (["mast"], 35, {1})


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(("kinds", "step_m"), [("reading|pose|local", 2), ("reading|pose|batch", 3)])
def test_a_bag_without_fixes_is_mapped_in_local_metres(tmp_path, kinds, step_m, version):
    readings = recorded(bag(tmp_path / "bag", StoragePlugin.MCAP, kinds, version)).readings
    np.testing.assert_allclose(readings.x, step_m * np.arange(len(FLIGHT)))
    np.testing.assert_allclose(readings.rss_dbm, FLIGHT.rss_dbm)


def damaged(data, rng):
    pieces = [b'"', b",", b";", b"\n", b"\0", b"-", b".", b":", b"e308", b"9" * 400, b"nan", b"\xff\xfe", b"(", b" "]
    for _ in range(rng.integers(1, 6)):
        at = rng.integers(1 + min(len(data), rng.choice([80, len(data)])))
        piece = [pieces[rng.integers(len(pieces))], rng.bytes(1), b""][rng.integers(3)]
        if rng.random() < 0.2:
            data = data.replace(data[at : at + 2] or b",", piece)
        else:
            data = (
                data[:at]
                + piece
                + data[at + rng.choice([0, len(piece), len(piece), 30, 10**6], p=[0.24] * 4 + [0.04]) :]
            )
    return data


@pytest.mark.parametrize("kind", ["csv", "txt", "xlsx", "tlog", "mcap", "db3"])
def test_damaged_files_are_read_or_refused_but_never_crash(tmp_path, kind):
    table, rng = FLIGHT[:30].assign(ssid="a b", mac="02:00:00:00:00:01", los="yes"), np.random.default_rng(0)
    if kind == "xlsx":
        table.to_excel(tmp_path / "book.xlsx")
    elif kind in ("mcap", "db3"):
        bag(tmp_path / "book", StoragePlugin.MCAP if kind == "mcap" else StoragePlugin.SQLITE3, "reading|global")
    local = table.assign(time=table.time.dt.strftime("%d.%m.%Y %T"), lat=table.index * 150.5, lon=table.index % 4 * 9.5)
    originals = {
        "csv": lambda: table.to_csv(index=False).encode(),
        "txt": lambda: local.rename(columns={"lat": "x", "lon": "y"}).to_csv(sep=";", decimal=",").encode(),
        "tlog": lambda: tlog()[:4000],
    }
    data = originals[kind]() if kind in originals else next(tmp_path.rglob(f"book*.{kind}")).read_bytes()
    outcomes = set()
    for case in range(FUZZ_CASES):
        path = saved(tmp_path, damaged(data, rng) if case else data, f"fuzz.{kind}")
        try:
            recording = recorded(path, hints=HALVES if kind == "tlog" else None)
            assert recording.site.grid.contains(recording.readings.xy_m).all()
            outcomes.add("read")
        except RadiomapError:
            outcomes.add("refused")
    assert "read" in outcomes
