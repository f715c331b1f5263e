"""Each reader under test, with a valid sample. A reader goes on to the first use of what it has read."""

import json
import math
import shutil
import zlib
from collections.abc import Callable
from contextlib import closing
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
import test_fences as fences
from airspaces import FENCE, buildings_file, feature, features_file, site_settings, terrain_file, volume_world
from recordings import HOME, recorded, saved
from rosbags.rosbag2 import StoragePlugin
from test_binary_logs import FLIGHT, HALVES, bag, dataflash, tlog, ulog
from test_fleet_link import KEY, PADS_M, Drone, acquainted
from test_radios import CELL_INFO, SCAN

from radiomap_ros.fleet.balance import Handover
from radiomap_ros.fleet.member import Member
from radiomap_ros.fleet.messages import Dropped
from radiomap_ros.ingest.logs.log import Hints
from radiomap_ros.ingest.logs.points import read_points
from radiomap_ros.ingest.logs.read import Logs
from radiomap_ros.ingest.missions import read_mission
from radiomap_ros.ingest.radios import Modem, Wifi
from radiomap_ros.ingest.sites import load_area
from radiomap_ros.missions.dji import write_wpml
from radiomap_ros.missions.mission import Mission
from radiomap_ros.settings.radio import RadioSettings
from radiomap_ros.settings.site import SiteSettings
from radiomap_ros.sim.world import World
from radiomap_ros.site.site import Site
from radiomap_ros.store.journal import Journal
from radiomap_ros.store.run_folder import read_map
from radiomap_ros.survey.survey import Survey

FORMAT_1 = Path(__file__).parent / "format1"
ROWS = FLIGHT[:40]
CORNERS_M = np.array([(0, 0, 30), (100, 0, 30), (100, 100, 40.0)])


class Target(NamedTuple):
    sample: Path
    read: Callable[[Path], object]


def targets(folder):
    return (
        _tables(folder) | _binary_logs(folder) | _drawings(folder) | _stores(folder) | _radios(folder) | _fleet(folder)
    )


def _tables(folder):
    ROWS.to_excel(folder / "log.xlsx")
    local = ROWS.assign(time=ROWS.time.dt.strftime("%d.%m.%Y %T"), lat=ROWS.index * 15.5, lon=ROWS.index % 4 * 9.5)
    local = local.rename(columns={"lat": "x", "lon": "y"})
    phone = ROWS.set_axis(["Timestamp", "Latitude", "Longitude", "Altitude", "Level"], axis=1)
    phone = phone.assign(Timestamp=ROWS.time.dt.strftime("%Y.%m.%d_%H.%M.%S"), Node=500, CellID=1, NetworkTech="4G")
    phone = phone.assign(Qual=-9, SNR=12, Accuracy=4, NCell1=77, NARFCN1=6300, NRxLev1=ROWS.rss_dbm - 9)
    names = ["FirstSeen", "CurrentLatitude", "CurrentLongitude", "AltitudeMeters", "RSSI"]
    scanner = ROWS.set_axis(names, axis=1).assign(MAC="02:00:00:00:00:01", SSID="a b", Type="WIFI")
    point = '<trkpt lat="{0.lat}" lon="{0.lon}"><ele>135</ele><time>{0.time:%FT%TZ}</time></trkpt>'
    track = f'<gpx version="1.1"><trk><trkseg>{"".join(map(point.format, ROWS.itertuples()))}</trkseg></trk></gpx>'
    table = saved(folder, ROWS.assign(los="yes", sats=9, heading=90))
    return {
        "csv": Target(table, recorded),
        "local-csv": Target(saved(folder, local.to_csv(sep=";", decimal=","), "local.txt"), recorded),
        "phone": Target(saved(folder, phone.to_csv(sep="\t", index=False), "phone.txt"), recorded),
        "scanner": Target(saved(folder, "WigleWifi-1.4\n" + scanner.to_csv(index=False), "wigle.csv"), recorded),
        "xlsx": Target(folder / "log.xlsx", recorded),
        "gpx": Target(saved(folder, track, "track.gpx"), lambda path: Logs([table], positions=path).read()),
        "points": Target(table, lambda path: read_points(path, Hints(), HOME)),
    }


