"""A GeoTIFF of the ground's height, in any projection, as a raster in the site's metres."""

import warnings
from pathlib import Path

import numpy as np
import rasterio
from rasterio.errors import NotGeoreferencedWarning
from rasterio.warp import Resampling, reproject, transform_bounds
from scipy import ndimage

from radiomap_ros.arrays import Floats
from radiomap_ros.errors import RadiomapError
from radiomap_ros.site.datum import Datum
from radiomap_ros.site.grid import Grid
from radiomap_ros.site.raster import Raster
from radiomap_ros.store.parsing import parsing

_STEP_M = (2.0, 5.0)  # the finest, and the coarsest on a site that is small enough
_MOST_ACROSS = 640
_ON_EARTH_M = (-450.0, 8900.0)  # anything else stands for a gap
_SPIKE_M = 0.5
_SPIKE_CELLS = 7  # across: the ground whose slope a spike stands out from
_FOOT_M = 0.3048
_FEET = ("ft", "foot", "feet", "us survey foot", "us-ft", "ftus", "foot_us")


def read_terrain(path: Path, datum: Datum, bounds_m: Floats) -> Raster:
    """Heights above sea level within `bounds_m` (west, south, east, north). They are NaN where the file has none."""
    if not path.is_file():
        raise RadiomapError(f"there is no terrain file {path}")
    with parsing(f"{path} cannot be read as a GeoTIFF of the terrain"):
        quietly = warnings.catch_warnings(category=NotGeoreferencedWarning, action="ignore")
        with quietly, rasterio.open(path.resolve(), driver="GTiff") as file:
            _check(file)
            terrain = _resampled(file, datum, bounds_m)
    if np.isnan(terrain.values).all():
        raise RadiomapError(f"{path} has no heights near {datum.latitude:.5f}, {datum.longitude:.5f}")
    return terrain


def _check(file: rasterio.DatasetReader) -> None:
    if not file.crs or file.transform.is_identity:
        raise ValueError("it has no coordinate reference system, so nothing says where it lies")
    if file.count > 2:
        raise ValueError(f"it has {file.count} bands, as a picture does; heights come in one")


def _resampled(file: rasterio.DatasetReader, datum: Datum, bounds_m: Floats) -> Raster:
    """Bilinear, except that nothing thin is lost from a fine file: a cell with a spike takes its highest point."""
    low_m, high_m = bounds_m.reshape(2, 2)
    west, south, east, north = transform_bounds(datum.crs, file.crs, *bounds_m)
    pixel_m = float(min(np.divide(file.res, [abs(east - west), abs(north - south)]) * (high_m - low_m)))
    step_m = max(float(np.clip(round(pixel_m), *_STEP_M)), np.ceil((high_m - low_m).max() / _MOST_ACROSS))
    origin_m = np.floor(low_m / step_m) * step_m
    grid = Grid(tuple(np.ceil((high_m - origin_m) / step_m)[::-1]), (step_m, step_m), tuple(origin_m))

    def warped(resampling: Resampling) -> Floats:
        values = np.full(grid.shape, np.nan)
        north_up = rasterio.Affine(step_m, 0, origin_m[0], 0, -step_m, grid.bounds_m[3])
        target = {"dst_transform": north_up, "dst_crs": datum.crs, "dst_nodata": np.nan}
        reproject(rasterio.band(file, 1), values, resampling=resampling, **target)
        return (values[::-1] * file.scales[0] + file.offsets[0]) * _unit_m(file)

    height_m = warped(Resampling.bilinear)
    highest_m = warped(Resampling.max)
    if pixel_m < 2 * step_m:
        slope_m = ndimage.median_filter(np.nan_to_num(highest_m - height_m), _SPIKE_CELLS)
        height_m = np.where(highest_m - height_m > 2 * slope_m + _SPIKE_M, highest_m, height_m)
    # A void that the file does not declare would otherwise be blended into a pit around it.
    sound = (warped(Resampling.min) > _ON_EARTH_M[0]) & (highest_m < _ON_EARTH_M[1])
    if not (sound | np.isnan(height_m)).all():
        sound = ndimage.minimum_filter(sound, 2 * int(pixel_m / step_m) + 3)
    return Raster(grid, np.where(sound, height_m, np.nan).astype(np.float32).astype(float))


def _unit_m(file: rasterio.DatasetReader) -> float:
    """The band's own unit, or that of a vertical axis, or else that of the horizontal ones."""
    from pyproj import CRS

    if file.units[0]:
        return _FOOT_M if file.units[0].lower() in _FEET else 1.0
    crs = CRS.from_wkt(file.crs.to_wkt())
    if upward := [axis for axis in crs.axis_info if axis.direction == "up"]:
        return upward[0].unit_conversion_factor
    if crs.is_projected and crs.axis_info[0].unit_conversion_factor != 1:
        raise ValueError(
            "its coordinates are in feet, and nothing says whether its heights are: "
            "state that with `gdal_edit -units ft` or `-units m`"
        )
    return 1.0
