"""Logs on their terrain and among their buildings: heights above the ground, whatever they counted from."""

from dataclasses import replace

import numpy as np

from radiomap_ros.arrays import Floats
from radiomap_ros.errors import RadiomapError
from radiomap_ros.ingest.framing import sites_of, strays
from radiomap_ros.ingest.logs.log import Log
from radiomap_ros.ingest.merging import places_m
from radiomap_ros.ingest.scenery import load_scenery
from radiomap_ros.ingest.sites import given_home_m, load_drawing
from radiomap_ros.settings.site import SiteSettings
from radiomap_ros.site.datum import Datum
from radiomap_ros.site.heights import Above, Heights
from radiomap_ros.site.raster import Raster
from radiomap_ros.site.scenery import Scenery
from radiomap_ros.site.site import HAND_HEIGHT_M

_DEEPEST_M = -20.0  # that errors of the altimeter and the terrain put a reading under the ground
_HIGHEST_M = 250.0
_ALIKE_M = 5.0
_FIRST_ROWS = 3


def on_scenery(
    logs: list[Log], settings: SiteSettings, datum: Datum | None, extent_m: Floats | None
) -> tuple[list[Log], Scenery]:
    """The settings' scenery, or else a journal's. With terrain, the logs' heights then count from that."""
    scenery = next((log.site.scenery for log in logs if log.site and log.site.datum == datum), Scenery())
    if not (settings.terrain or settings.buildings or scenery.terrain):
        return logs, scenery
    places = [places_m(log, datum) for log in logs]
    bounds_m = _map_bounds_m(np.concatenate(places), settings, datum) if extent_m is None else extent_m.ravel()
    scenery = scenery.updated(load_scenery(settings, datum, bounds_m))
    if not (scenery.terrain and datum):
        return logs, scenery
    home_m = given_home_m(settings, datum)
    pairs = zip(logs, places, strict=True)
    return [_grounded(log, xy_m, scenery.terrain, datum, bounds_m, home_m) for log, xy_m in pairs], scenery


def based(scenery: Scenery, z_m: Floats, above: Above, notes: list[str]) -> Scenery:
    """Buildings stand on the ground. Where heights count from the sea, only the lowest readings show where that is."""
    if scenery.terrain or not (scenery.buildings and np.isfinite(z_m).any()):
        return scenery
    lowest_m = float(np.nanpercentile(z_m, 1))
    if not (above is Above.SEA or (above is Above.UNKNOWN and lowest_m > _HIGHEST_M)):
        return scenery
    notes.append(f"the ground was taken to lie at the lowest readings, {lowest_m:.0f} m; --terrain would tell")
    return replace(scenery, base_m=lowest_m - HAND_HEIGHT_M)


def _map_bounds_m(xy_m: Floats, settings: SiteSettings, datum: Datum | None) -> Floats:
    if settings.fence and datum:
        return np.array(load_drawing(settings, datum).fence.bounds)
    xy_m = xy_m[~strays(xy_m)]
    xy_m = xy_m[sites_of(xy_m)[0]]
    return np.r_[xy_m.min(0), xy_m.max(0)]


def _grounded(log: Log, xy_m: Floats, terrain: Raster, datum: Datum, bounds_m: Floats, home_m: Floats | None) -> Log:
    """`xy_m` are its rows in the site's metres. Those beyond `bounds_m` will not be mapped, and need no terrain."""
    on_map = ((xy_m >= bounds_m[:2]) & (xy_m <= bounds_m[2:])).all(1)
    if "z" not in log.rows or not log.rows["z"][on_map].count() or log.heights.above is Above.GROUND:
        return log
    if log.site and log.site.datum == datum:
        home_m = np.array(log.home_m)
    take_off_m = np.median(xy_m[~strays(xy_m)][:_FIRST_ROWS], 0) if home_m is None else home_m
    places = np.vstack([xy_m, take_off_m])
    ground_m = np.where(terrain.grid.contains(places), terrain.at(places), np.nan)
    base_m = ground_m[-1]
    from_sea_m = log.rows["z"].to_numpy() - ground_m[:-1]
    heights_m = {Above.SEA: from_sea_m, Above.TAKE_OFF: from_sea_m + base_m}
    above = _likely_zero(log, heights_m) if log.heights.above is Above.UNKNOWN else log.heights.above
    if (lost := np.isnan(ground_m) & np.r_[on_map, above is Above.TAKE_OFF]).any():
        latitude, longitude = datum.to_degrees(places[lost.argmax()])
        raise RadiomapError(
            f"the terrain has a gap, or ends, at {latitude:.5f}, {longitude:.5f}, under {log.name}: give terrain "
            "that covers the whole track, and its take-off point"
        )
    note = f"its heights were taken as {above}, and turned into heights above the terrain"
    if above is Above.TAKE_OFF:
        note += "; it took off at {:.5f}, {:.5f}, {:.0f} m above the sea".format(*datum.to_degrees(take_off_m), base_m)
    rows = log.rows.assign(z=heights_m[above])
    return replace(log, rows=rows, heights=Heights(above=Above.GROUND), notes=[*log.notes, note])


def _likely_zero(log: Log, heights_m: dict[Above, Floats]) -> Above:
    """The one by which the vehicle was neither under the ground nor far above it."""
    known = {above: z_m[np.isfinite(z_m)] for above, z_m in heights_m.items()}
    if not len(known[Above.SEA]):
        return Above.SEA
    ranges_m = {above: np.quantile(z_m, [0.02, 0.98]) for above, z_m in known.items() if len(z_m)}
    fitting = [above for above, (low_m, high_m) in ranges_m.items() if low_m > _DEEPEST_M and high_m < _HIGHEST_M]
    if len(fitting) == 1 or (fitting and np.ptp([ranges_m[above][0] for above in fitting]) < _ALIKE_M):
        return fitting[0]
    verdict = (
        "both sea level and the take-off point fit" if fitting else "neither sea level nor the take-off point fits"
    )
    raise RadiomapError(
        f"{log.name} does not say what its heights count from, and over this terrain {verdict}: "
        "rename the column to alt_msl, rel_alt or agl"
    )