def _binary_logs(folder):
    raw = partial(recorded, hints=HALVES)
    lines = ["FMT, 128, 89, FMT, BBnNZ, Type,Length,Name,Format,Columns"]
    lines += ["FMT, 130, 27, POS, QLLff, TimeUS,Lat,Lng,Alt,RelHomeAlt", "FMT, 131, 13, RAD, QBB, TimeUS,RSSI,RemRSSI"]
    for row in ROWS.itertuples():
        time_us = (60 + row.Index) * 10**6
        lines += [f"POS, {time_us}, {row.lat}, {row.lon}, 135, 35", f"RAD, {time_us}, {2 * row.rss_dbm + 254:.0f}, 9"]
    mcap = bag(folder / "mcap", StoragePlugin.MCAP, "reading|global|rel_alt")
    db3 = bag(folder / "db3", StoragePlugin.SQLITE3, "batch")
    return {
        "tlog": Target(saved(folder, tlog()[:4000], "log.tlog"), raw),
        "dataflash": Target(saved(folder, dataflash()[:3000], "log.bin"), raw),
        "dataflash-text": Target(saved(folder, "\n".join([*lines, ""]), "log.log"), raw),
        "ulog": Target(saved(folder, ulog()[:3000], "log.ulg"), raw),
        "mcap": Target(mcap / "mcap.mcap", recorded),
        "db3": Target(db3 / "db3.db3", recorded),
    }


def _drawings(folder):
    files = fences.FILES | {"kmz": fences.zipped({"doc.kml": fences.kml()}), "poly": fences.poly()}
    found = {f"fence-{kind}": Target(saved(folder, text, f"fence.{kind}"), _fence) for kind, text in files.items()}
    places = np.c_[HOME.to_degrees(CORNERS_M), CORNERS_M[:, 2]].tolist()
    items = [{"type": "SimpleItem", "command": 16, "frame": 3, "params": [0, 0, 0, None, *place]} for place in places]
    rows = ["{} 0 3 16 0 0 0 0 {} {} {} 1".format(number, *place) for number, place in enumerate(places)]
    missions = {
        "plan": saved(folder, fences.plan(items=items, home=places[0][:2]), "mission.plan"),
        "waypoints": saved(folder, "\n".join(["QGC WPL 110", *rows]), "mission.waypoints"),
        "dji": write_wpml(folder / "mission.kmz", Mission(HOME, CORNERS_M, None, 5.0), "M30"),
    }
    found |= {f"mission-{kind}": Target(path, _mission) for kind, path in missions.items()}
    fence = features_file(folder / "site.json", feature(FENCE, name="fence"), feature(shapely.Point(0, 0), name="home"))
    terrain = terrain_file(folder / "terrain.tif", change=lambda heights: heights.astype("f4"), compress="deflate")
    for key, path in {"buildings": buildings_file(folder), "terrain": terrain}.items():
        found[key] = Target(path, partial(_scenery, fence, key))
    return found


def _fence(path):
    home = fences.HOME if path.suffix == ".poly" else ()
    area = load_area(SiteSettings(fence=str(path), home=home, cell_m=20))
    assert area.airspace.contains(area.home_m)


def _mission(path):
    flown = read_mission(path)
    assert flown.places.shape[1] == 3
    assert np.isfinite(flown.places).all()
    assert (np.abs(flown.home) <= (90, 180)).all()


def _scenery(fence, key, path):
    site = load_area(SiteSettings(fence=str(fence), levels_m=(25, 65), cell_m=20, **{key: str(path)})).site
    assert Site.from_json(site.to_json()).same_as(site)


def _stores(folder):
    volume_world().save(folder / "volume.npz")
    settings = {key.removeprefix("site."): value for key, value in site_settings(folder).items()}
    area = load_area(SiteSettings(**settings | {"cell_m": 30, "terrain": ""}))
    levels = np.full((1, *area.site.shape), -70.0)
    lowest_m, *upper_m = area.site.levels_m
    drawn = World(
        area.site.grid, lowest_m, levels, levels < 0, np.ones((1, 3)), ~area.site.free, tuple(upper_m), None, area
    )
    drawn.save(folder / "drawn.npz")
    run = shutil.copytree(FORMAT_1 / "mapped", folder / "run")
    return {
        "world": Target(folder / "volume.npz", _world),
        "drawn-world": Target(folder / "drawn.npz", _world),
        "journal": Target(run / "survey.db", recorded),
        "map": Target(run / "map.npz", partial(_stored_map, run / "survey.db")),
    }


