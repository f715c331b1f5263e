"""Fence files: a QGroundControl `.plan`, GeoJSON or KML, as outlines in degrees that each play one role."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import shapely
from shapely.geometry import shape

from radiomap_ros.errors import RadiomapError
from radiomap_ros.site.fence import Outline, Role

MOST_BYTES = 5_000_000
_WORDS = {
    Role.NO_FLY: r"no ?fly|nfz|exclu(sion|ded?)|keep ?out|obstacles?|restricted|prohibited",
    Role.HOME: r"home|take ?off|launch",
    Role.FENCE: r"(geo)?fence|inclusion|airspace",
    Role.AREA: r"survey|map|priority",
}
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError, SyntaxError)


@np.errstate(invalid="ignore")  # a NaN is refused by name, with no warning before it
def read_outlines(path: Path) -> list[Outline]:
    """The format is told from the content."""
    with path.open("rb") as file:
        data = file.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise RadiomapError(f"{path} is over the limit of {MOST_BYTES:,} bytes for a fence file")
    if data.startswith(b"PK"):
        raise RadiomapError(f"{path} is a zip archive, such as a KMZ: save it as KML")
    try:
        if b"<" in data.lstrip()[:4]:
            return list(_kml(ElementTree.fromstring(data.lstrip()), {}))
        tree = json.loads(data)
        return list(_plan(tree) if "fileType" in tree else _geojson(tree, {}))
    except RadiomapError as error:
        raise RadiomapError(f"{path}: {error}") from None
    except (*_MALFORMED, shapely.errors.ShapelyError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise RadiomapError(f"{path} is not a valid QGroundControl plan, GeoJSON or KML file: {cause}") from None


def _plan(tree: dict[str, Any]) -> Iterator[Outline]:
    """Positions are latitude first."""
    fence = tree["geoFence"]
    mission = tree.get("mission", {})
    if str(fence["version"]) != "2":
        raise RadiomapError(
            f"geoFence version {fence['version']} is not supported: save it with a newer QGroundControl"
        )
    for kind in ("polygon", "circle"):
        for number, item in enumerate(fence[f"{kind}s"], 1):
            name = f"{kind} {number}"
            drawn = item[kind]
            role = Role.FENCE if _flag(item["inclusion"]) else Role.NO_FLY
            if kind == "polygon":
                yield Outline(name, role, shapely.Polygon(np.flip(drawn, 1)))
            elif item.get("homeCentered") or drawn.get("homeCentered"):
                raise RadiomapError(f"{name} follows the vehicle's home: give it a fixed centre in QGroundControl")
            else:
                yield Outline(name, role, shapely.Point(drawn["center"][1::-1]), float(drawn["radius"]))
    for item in mission.get("items", []):
        if item.get("complexItemType") == "survey":
            yield Outline("survey", Role.AREA, shapely.Polygon(np.flip(item["polygon"], 1)))
    home = mission.get("plannedHomePosition", [0, 0])[1::-1]
    if any(home):  # a plan without a home holds zeros or nulls
        yield Outline("planned home", Role.HOME, shapely.Point(home))


def _geojson(tree: dict[str, Any], properties: Mapping[str, Any]) -> Iterator[Outline]:
    if tree.get("crs") and not re.search("CRS84|4326|4979", str(tree["crs"])):
        raise RadiomapError("its coordinates are not WGS 84 degrees: export it as EPSG:4326")
    kind = tree["type"].lower()
    if kind == "featurecollection":
        for feature in tree["features"]:
            yield from _geojson(feature, {})
    elif kind == "feature":
        if tree["geometry"] is not None:
            yield from _geojson(tree["geometry"], tree.get("properties") or {})
    elif kind == "geometrycollection":
        for geometry in tree["geometries"]:
            yield from _geojson(geometry, properties)
    else:
        yield _Label.of(properties).outline(shapely.force_2d(shape(tree)))


def _kml(element: ElementTree.Element, properties: Mapping[str, Any]) -> Iterator[Outline]:
    """Whatever lies in a no-fly folder is a no-fly zone."""
    tag = element.tag.rpartition("}")[2]
    if tag == "NetworkLink":
        raise RadiomapError("it links to another file, which may hold no-fly zones: save the shapes themselves")
    if tag in ("Folder", "Placemark"):
        own = {"name": element.findtext("{*}name")}
        for data in element.iterfind("{*}ExtendedData//*[@name]"):
            own[data.attrib["name"]] = data.findtext("{*}value", data.text)
        inherited = _Label.of(properties).role is Role.NO_FLY
        properties = own | {"inclusion": False} if inherited else own
    if tag == "Polygon":
        (outer,) = element.findall("{*}outerBoundaryIs//{*}coordinates")
        holes = element.findall("{*}innerBoundaryIs//{*}coordinates")
        yield _Label.of(properties).outline(shapely.Polygon(_positions(outer), [*map(_positions, holes)]))
    elif tag == "coordinates":
        points = _positions(element)
        yield _Label.of(properties).outline(shapely.LineString(points) if len(points) > 1 else shapely.Point(points[0]))
    else:
        for child in element:
            yield from _kml(child, properties)


def _positions(coordinates: ElementTree.Element) -> list[tuple[float, float]]:
    text = ",".join(part.strip() for part in "".join(coordinates.itertext()).split(","))
    rows = [[float(number) for number in position.split(",")] for position in text.split()]
    if any(len(row) not in (2, 3) for row in rows):
        raise RadiomapError("each KML position must be longitude,latitude or longitude,latitude,altitude")
    return [(row[0], row[1]) for row in rows]


@dataclass(frozen=True)
class _Label:
    """What a feature's properties say about its shapes."""

    name: str
    role: Role | None
    radius_m: float
    weight: float

    @classmethod
    def of(cls, properties: Mapping[str, Any]) -> "_Label":
        given = {key.strip().lower(): value for key, value in properties.items() if value not in (None, "")}
        name = str(given.get("name", "")).strip()[:200]
        words = re.sub("[^a-z]+", " ", str(given.get("role", name)).lower())
        role = next((role for role, pattern in _WORDS.items() if re.search(rf"\b({pattern})\b", words)), None)
        if role is None and "role" in given:
            raise RadiomapError(f"the role {words[:40]!r} is none of {', '.join(Role)}")
        if "inclusion" in given:
            role = (role or Role.FENCE) if _flag(given["inclusion"]) else Role.NO_FLY
        if "weight" in given:
            role = role or Role.AREA
        return cls(name or "an unnamed shape", role, float(given.get("radius", 0)), float(given.get("weight", 1)))

    def outline(self, geometry: shapely.Geometry) -> Outline:
        return Outline(self.name, self.role, geometry, self.radius_m, self.weight)


def _flag(value: object) -> bool:
    text = str(value).strip().lower()
    if text not in ("true", "false", "1", "0"):
        raise RadiomapError(f"inclusion must be true or false, not {text[:40]!r}")
    return text in ("true", "1")
