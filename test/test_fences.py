"""Fence files, and the sites made from them."""

import io
import json
import re
import zipfile
from contextlib import suppress

import numpy as np
import pytest
import shapely
from pyproj import Geod

from radiomap_ros import RadiomapError
from radiomap_ros.ingest.sites import load_area, load_drawing
from radiomap_ros.settings.site import SiteSettings
from radiomap_ros.site.datum import Datum
from radiomap_ros.site.site import Site

HOME = (-33.9, 151.2)
OUTLINE = [(-20, -20), (300, -20), (300, 200), (160, 200), (160, 120), (120, 120), (120, 200), (-20, 200)]
WALL = [(200, 20), (200.3, 20), (200.3, 90), (200, 90)]
TOWER, RADIUS = (60, 100), 18


def lon_lat(*points):
    """By geodesics, which share no code with the site's projection."""
    polar = [(np.degrees(np.arctan2(x, y)), np.hypot(x, y)) for x, y in points]
    return [list(Geod(ellps="WGS84").fwd(HOME[1], HOME[0], *course)[:2]) for course in polar]


def plan(polygons=((OUTLINE, True), (WALL, False)), items=(), home=HOME):
    fence = {
        "version": 2,
        "polygons": [{"inclusion": keep, "polygon": [p[::-1] for p in lon_lat(*ring)]} for ring, keep in polygons],
        "circles": [{"inclusion": False, "circle": {"center": lon_lat(TOWER)[0][::-1], "radius": RADIUS}}],
    }
    mission = {"plannedHomePosition": [*home, 12], "items": list(items)}
    return json.dumps({"fileType": "Plan", "version": 1, "mission": mission, "geoFence": fence})


def polygon(*rings, **properties):
    geometry = {"type": "Polygon", "coordinates": [lon_lat(*ring, ring[0]) for ring in rings]}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def point(xy, **properties):
    return {"type": "Feature", "properties": properties, "geometry": {"type": "Point", "coordinates": lon_lat(xy)[0]}}


def geojson(*features):
    return json.dumps({"type": "FeatureCollection", "features": [point((0, 0), name="Take-off"), *features]})


def coordinates(*points):
    return f"<coordinates>{' '.join(f'{lon}, {lat},0' for lon, lat in lon_lat(*points))}</coordinates>"


def kml():
    def ring(side, points):
        return f"<{side}BoundaryIs><LinearRing>{coordinates(*points, points[0])}</LinearRing></{side}BoundaryIs>"

    radius = f'<ExtendedData><Data name="radius"><value>{RADIUS}</value></Data></ExtendedData>'
    return f"""<?xml version="1.0"?><kml xmlns="http://www.opengis.net/kml/2.2"><Document>
      <Placemark><name>Field</name><Polygon>{ring("outer", OUTLINE)}{ring("inner", WALL)}</Polygon></Placemark>
      <Placemark><name>Home</name><Point>{coordinates((0, 0))}</Point></Placemark>
      <Folder><name>No-fly zones</name>
        <Placemark><name>Survey tower</name>{radius}<Point>{coordinates(TOWER)}</Point></Placemark>
      </Folder></Document></kml>"""


def waypoints(polygons=((OUTLINE, 5001), (WALL, 5002)), home=HOME, closed=False):
    rows = [(16, 0, home[::-1]), (5000, 0, lon_lat((30, 30))[0])]
    for ring, command in polygons:
        rows += [(command, len(ring), position) for position in lon_lat(*ring, *ring[:closed])]
    rows.append((5004, RADIUS, lon_lat(TOWER)[0]))
    lines = [
        f"{number}\t0\t3\t{command}\t{size:.8f}\t0\t0\t0\t{lat:.8f}\t{lon:.8f}\t100.0\t1"
        for number, (command, size, (lon, lat)) in enumerate(rows)
    ]
    return "\n".join(["QGC WPL 110", *lines, ""])


def poly(points=OUTLINE):
    return "#saved by Mission Planner 1.3.80\n" + "".join(f"{lat} {lon}\n" for lon, lat in lon_lat(*points))


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def box(west, south, east, north):
    return [(west, south), (east, south), (east, north), (west, north)]


FILES = {
    "plan": plan(),
    "geojson": geojson(polygon(OUTLINE, WALL), point(TOWER, Name="NO_FLY tower", radius=RADIUS)),
    "kml": kml(),
    "waypoints": waypoints(),
}


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8", name="fence", **settings):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode(encoding))
        return load_area(SiteSettings(fence=str(tmp_path / name), **settings)).site

    return load


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_format_gives_the_drawn_airspace_less_its_margin(load, kind, encoding):
    site = Site.from_json(load(FILES[kind], encoding).to_json())
    exact = shapely.Polygon(OUTLINE, [WALL]).difference(shapely.Point(TOWER).buffer(RADIUS, 64)).buffer(-5, 64)
    assert exact.buffer(0.01).covers(site.airspace.region)
    assert site.airspace.region.area > 0.998 * exact.area
    assert not site.airspace.allows((190, 50), (210, 50))
    assert site.weights.flat[site.grid.cells([(10, 10), TOWER, (140, 160)])].tolist() == [1, 0, 0]
    assert (site.datum.latitude, site.datum.longitude) == pytest.approx(HOME)