def _world(path):
    world = World.load(path)
    assert world.total_dbm.shape == world.site.shape
    assert np.isfinite(world.area.home_m).all()
    assert np.isfinite(world.tx_position_m).all()


def _stored_map(journal_path, path):
    with closing(Journal(journal_path)) as journal:
        if stored := read_map(path.parent, journal):
            assert len(stored.noise) == len(stored.transmitters)
            assert all(part.dtype.kind == "f" for part in stored.posterior)


def _radios(folder):
    return {
        "iw": Target(saved(folder, SCAN, "iw"), partial(_scan, lambda text: Wifi(RadioSettings()).levels(text, 1.0))),
        "mmcli": Target(saved(folder, CELL_INFO, "mmcli"), partial(_scan, Modem.levels)),
    }


def _scan(parse, path):
    for level in parse(path.read_text(errors="replace")):
        assert math.isfinite(level.rss_dbm)
        level.transmitter.encode()  # as a ROS message must


def _fleet(folder):
    """What `b` has to tell `a`, once it has read and has given up a piece."""
    _, giver = _pair()
    giver.read(np.random.default_rng(0))
    giver.ledger.leaving = Handover("a", shapely.box(130, 150, 200, 250))
    giver.hover(3)
    sent = list(giver.member.messages(3))
    (header, intention), (_, parcel) = (zlib.decompress(data[16:]).split(b"\n") for data in sent)
    grant = json.loads(intention)["grants"][0]["id"]
    header = json.loads(header) | {"session": "sender", "echoes": ["hearer"]}
    header = json.dumps(header).encode()
    intention = intention.replace(grant.encode(), b"grant")
    return {
        "fleet-bytes": Target(saved(folder, _sealed(zlib.compress(header + b"\n" + intention)), "bytes"), _damaged),
        "fleet-packing": Target(saved(folder, zlib.compress(header + b"\n" + parcel), "packing"), _packed),
        "fleet-header": Target(saved(folder, header, "header"), lambda path: _told(path.read_bytes(), intention)),
        "fleet-intention": Target(saved(folder, intention, "intention"), lambda path: _told(header, path.read_bytes())),
        "fleet-parcel": Target(saved(folder, parcel, "parcel"), lambda path: _told(header, path.read_bytes())),
    }


def _pair():
    pads_m = {name: PADS_M[name] for name in "ab"}
    hearer, other = (Drone(name, pads_m=pads_m) for name in pads_m)
    survey = Survey.begin(hearer.roster.area.site, hearer.settings)
    hearer.member = Member(hearer.roster, hearer.settings, KEY, survey.journal, survey.accept)
    hearer.member._seal._session = "hearer"
    hearer.survey = survey
    return acquainted(hearer, other)


@cache
def _seal():
    return _pair()[0].member._seal


def _sealed(body):
    return _seal()._tag(body) + body


def _told(header, message):
    _heard(_sealed(zlib.compress(header + b"\n" + message)))


def _packed(path):
    _heard(_sealed(path.read_bytes()))


def _damaged(path):
    _heard(path.read_bytes())


def _heard(data):
    """Believed or dropped, a message leaves its hearer able to fly, and to be understood by the others."""
    hearer, other = _pair()
    refusal = None
    try:
        hearer.member.receive(data, 3)
    except Dropped as error:
        refusal = error
    except ValueError as error:
        raise AssertionError(f"it is neither believed nor counted as dropped: {error}") from error
    for now_s in (3, 6):
        hearer.hover(now_s)
        hearer.member.steward.balance(hearer.survey.belief, now_s)
        hearer.member.awaits_readings(now_s)
        hearer.member.peers.expected_m(now_s)
        for sent in hearer.member.messages(now_s):
            try:
                other.member.receive(sent, now_s)
            except Dropped as error:
                raise AssertionError(f"the hearer's own message is then {error}") from error
    assert hearer.roster.room_of(hearer.ledger.territory).contains(shapely.Point(PADS_M["a"]))
    if refusal:
        raise refusal
