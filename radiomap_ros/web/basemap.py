"""A user's GeoTIFF, as a picture in the site's metres."""

import base64
import io
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from PIL import Image
from rasterio.enums import ColorInterp, Resampling
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.vrt import WarpedVRT

from radiomap_ros.arrays import Bools
from radiomap_ros.errors import RadiomapError
from radiomap_ros.site.site import Site

_MOST_PIXELS = 2000  # across
_BORDER_SHARE = 0.15


def basemap_of(path: Path, site: Site) -> dict[str, Any]:
    """Its `bounds` and its `image`, which is a data address."""
    if site.datum is None:
        raise RadiomapError("a basemap needs the run's place on the Earth: give --origin LAT,LON")
    if not path.is_file():
        raise RadiomapError(f"there is no basemap file {path}")
    low_m, high_m = np.reshape(site.grid.bounds_m, (2, 2))
    border_m = _BORDER_SHARE * (high_m - low_m).max()
    size_m = high_m - low_m + 2 * border_m
    pixel_m = size_m.max() / _MOST_PIXELS
    width, height = np.ceil(size_m / pixel_m).astype(int).tolist()
    west = low_m[0] - border_m
    north = high_m[1] + border_m
    view = {"crs": site.datum.crs, "transform": rasterio.Affine(pixel_m, 0, west, 0, -pixel_m, north)}
    try:
        quietly = warnings.catch_warnings(category=NotGeoreferencedWarning, action="ignore")
        with quietly, rasterio.open(path.resolve(), driver="GTiff") as file:
            colours, known = _warped(file, view | {"width": width, "height": height})
    except (RasterioError, rasterio._err.CPLE_BaseError, ValueError) as error:
        raise RadiomapError(f"{path} cannot be read as a GeoTIFF basemap: {error}") from None
    picture = io.BytesIO()
    Image.fromarray(np.where(known[..., None], colours, 255).astype(np.uint8)).save(picture, "jpeg", quality=80)
    bounds_m = [west, north - height * pixel_m, west + width * pixel_m, north]
    return {"bounds": bounds_m, "image": f"data:image/jpeg;base64,{base64.b64encode(picture.getvalue()).decode()}"}


def _warped(file: rasterio.DatasetReader, view: dict[str, Any]) -> tuple[np.ndarray, Bools]:
    """`[row, column, 3]` from 0 to 255, and where the file has any."""
    if not file.crs or file.transform.is_identity:
        raise ValueError("it has no coordinate reference system, so nothing says where it lies")
    paletted = file.colorinterp[0] is ColorInterp.palette
    masked = ColorInterp.alpha in file.colorinterp or file.nodata is not None
    resampling = Resampling.nearest if paletted else Resampling.bilinear
    with WarpedVRT(file, resampling=resampling, add_alpha=not masked, **view) as warped:
        bands = warped.read([1, 2, 3] if file.count >= 3 else [1] * 3).transpose(1, 2, 0)
        known = (warped.read_masks(1) if masked else warped.read(warped.count)) > 0
    known &= np.isfinite(bands).all(2)
    if not known.any():
        raise ValueError("it shows no part of this site")
    if paletted:
        return np.array(list(file.colormap(1).values()))[bands[..., 0], :3], known
    if bands.dtype == np.uint8:
        return bands, known
    return np.interp(bands, np.percentile(bands[known], [1, 99]), [0, 255]), known
