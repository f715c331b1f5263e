"""A made-up mast whose level depends on height, flights through its volume, and a hill with two buildings."""

import json

import numpy as np
import pandas as pd
import rasterio.warp
import shapely
from recordings import HOME

from radiomap_ros import Grid
from radiomap_ros.sim.world import World

MAST_M = np.array([-60.0, 90, 20])
MAST = (*HOME.to_degrees(MAST_M[:2]).tolist(), 20.0)
TOWER, SHED, UNKNOWN = shapely.box(60, 40, 80, 110), shapely.box(140, 20, 170, 50), shapely.box(150, 110, 170, 130)
FENCE = shapely.box(-30, -30, 260, 180)


def true_dbm(xyz_m):
    """Path loss, and a beam that is weaker above it."""
    east, north, up = (np.asarray(xyz_m) - MAST_M).T
    across = np.hypot(east, north)
    beam = 6 * np.cos(7 * np.arctan2(up, across)) + 4 * np.cos(3 * np.arctan2(north, east))
    return -30 - 22 * np.log10(np.hypot(across, up)) + beam


def lanes_m(heights_m, lanes=6, step_m=8):
    east = np.arange(0, 241.0, step_m)
    rows = [(k, north, up) for up in heights_m for k, north in enumerate(np.linspace(0, 150, lanes))]
    return np.concatenate([np.c_[east[:: (-1) ** k], np.tile([north, up], (len(east), 1))] for k, north, up in rows])


def log_of(xyz_m, extra_db=0.0, name="rel_alt", noise_db=1.0, seed=0):
    lat, lon = HOME.to_degrees(xyz_m[:, :2]).T
    levels = true_dbm(xyz_m) + extra_db + np.random.default_rng(seed).normal(0, noise_db, len(xyz_m))
    return pd.DataFrame({"lat": lat, "lon": lon, name: xyz_m[:, 2], "rss": levels})


def probes_m(low_m, high_m, count=400):
    return np.random.default_rng(1).uniform((0, 0, low_m), (240, 150, high_m), (count, 3))


def volume_world():
    """Three levels, a block that only the top one clears, and a spire that none does."""
    grid, levels_m = Grid((20, 30), (8.0, 8.0)), (30.0, 45.0, 60.0)
    surface_m = np.zeros(grid.shape)
    surface_m[4:14, 10:14], surface_m[15:17, 22:24] = 50, 90
    places_m = np.c_[np.tile(grid.centres(), (3, 1)), np.repeat(levels_m, grid.size)]
    rss_dbm = true_dbm(places_m).reshape(1, 3, *grid.shape)
    blocked = surface_m > np.reshape(levels_m, (3, 1, 1))
    return World(grid, 30.0, rss_dbm, rss_dbm < 0, MAST_M[None], blocked, levels_m[1:], surface_m)


def ground_m(xy_m):
    return 410 + 35 * np.exp(-(((np.asarray(xy_m) - (200, 80)) / 110) ** 2).sum(-1))


def terrain_file(path, crs="EPSG:4326", change=lambda heights: heights, **profile):
    west, south, east, north = rasterio.warp.transform_bounds(HOME.crs, crs, -200, -200, 450, 400)
    placing = rasterio.transform.from_bounds(west, south, east, north, 130, 120)
    places = rasterio.transform.xy(placing, *np.indices((120, 130)).reshape(2, -1))
    heights = change(ground_m(np.transpose(rasterio.warp.transform(crs, HOME.crs, *places))).reshape(120, 130))
    with rasterio.open(path, "w", "GTiff", 130, 120, 1, crs, placing, heights.dtype, **profile) as file:
        file.write(heights, 1)
    return path


def feature(shape, **properties):
    degrees = shapely.transform(shape, lambda xy_m: HOME.to_degrees(xy_m)[:, ::-1])
    return {"type": "Feature", "properties": properties, "geometry": shapely.geometry.mapping(degrees)}


def features_file(path, *features):
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def buildings_file(folder):
    heights = [(TOWER, {"height": "38"}), (SHED, {"building:levels": "1"}), (UNKNOWN, {})]
    return features_file(folder / "buildings.geojson", *(feature(s, building="yes", **tags) for s, tags in heights))


def site_settings(folder, levels_m=(25, 45, 65)):
    fence = features_file(
        folder / "fence.json", feature(FENCE, name="fence"), feature(shapely.Point(0, 0), name="home")
    )
    files = {"fence": fence, "terrain": terrain_file(folder / "hill.tif"), "buildings": buildings_file(folder)}
    return {f"site.{key}": str(path) for key, path in files.items()} | {
        "site.levels_m": list(levels_m),
        "site.cell_m": 10,
    }


def from_buildings_m(xyz_m):
    """The least distance of points above sea level."""
    gaps_m = []
    for outline, height_m in [(TOWER, 38), (SHED, 4), (UNKNOWN, np.inf)]:
        over_m = xyz_m[:, 2] - height_m - ground_m(shapely.get_coordinates(outline)).max()
        gaps_m.append(np.hypot(shapely.distance(outline, shapely.points(xyz_m[:, :2])), over_m.clip(0)).min())
    return min(gaps_m)