@pytest.mark.parametrize(
    "text",
    [
        waypoints().replace("\n", "\r\n\r\n"),
        waypoints().replace("\t", "  "),
        waypoints().replace("\t", ","),
        waypoints().replace(".", ","),
        waypoints().replace("WPL 110\n", "WPL 120\n# the north field\n"),
        waypoints(closed=True),
        waypoints([([*OUTLINE, OUTLINE[0]], 5001), (WALL, 5002)]),
    ],
    ids=["crlf", "spaces", "commas", "decimal commas", "120", "closed", "closed and counted"],
)
def test_waypoints_read_alike_however_they_were_saved(load, text):
    assert load(text).airspace.region.equals(load(waypoints()).airspace.region)


def test_successive_polygons_of_waypoints_stay_apart_and_an_inclusion_circle_counts(load):
    text = waypoints([(box(20, 20, 30, 30), 5002), (box(50, 20, 60, 30), 5002)])
    site = load(text.replace(f"5004\t{RADIUS}", "5003\t150"))
    assert site.airspace.contains([(25, 25), (40, 25), (55, 25), (200, 100), (210, 100)]).tolist() == [0, 1, 0, 1, 0]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (poly(), "fence"),
        (poly([*OUTLINE, OUTLINE[0]]).replace("\n", "\r\n"), "fence"),
        (poly().replace(" ", "\t").partition("\n")[2], "field.POLY"),
        (poly().replace(".", ","), "fence"),
        (poly([(50, 50), *OUTLINE, OUTLINE[0]]), "fence"),
        (poly([(50, 50), *OUTLINE]), "field.fen"),
    ],
    ids=["plain", "closed", "bare", "decimal commas", "return point", "fen"],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_polygon_file_is_latitude_first(load, text, name, encoding):
    region = load(text, encoding, name, home=HOME, margin_m=0).airspace.region
    assert region.hausdorff_distance(shapely.Polygon(OUTLINE)) < 0.1


def test_a_kmz_is_its_main_document_and_those_it_links_to(load):
    before, tower, after = re.split("<Folder><name>No-fly zones</name>|</Folder>", kml())
    link = "<NetworkLink><name>No-fly</name><Link><href>layers/a%20b.kml</href></Link></NetworkLink>"
    for members in (
        {"styles.kml": "<kml/>", "doc.kml": kml(), "files/icon.png": b"\x89PNG"},
        {"__MACOSX/._Field.KML": b"\0\5", "Field.KML": kml().encode("utf-16")},
        {"layers/a b.kml": f"<kml>{tower}</kml>", "doc.kml": before + link + after},
    ):
        assert load(zipped(members)).same_as(load(kml()))


def test_the_wanted_area_needs_no_take_off_point(tmp_path):
    (tmp_path / "fence").write_text(plan(home=(0, 0)))
    (tmp_path / "area").write_text(poly(box(0, 50, 100, 300)))
    settings = SiteSettings(fence=str(tmp_path / "fence"), area=str(tmp_path / "area"))
    wanted = load_drawing(settings, Datum(*HOME)).wanted
    assert wanted.bounds == pytest.approx((0, 50, 100, 200), abs=0.01)
    assert wanted.area == pytest.approx(100 * 150 - np.pi * RADIUS**2, rel=1e-3)


def test_the_area_to_map_may_lie_away_from_home_and_have_weights(load, tmp_path):
    areas = polygon(box(220, 100, 280, 180), name="survey"), polygon(box(230, 110, 250, 130), weight=4)
    (tmp_path / "area").write_text(geojson(*areas))
    for site in load(geojson(polygon(OUTLINE), *areas)), load(plan(), area=str(tmp_path / "area")):
        assert not site.grid.contains((0, 0)) and site.airspace.contains((0, 0))
        assert site.weights.flat[site.grid.cells([(240, 120), (270, 170)])].tolist() == [4, 1]


def test_a_plan_maps_its_survey_and_stays_within_all_its_fences(load):
    survey = {"complexItemType": "survey", "polygon": [p[::-1] for p in lon_lat(*box(0, 0, 80, 50))]}
    site = load(plan([(OUTLINE, True), (box(-50, -50, 100, 400), True)], [survey]))
    assert site.grid.bounds_m == pytest.approx((0, 0, 80, 50), abs=2.01)
    assert site.airspace.region.bounds == pytest.approx((-15, -15, 95, 195), abs=0.01)


