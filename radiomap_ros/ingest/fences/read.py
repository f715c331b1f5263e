"""Which format a fence file has, told from its content where that can say."""

import io
import json
import re
import zipfile
from pathlib import Path

import numpy as np

from radiomap_ros.errors import RadiomapError
from radiomap_ros.ingest.decoding import decoded, read_at_most
from radiomap_ros.ingest.fences.json_files import geojson_outlines, plan_outlines
from radiomap_ros.ingest.fences.kml import kml_outlines, kmz_outlines
from radiomap_ros.ingest.fences.mission_planner import polygon_outline, waypoint_outlines
from radiomap_ros.site.fence import Outline
from radiomap_ros.store.parsing import blaming, parsing

FORMATS = "QGroundControl .plan, Mission Planner .waypoints or .poly, GeoJSON, KML or KMZ"
MOST_BYTES = 5_000_000
# Formats that are not read: by their first bytes, by a pattern in their text, and by a name's end.
_FOREIGN_STARTS = {b"\0\0\x27\x0a": "a shapefile", b"SQLite format 3": "a GeoPackage", b"\x1f\x8b": "a gzip archive"}
_FOREIGN_TEXTS = {
    r"<gpx[\s>]": "a GPX file",
    r"<osm[\s>]": "an OpenStreetMap file",
    r"dji\.com/wpmz": "a DJI WPML mission",
    r"<gml:": "a GML file",
    r'"type"\s*:\s*"Topology"': "a TopoJSON file",
    r"\A\s*(MULTI)?POLYGON\b": "well-known text (WKT)",
    r"\A\s*0\s+SECTION\b": "a DXF drawing",
    r"\nEND\s+END\s*\Z": "an Osmosis polygon file",
    r"\nRALLY\s": "a list of rally points",
}
_FOREIGN_ENDS = {
    (".shp", ".shx", ".dbf", ".prj"): "a shapefile",
    (".wpml",): "a DJI WPML mission",
    (".xlsx", ".xls", ".ods", ".csv", ".tsv"): "a table",
}


@np.errstate(invalid="ignore")  # a NaN is refused by name, with no warning before it
def read_outlines(path: Path) -> list[Outline]:
    data = read_at_most(path, MOST_BYTES, "a fence file")
    with parsing(f"{path} is not a valid {FORMATS} file"):
        if not data.startswith(b"PK"):
            with blaming(path):
                return _outlines(_text(data), path.suffix.lower())
        with parsing(f"{path} is a damaged KMZ or other zip archive"), blaming(path):
            documents = _documents(data)
        with blaming(path):
            return kmz_outlines(documents)


def _outlines(text: str, suffix: str) -> list[Outline]:
    start = text.lstrip()[:20].lower()
    if start.startswith("<"):
        return kml_outlines(text)
    if start.startswith(("{", "[")):
        tree = json.loads(text)
        return list(plan_outlines(tree) if "fileType" in tree else geojson_outlines(tree, {}))
    if re.search(r"(?m)^[ \t]*QGC[ \t]+WPL", text):
        return waypoint_outlines(text)
    if re.match(r"#\s*saved by", start) or suffix in (".poly", ".fen"):  # bare numbers do not say which is latitude
        return [polygon_outline(text, has_return_point=suffix == ".fen")]
    _check_name(suffix)
    raise ValueError("it starts like none of them" if start else "it is empty")


def _documents(data: bytes) -> dict[str, str]:
    """The text of each KML file in a zip archive, by its name."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = [member for member in archive.infolist() if not member.filename.startswith("__MACOSX/")]
        documents = [member for member in members if member.filename.lower().endswith(".kml")]
        for member in members:
            if member.filename.lower().endswith(".kmz"):
                raise RadiomapError(f"it holds {member.filename}, which may hold no-fly zones: unpack it")
            if not documents:
                _check_name(member.filename.lower())
        _check_documents(documents)
        return {member.filename: _text(archive.open(member).read(MOST_BYTES)) for member in documents}


def _check_documents(documents: list[zipfile.ZipInfo]) -> None:
    if not documents:
        raise RadiomapError("it is a zip archive with no KML file in it, so it is no KMZ")
    if sum(member.file_size for member in documents) > MOST_BYTES:
        raise RadiomapError(f"unpacked, it is over the limit of {MOST_BYTES:,} bytes for a fence file")
    if len({member.filename for member in documents}) < len(documents):
        raise RadiomapError("it holds two KML files of one name: save one KML file")
    for member in documents:
        encrypted = member.flag_bits & 1
        if encrypted or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise RadiomapError(f"{member.filename} has a password, or is packed as no KMZ is: unpack it")


def _text(data: bytes) -> str:
    """A format that is not read is refused by its name."""
    for start, name in _FOREIGN_STARTS.items():
        if data.startswith(start):
            raise _foreign(name)
    text = decoded(data)
    for pattern, name in _FOREIGN_TEXTS.items():
        if re.search(pattern, text):
            raise _foreign(name)
    return text


def _check_name(file_name: str) -> None:
    for ends, name in _FOREIGN_ENDS.items():
        if file_name.endswith(ends):
            raise _foreign(name)


def _foreign(name: str) -> RadiomapError:
    return RadiomapError(f"it is {name}, which is not read as a fence: give a {FORMATS} file")
