"""The path of a user's own mission: QGroundControl's `.plan`, Mission Planner's `.waypoints` or DJI's `.kmz`."""

import io
import json
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np

from radiomap_ros.arrays import Floats
from radiomap_ros.errors import RadiomapError
from radiomap_ros.ingest.decoding import decoded, read_at_most
from radiomap_ros.ingest.fences.mission_planner import waypoint_rows
from radiomap_ros.site.heights import Above
from radiomap_ros.store.archives import check_packing
from radiomap_ros.store.parsing import blaming, parsing

FORMATS = "QGroundControl .plan, Mission Planner .waypoints or DJI .kmz"
MOST_BYTES = 20_000_000
# MAV_CMD and MAV_FRAME
_FLYING = {16, 17, 18, 19, 22, 31, 82, 84}  # waypoints, loiters and take-offs
_LANDING = {21, 85}
_RETURN = 20
_JUMPS = {177, 601}
_FRAMES = {0: Above.SEA, 5: Above.SEA, 3: Above.TAKE_OFF, 6: Above.TAKE_OFF, 10: Above.GROUND, 11: Above.GROUND}
_DJI_HEIGHTS = {"relativeToStartPoint": Above.TAKE_OFF, "realTimeFollowSurface": Above.GROUND}


class FlownPath(NamedTuple):
    places: Floats  # [n, 3]: latitude, longitude and height
    above: Above
    home: tuple[float, float]


class _Item(NamedTuple):
    command: int
    frame: int
    place: list[float]  # zeros stand for the present place, or the present height


def read_mission(path: Path) -> FlownPath:
    data = read_at_most(path, MOST_BYTES, "a mission")
    with parsing(f"{path} is not a valid {FORMATS} mission"), blaming(path):
        flown = _dji(data) if data.startswith(b"PK") else _of_text(decoded(data))
    if len(np.unique(flown.places, axis=0)) < 2:
        raise RadiomapError(f"{path} holds fewer than two waypoints")
    if not (np.isfinite(flown.places).all() and (abs(flown.places[:, :2]) <= (90, 180)).all()):
        raise RadiomapError(f"{path} has a waypoint that is not a latitude, a longitude and a height")
    if not (np.abs(flown.home) <= (90, 180)).all():
        raise RadiomapError(f"{path} has a home that is not a latitude and a longitude")
    return flown


def _of_text(text: str) -> FlownPath:
    if text.lstrip().startswith("{"):
        mission = json.loads(text)["mission"]
        return _followed(_plan_items(mission["items"]), mission.get("plannedHomePosition") or [0, 0])
    rows = waypoint_rows(text)
    home = list(rows.pop(0).position[::-1]) if rows and not rows[0].sequence else [0.0, 0.0]
    items = (_Item(row.command, row.frame, [*row.position[::-1], row.height_m]) for row in rows)
    return _followed(items, home)


def _plan_items(items: list[dict[str, Any]]) -> Iterator[_Item]:
    for item in items:
        if "TransectStyleComplexItem" in item:  # a survey or a corridor scan
            yield from _plan_items(item["TransectStyleComplexItem"]["Items"])
        elif item["type"] != "SimpleItem":
            raise RadiomapError(f"its {item.get('complexItemType', 'complex item')!s:.40} lists no waypoints")
        else:
            place = item.get("coordinate") or item["params"][4:7]
            latitude, longitude, height_m = (float(value or 0) for value in place)
            yield _Item(int(item["command"]), int(item["frame"]), [latitude, longitude, height_m])


def _followed(items: Iterable[_Item], home: list[float]) -> FlownPath:
    """A return and a landing keep the last height on their way."""
    places: list[list[float]] = []
    zeros = set()
    known_home = [float(value or 0) for value in home[:2]]
    for command, frame, (*place, height_m) in items:
        if command in _JUMPS:
            raise RadiomapError("it jumps between its items, which is not followed: write the path out")
        if command in _FLYING:
            zeros.add(_FRAMES.get(frame))
            *present, present_m = places[-1] if places else [*known_home, 0.0]
            place = place if any(place) else present
            height_m = height_m or present_m
        elif places and command == _RETURN:
            place = known_home if any(known_home) else places[0][:2]
            height_m = places[-1][2]
        elif places and command in _LANDING:
            height_m = places[-1][2]
        else:
            continue
        if any(place):
            places.append([*place, height_m])
    if len(zeros) > 1 or None in zeros:
        raise RadiomapError("its heights must all count from home, all from the sea or all from the terrain")
    latitude, longitude = known_home if any(known_home) or not places else places[0][:2]
    return FlownPath(np.reshape(places, (-1, 3)), next(filter(None, zeros), Above.TAKE_OFF), (latitude, longitude))


def _dji(data: bytes) -> FlownPath:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        names = [name for name in archive.namelist() if name.endswith("waylines.wpml") and "__MACOSX" not in name]
        if not names:
            raise RadiomapError("it has no waylines.wpml, so it is no DJI mission")
        check_packing(archive)
        root = ElementTree.fromstring(decoded(archive.open(names[0]).read(MOST_BYTES)).lstrip())
    zeros = {_DJI_HEIGHTS.get((mode.text or "").strip()) for mode in root.iterfind(".//{*}executeHeightMode")}
    if len(zeros) != 1 or not (above := zeros.pop()):
        raise RadiomapError("its heights must count from the take-off point or the ground, and not from the ellipsoid")
    places = []
    for mark in root.iterfind(".//{*}Placemark"):
        longitude, latitude, *_ = map(float, mark.findtext(".//{*}coordinates", "").split(","))
        places.append([latitude, longitude, float(mark.findtext("{*}executeHeight", ""))])
    if root.findtext(".//{*}finishAction", "").strip() in ("goHome", "gotoFirstWaypoint"):
        places.append([*places[0][:2], places[-1][2]])
    return FlownPath(np.array(places), above, (places[0][0], places[0][1]))