def test_a_wire_is_an_obstacle_even_without_a_margin(load):
    line = {"type": "LineString", "coordinates": lon_lat((50, -10), (50, 60))}
    site = load(geojson(polygon(OUTLINE), polygon(WALL, role="no-fly") | {"geometry": line}), margin_m=0)
    assert not site.airspace.allows((49, 0), (51, 0))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (geojson(polygon(OUTLINE), polygon(WALL, name="Barn")), "what is Barn for"),
        (geojson(polygon(OUTLINE), polygon(WALL, name="survey", role="danger")), "role 'danger'"),
        (geojson(polygon(box(10, 10, 90, 90))), "outside the fence"),
        (geojson(polygon(box(-2, -2, 90, 90))), "within the margin"),
        (geojson(polygon([(-9, -9), (90, 90), (90, -9), (-9, 90)])), "not a simple outline"),
        (geojson(polygon(OUTLINE), polygon(box(400, 0, 500, 90), name="survey")), "can be reached"),
        (geojson(polygon(box(-9, -9, 9e4, 90))), "swapped"),
        (geojson(polygon(OUTLINE), *[polygon(WALL, role="no-fly")] * 200), "limited to 200 shapes"),
        (geojson(polygon(OUTLINE), point(TOWER, name="no fly", size=18)), "needs a radius"),
        (geojson(polygon(OUTLINE)).replace("]]]", "]], []]"), "ring without points"),
        (geojson(polygon(np.random.default_rng(0).uniform(0, 99, (400, 2)))), "crossings"),
        (json.dumps(polygon(OUTLINE)), "site.home"),
        (plan(home=(0, 0)), "site.home"),
        (plan([]), "no fence"),
        (plan([(OUTLINE, True), (box(400, 0, 500, 90), True)]), "share no ground"),
        (plan().replace('"inclusion": false', '"inclusion": null'), "true or false"),
        (plan().replace('"radius"', '"size"'), "'radius' is missing"),
        (kml().replace("<Document>", "<Document><NetworkLink/>"), "links to another file"),
        ("PK\x03\x04", "damaged KMZ"),
        (zipped({"doc.kml": kml(), "zones.kml": kml()}), "zones.kml may hold no-fly zones"),
        (zipped({"doc.kml": kml(), "zones.kmz": b""}), "zones.kmz, which may hold no-fly zones"),
        (zipped({"doc.kml": "<kml><NetworkLink><href>doc.kml</href></NetworkLink></kml>"}), "links to another"),
        (zipped({"doc.kml": kml() + " " * 5_000_000}), "unpacked, it is over the limit"),
        (zipped({"notes.txt": ""}), "no KML file"),
        (zipped({"field.dbf": "", "field.shp": ""}), "a shapefile"),
        (zipped({"wpmz/template.kml": '<kml xmlns:wpml="http://www.dji.com/wpmz/1.0.2"/>'}), "DJI WPML"),
        (b"\0\0\x27\x0a" + bytes(96), "a shapefile"),
        ('<?xml version="1.0"?><gpx version="1.1"/>', "a GPX file"),
        ("field\n1\n 8.5 47.4\n 8.6 47.4\n 8.6 47.5\nEND\nEND\n", "Osmosis"),
        ("8.5 47.4\n8.6 47.4\n8.6 47.5\n", "not a valid"),
        (poly() + "-33.9\n", "line 10 should hold a latitude and a longitude"),
        (poly(OUTLINE[:2]), "three corners"),
        (re.sub(r"\t500\d\t", "\t16\t", waypoints()), "waypoints but no fence"),
        (waypoints(home=(0, 0)), "site.home"),
        (waypoints().replace("5002\t4", "5002\t5"), "line 12 claims 5 corners, but has 4"),
        (waypoints().replace("5004\t18", "5003\t0"), "line 16 needs a radius"),
        (waypoints().replace("\t5004", "\t5005"), "fence command 5005"),
        (waypoints()[:-12], "line 16 has 10 numbers"),
        (waypoints().replace("WPL 110", "WPL 100"), "only QGC WPL 110 and 120"),
        ("[" * 100_000, "not a valid"),
        ("", "not a valid.*it is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "file",
)
def test_a_doubtful_file_is_refused_with_its_cause(load, text, cause):
    with pytest.raises(RadiomapError, match=cause):
        load(text)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", FILES)
def test_a_damaged_file_gives_a_site_or_a_named_error(load, kind):
    rng, refused = np.random.default_rng(0), 0
    junk = ["", "null", "[]", "{}", "NaN", "1e999", "-1", "0", "true", '"x"', "<a/>", ",", "9" * 400]
    for _ in range(150):
        tokens = re.findall(r'"\w*"|[-\w.]+|.', FILES[kind], re.DOTALL)
        tokens[rng.integers(len(tokens))] = rng.choice(junk)
        try:
            assert load("".join(tokens), cell_m=20).airspace.contains((0, 0))
        except RadiomapError:
            refused += 1
    assert 0 < refused < 150


def test_a_circle_that_follows_the_vehicles_home_is_refused(tmp_path):
    (tmp_path / "site.plan").write_text(plan().replace('"circle":', '"homeCentered": true, "circle":'))
    with pytest.raises(RadiomapError, match="fixed centre"):
        load_area(SiteSettings(fence=str(tmp_path / "site.plan")))


def test_a_damaged_kmz_gives_a_site_or_a_named_error(load):
    sound = zipped({"doc.kml": kml()})
    for place in [*range(60), *range(len(sound) - 90, len(sound))]:
        with suppress(RadiomapError):
            load(sound[:place] + b"\xff" + sound[place + 1 :], cell_m=20)
