"""Buildings from GeoJSON, as Overpass Turbo, osmtogeojson, osmium, OSMnx and ogr2ogr write OpenStreetMap's."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
from shapely.geometry import shape

from radiomap_ros.arrays import Floats
from radiomap_ros.errors import RadiomapError
from radiomap_ros.ingest.decoding import decoded, read_at_most
from radiomap_ros.ingest.fences.json_files import check_degrees
from radiomap_ros.site.datum import Datum
from radiomap_ros.site.scenery import Buildings
from radiomap_ros.store.parsing import blaming, parsing

MOST_BYTES = 100_000_000
MOST_BUILDINGS = 20_000  # near the site
_FARTHEST_M = 5000.0
_STOREY_M = 4.0  # on the safe side, and one more is allowed for the roof
_POLE_RADIUS_M = 2.0
_UNITS_M = {"": 1.0, "m": 1.0, "meter": 1.0, "metre": 1.0, "ft": 0.3048, "feet": 0.3048, "foot": 0.3048, "'": 0.3048}
_LENGTH = re.compile(r"(\d{1,4}(?:\.\d+|,\d\d?)?) ?(m|meter|metre|ft|feet|foot|'|)s?(?: ?(\d\d?)(?:\"|''))?")
_HSTORE = re.compile(r'"([^"]*)"=>"((?:[^"\\]|\\.)*)"')
_HEIGHTS = ("height", "building:height", "height_m", "est_height")
_STRUCTURES = ("building", "building:part", "man_made", "power", "aerialway", *_HEIGHTS)
_LABELS = {"name", "description", "id", "fid"}  # a shape with no other tags was drawn by hand
_GROUND = ("landuse", "leisure", "natural", "highway", "boundary", "waterway", "place")


class Structure(NamedTuple):
    geometry: shapely.Geometry  # longitude, latitude
    height_m: float
    radius_m: float  # of a point or a line


def read_buildings(path: Path, datum: Datum, bounds_m: Floats) -> Buildings | None:
    """Those that reach into `bounds_m` (west, south, east, north). None if they all stand a little farther off."""
    data = read_at_most(path, MOST_BYTES, "buildings: cut out the site")
    with parsing(f"{path} is not a GeoJSON file of buildings"), blaming(path):
        found = list(_structures(json.loads(decoded(data))))
    if not found:
        raise RadiomapError(f"{path} holds no building")
    drawn = np.array([structure.geometry for structure in found])
    if not (abs(shapely.get_coordinates(drawn)) <= (180, 90)).all():
        raise RadiomapError(f"{path} needs longitudes and latitudes in degrees, in that order")
    near = np.flatnonzero(shapely.intersects(shapely.envelope(drawn), _in_degrees(datum, bounds_m, 0.0)))
    if not shapely.intersects(shapely.envelope(drawn), _in_degrees(datum, bounds_m, _FARTHEST_M)).any():
        raise RadiomapError(
            f"{path} has no building within {_FARTHEST_M / 1000:g} km of the site: are latitude and longitude swapped?"
        )
    if len(near) > MOST_BUILDINGS:
        raise RadiomapError(f"{path} has over the limit of {MOST_BUILDINGS:,} buildings near the site")
    placed = shapely.transform(drawn[near], lambda degrees: datum.to_metres(degrees[:, 1], degrees[:, 0]).round(2))
    solids = [_solid(geometry, found[k].radius_m) for geometry, k in zip(placed, near, strict=True)]
    outlines, owners = shapely.get_parts(solids, return_index=True)
    return Buildings(outlines, np.array([found[k].height_m for k in near[owners]])) if len(outlines) else None


def height_of(tags: Mapping[str, str]) -> float:
    """In metres, to the tip of any rotor. NaN if the tags do not say, or say what cannot be read."""
    stated = next((tags[key] for key in _HEIGHTS if key in tags), None)
    if stated is not None:
        return _greatest_m(stated) + _rotor_m(tags)
    storeys = next((_greatest_m(tags[key]) for key in ("building:levels", "building_levels") if key in tags), math.nan)
    roof_levels, roof_m = np.nan_to_num([_greatest_m(tags.get(key)) for key in ("roof:levels", "roof:height")])
    return _STOREY_M * storeys + max(_STOREY_M * max(roof_levels, 1), roof_m)


def _rotor_m(tags: Mapping[str, str]) -> float:
    """Its radius, or zero."""
    return float(np.nan_to_num(_greatest_m(tags.get("rotor:diameter")))) / 2


def _structures(tree: dict[str, Any]) -> Iterator[Structure]:
    if "elements" in tree:
        raise RadiomapError("it is Overpass's own JSON: export it as GeoJSON")
    check_degrees(tree)
    for feature in tree["features"] if tree["type"] == "FeatureCollection" else [tree]:
        tags = _tags(feature.get("properties") or {})
        drawn = feature["geometry"] if feature["type"] == "Feature" else feature
        if drawn is None or (geometry := shapely.force_2d(shape(drawn))).is_empty:
            continue
        named = any(tags.get(key, "no") != "no" for key in _STRUCTURES) or tags.get("leisure") == "stadium"
        ground = tags.get("building") == "no" or any(key in tags for key in _GROUND)
        if named or (geometry.area and not ground) or tags.keys() <= _LABELS:
            yield Structure(geometry, height_of(tags), max(_rotor_m(tags), _POLE_RADIUS_M))


def _tags(properties: Mapping[str, Any]) -> dict[str, str]:
    """Tools nest them, pack them into one text, or write an absent one as null."""
    nested = properties.get("tags")
    packed = _HSTORE.findall(str(properties.get("other_tags")))
    tags = {**properties, **(nested if isinstance(nested, dict) else {}), **dict(packed)}
    texts = {key.lower(): str(value).strip().lower() for key, value in tags.items() if value is not None}
    return {key: text for key, text in texts.items() if text not in ("", "nan")}


def _greatest_m(text: str | None) -> float:
    """Of a list or a range of lengths. Zero stands for an unknown one."""
    lengths = [_LENGTH.fullmatch(part.strip()) for part in re.split(r"[;–-]", text or "")]
    if not all(lengths):
        return math.nan
    metres = [float(m[1].replace(",", ".")) * _UNITS_M[m[2]] + int(m[3] or 0) * 0.0254 for m in lengths if m]
    return max(metres) or math.nan


def _solid(geometry: shapely.Geometry, radius_m: float) -> shapely.Geometry:
    """A closed line is filled, an outline that crosses itself is mended, and a pole or a wire gets a thickness."""
    parts = []
    for part in shapely.get_parts(geometry):
        closed = part.geom_type.startswith("Line") and part.is_closed and len(part.coords) > 3
        part = shapely.Polygon(part.coords) if closed else part
        part = part if part.is_valid else part.convex_hull
        parts.append(part if part.area else part.buffer(radius_m, cap_style="square", join_style="mitre"))
    return shapely.union_all(parts)


def _in_degrees(datum: Datum, bounds_m: Floats, beyond_m: float) -> shapely.Geometry:
    box = shapely.box(*bounds_m).buffer(beyond_m, join_style="mitre")
    return shapely.transform(box, lambda xy_m: datum.to_degrees(xy_m)[:, ::-1])
