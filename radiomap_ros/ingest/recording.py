"""Recorded logs, merged into one site and one batch of readings."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike

from radiomap_ros.arrays import Floats
from radiomap_ros.errors import RadiomapError
from radiomap_ros.ingest.altitudes import common_zero, levels_over, survey_levels
from radiomap_ros.ingest.framing import LEVELS_PER_CHANNEL, frame, sites_of, strays
from radiomap_ros.ingest.grounding import based, on_scenery
from radiomap_ros.ingest.logs.log import Log, check_size
from radiomap_ros.ingest.merging import check_metres, datum_of, merged
from radiomap_ros.ingest.sites import load_area
from radiomap_ros.readings import ALTITUDE_TOLERANCE_M, Readings
from radiomap_ros.settings.model import ModelSettings
from radiomap_ros.settings.settings import Settings
from radiomap_ros.site.datum import Datum, moved
from radiomap_ros.site.grid import MAX_CELLS
from radiomap_ros.site.heights import NO_HEIGHTS, Above, Heights
from radiomap_ros.site.site import Site, levels_of
from radiomap_ros.text import find_transmitter

_FARTHEST_MAST_M = 500e3
_EXTENT_MARGIN_M = 20.0
_ALOFT_M = 20.0  # above the terrain, and the spread of such heights that makes a volume
Home = tuple[float, float]


@dataclass(frozen=True)
class Choices:
    """What the user settles; the rest is chosen from the data."""

    origin: Datum | None = None
    cell_m: float | None = None
    extent: Sequence[float] | None = None  # two opposite corners, in the logs' own coordinates
    altitude_m: float | None = None
    blend_altitudes: bool = False
    transmitters: Sequence[str] = ()


class Recording:
    """`readings` are in the order taken, and `usable` are those on the map and at its altitude.

    `transmitters` are those that get maps of their own, the most often read first. `devices` are in the logs' order.
    """

    def __init__(self, logs: Sequence[Log], settings: Settings, choices: Choices) -> None:
        self.dropped: Counter[str] = sum((log.dropped for log in logs), Counter())
        self.notes = [f"{log.name}: {note}" for log in logs if not len(log.rows) for note in log.notes]
        self._need(sum(len(log.rows) for log in logs))
        logs = [log for log in logs if len(log.rows)]
        self.in_degrees = any("lat" in log.rows for log in logs)
        self._datum = choices.origin or datum_of(logs)
        for log in logs:
            check_metres(log, self._datum, bool(choices.origin), bool(choices.cell_m))
        extent_m = np.sort(self.to_metres(choices.extent), axis=0) if choices.extent else None
        logs, self._scenery = on_scenery(logs, settings.site, self._datum, extent_m)
        self.notes += [f"{log.name}: {note}" for log in logs for note in log.notes]
        self.readings = merged(logs, self._datum)
        self.dropped += Counter({"also in an earlier log": sum(len(log.rows) for log in logs) - len(self.readings)})
        if choices.transmitters:
            names = list(dict.fromkeys(self.readings.transmitter))
            wanted = [find_transmitter(text, names) for text in choices.transmitters]
            chosen = pd.Series(self.readings.transmitter).isin(wanted)
            self._drop("another transmitter", ~chosen & ~self.readings.no_service)
        self.tolerance_m = settings.model.altitude_tolerance_m
        above = common_zero(logs, choices.blend_altitudes)
        self.site, self.home_m = self._site(logs, settings, choices, above)
        self.usable = self.site.grid.contains(self.readings.xy_m)
        self.usable &= ~self.site.off_level(self.readings.z, self.tolerance_m)
        if not self.usable.any():
            raise RadiomapError("no reading lies within the map's extent and at its altitude")
        self.heights = self._heights(above)
        self.transmitters = self._most_read(settings.model.most_transmitters)
        self.devices = self._devices(logs)
        if self.site.free.size * len(self.transmitters) > MAX_CELLS:
            raise RadiomapError(
                f"{self.site.free.size:,} cells × {len(self.transmitters)} transmitters are over the limit of "
                f"{MAX_CELLS:,}: use a larger --cell, or choose with --transmitter"
            )

    @property
    def track_m(self) -> Floats:
        """Without what lies far off the map, such as a bench test."""
        xy_m = self.readings.xy_m
        low_m, high_m = np.reshape(self.site.grid.bounds_m, (2, 2))
        near = (abs(xy_m - (low_m + high_m) / 2) < 1.5 * (high_m - low_m).max()).all(1)
        points_m = self.site.points_of(self.readings)
        return points_m[near & np.isfinite(points_m).all(1)]

    def to_metres(self, pairs: ArrayLike) -> Floats:
        """`[n, 2]` site metres of pairs in the logs' own coordinates: latitude and longitude, or x and y."""
        first, second = np.reshape(pairs, (-1, 2)).astype(float).T
        if not (self.in_degrees and self._datum):
            return np.c_[first, second]
        if abs(first).max() > 90 or abs(second).max() > 180:
            raise RadiomapError(f"the log is in degrees, so {pairs!s} must be latitude and longitude too")
        return self._datum.to_metres(first, second)

    def placed_mast(self, name: str, position: Sequence[float]) -> tuple[str, list[float]]:
        """A mast's transmitter and site metres, from a part of that name and the logs' own coordinates."""
        if not name and len(self.transmitters) > 1:
            raise RadiomapError("there are several transmitters, so write --tx-position NAME=X,Y,Z")
        xy_m = self.to_metres(position[:2])[0]
        if not np.linalg.norm(xy_m - self.home_m) < _FARTHEST_MAST_M:
            raise RadiomapError(
                f"--tx-position {position} is over {_FARTHEST_MAST_M / 1000:g} km from the readings: "
                "use the log's own coordinates"
            )
        return find_transmitter(name, self.transmitters), [*xy_m.tolist(), position[2]]

    def _site(self, logs: Sequence[Log], settings: Settings, choices: Choices, above: Above) -> tuple[Site, Home]:
        """Journals of one site keep its grid, unless the user asks for another. A journal's airspace is always kept."""
        journals = [log for log in logs if log.site]
        sites = [log.site for log in journals if log.site and log.site.datum in (self._datum, None)]
        one_site = len(sites) == len(logs) and all(site.same_as(sites[0]) for site in sites)
        files = settings.site.fence or settings.site.terrain or settings.site.buildings
        if one_site and not (choices.cell_m or choices.extent or files):
            chosen = choices.blend_altitudes or choices.altitude_m is not None
            if not chosen and sites[0].levels_m:
                self.tolerance_m = max(self.tolerance_m, logs[0].heights.high_m - sites[0].levels_m[-1])
            levels_m = levels_of(choices.altitude_m) if chosen else sites[0].levels_m
            lowest = None if chosen else sites[0].lowest
            return replace(sites[0], levels_m=levels_m, lowest=lowest, datum=self._datum), logs[0].home_m
        readings, bounds_m = self._within_extent(choices, bool(settings.site.fence))
        levels_m = self._levels_m(readings, settings.model, choices, above)
        home_m: Home = tuple(readings.xy_m[0])
        if settings.site.fence:
            site, home_m = self._fenced(settings, choices, home_m)
        else:
            channels = min(len(set(readings.transmitter)), settings.model.most_transmitters)
            channels *= max(len(levels_m) // LEVELS_PER_CHANNEL, 1)
            site = Site.of_grid(frame(readings.xy_m, channels, choices.cell_m, bounds_m), None, None, self._datum)
        site = replace(site, levels_m=levels_m, scenery=based(self._scenery, readings.z, above, self.notes))
        flown = next((log for log in journals if log.site and log.site.restricted), None)
        if flown is None:
            return site, home_m
        return _within_airspace_of(flown, site), home_m if settings.site.fence else _home_of(flown, site)

    def _within_extent(self, choices: Choices, fenced: bool) -> tuple[Readings, Floats | None]:
        if not choices.extent:
            self._drop("a stray position, far from all the rest", strays(self.readings.xy_m))
            return self.readings if fenced else self._at_one_site(), None
        bounds_m = np.sort(self.to_metres(choices.extent), axis=0)
        xy_m = self.readings.xy_m
        readings = self.readings[((xy_m >= bounds_m[0]) & (xy_m <= bounds_m[1])).all(1)]
        if not len(readings) or not np.diff(bounds_m, axis=0).all():
            raise RadiomapError("no reading lies within --extent, which takes two opposite corners")
        return readings, bounds_m

    def _at_one_site(self) -> Readings:
        xy_m = self.readings.xy_m
        main, *others = sites_of(xy_m)
        if others:
            extents = " or ".join(self._extent(xy_m[site]) for site in (main, *others[:3]))
            raise RadiomapError(f"the readings lie at separate sites: choose one with --extent, such as {extents}")
        if not main.all():
            self.notes.append(
                f"{np.sum(~main):,} readings lie far from the site, and were left off the map; "
                f"--extent {self._extent(xy_m[~main])} maps those"
            )
        return self.readings[main]

    def _extent(self, xy_m: Floats) -> str:
        corners = np.array([xy_m.min(0) - _EXTENT_MARGIN_M, xy_m.max(0) + _EXTENT_MARGIN_M])
        corners = self._datum.to_degrees(corners).round(5) if self.in_degrees and self._datum else corners.round()
        return ",".join(f"{value:.10g}" for value in corners.flat)

    def _levels_m(
        self, readings: Readings, settings: ModelSettings, choices: Choices, above: Above
    ) -> tuple[float, ...]:
        levels_m = levels_of(choices.altitude_m)
        if not np.isfinite(readings.z).any():
            return levels_m
        low_m, high_m = np.nanpercentile(readings.z, [1, 99])
        if not (levels_m or choices.blend_altitudes):
            # Heights that were worked out from the terrain are as rough as a satellite's.
            kind = Above.SEA if self._scenery.terrain else above
            levels_m, tolerance_m = survey_levels(readings, kind, self.tolerance_m)
            if settings.altitude_tolerance_m == ALTITUDE_TOLERANCE_M:
                self.tolerance_m = tolerance_m
            if self._scenery.terrain and not levels_m and min(np.nanmedian(readings.z), high_m - low_m) > _ALOFT_M:
                levels_m = levels_over(readings.z)
        if not levels_m:
            heights = f"heights from {low_m:.0f} to {high_m:.0f} m {above}"
            self.notes.append(f"{heights} were mapped together as one surface; --altitude keeps one")
        return levels_m

    def _heights(self, above: Above) -> Heights:
        z_m = self.readings.z[self.usable & np.isfinite(self.readings.z)]
        if self.site.levels_m:
            z_m = np.array(self.site.levels_m)
        if not len(z_m):
            return NO_HEIGHTS
        return Heights(float(z_m.min() - self.tolerance_m), float(z_m.max() + self.tolerance_m), above)

    def _devices(self, logs: Sequence[Log]) -> list[str]:
        used = set(self.readings.device[self.usable])
        given = (name for log in logs for name in (log.rows["device"].unique() if "device" in log.rows else [""]))
        return [name for name in dict.fromkeys(given) if name in used]

    def _most_read(self, most: int) -> list[str]:
        counts = Counter(self.readings.transmitter[self.usable & ~self.readings.no_service])
        if len(counts) > most:
            self.notes.append(
                f"all {len(counts):,} transmitters count toward the strongest level and the best server, and the "
                f"{most} most often read have maps of their own; --transmitter chooses others"
            )
        return sorted(counts, key=lambda name: (-counts[name], name))[:most] or [""]

    def _fenced(self, settings: Settings, choices: Choices, first_m: Home) -> tuple[Site, Home]:
        """The fence's own site. Logs in local metres count from its take-off point."""
        if choices.extent:
            raise RadiomapError("site.fence gives the map's extent, so it takes no --extent")
        cell_m = choices.cell_m or settings.site.cell_m
        fence = settings.site.model_copy(update={"cell_m": cell_m, "terrain": "", "buildings": ""})
        area = load_area(fence, self._datum, tuple(self._datum.to_degrees(first_m)) if self._datum else ())
        return area.site, area.home_m

    def _drop(self, reason: str, rows: ArrayLike) -> None:
        self.dropped += Counter({reason: int(np.count_nonzero(rows))})
        self.readings = self.readings[~np.asarray(rows)]

    def _need(self, count: int) -> None:
        check_size("the logs together", count)
        if not count:
            reasons = "; ".join(f"{number:,} with {reason}" for reason, number in self.dropped.items())
            raise RadiomapError(f"no row is a usable reading ({reasons or 'there are none'})")


def _within_airspace_of(journal: Log, site: Site) -> Site:
    """The site, with a journal's airspace and area to map carried over into its metres."""
    own = journal.site
    assert own
    region = shapely.transform(own.airspace.region, lambda xy_m: moved(xy_m, own.datum, site.datum))
    if site.airspace_wkt:
        return replace(site, airspace_wkt=site.airspace.region.intersection(region).wkt)
    weights = own.weights_at(moved(site.grid.centres(), site.datum, own.datum)).reshape(site.grid.shape)
    return replace(site, airspace_wkt=region.wkt, weights=weights if weights.any() else site.weights)


def _home_of(journal: Log, site: Site) -> Home:
    assert journal.site
    return tuple(moved(np.array(journal.home_m), journal.site.datum, site.datum))
