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
from radiomap_ros.ingest.framing import frame, strays, survey_altitude
from radiomap_ros.ingest.logs.log import Log, check_size
from radiomap_ros.ingest.sites import load_area
from radiomap_ros.readings import Readings
from radiomap_ros.settings.model import ModelSettings
from radiomap_ros.settings.settings import Settings
from radiomap_ros.site.datum import Datum
from radiomap_ros.site.grid import MAX_CELLS
from radiomap_ros.site.site import Site, levels_of
from radiomap_ros.text import find_transmitter

_FARTHEST_MAST_M = 500e3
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
    """`readings` are in the order taken. `transmitters` are those to map, the most often read first."""

    def __init__(self, logs: Sequence[Log], settings: Settings, choices: Choices) -> None:
        self.dropped: Counter[str] = sum((log.dropped for log in logs), Counter())
        self.notes = [f"{log.name}: {note}" for log in logs for note in log.notes]
        self._need(sum(len(log.rows) for log in logs))
        logs = [log for log in logs if len(log.rows)]
        self.in_degrees = any("lat" in log.rows for log in logs)
        self._datum = choices.origin or _datum_of(logs)
        self.readings = self._merged(logs, choices)
        if choices.transmitters:
            names = list(dict.fromkeys(self.readings.transmitter))
            wanted = [find_transmitter(text, names) for text in choices.transmitters]
            self._drop("another transmitter", ~pd.Series(self.readings.transmitter).isin(wanted))
        self.site, self.home_m = self._site(logs, settings, choices)
        usable = self.site.grid.contains(self.readings.xy_m)
        if self.site.altitude_m is not None:
            usable &= ~(abs(self.readings.z - self.site.altitude_m) > settings.model.altitude_tolerance_m)
        if not usable.any():
            raise RadiomapError("no reading lies within the map's extent and at its altitude")
        counts = Counter(self.readings.transmitter[usable])
        self.transmitters = sorted(counts, key=lambda name: (-counts[name], name))[: settings.model.most_transmitters]
        if self.site.grid.size * len(self.transmitters) > MAX_CELLS:
            raise RadiomapError(
                f"{self.site.grid.size:,} cells × {len(self.transmitters)} transmitters are over the limit of "
                f"{MAX_CELLS:,}: use a larger --cell, or choose with --transmitter"
            )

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

    def _merged(self, logs: Sequence[Log], choices: Choices) -> Readings:
        parts = []
        for number, log in enumerate(logs):
            rows = log.rows.copy()
            own = log.site and log.site.datum
            if "lat" in rows and self._datum:
                rows[["x", "y"]] = self._datum.to_metres(rows["lat"].to_numpy(), rows["lon"].to_numpy())
            elif own:
                rows[["x", "y"]] = _moved(rows[["x", "y"]].to_numpy(), own, self._datum)
            elif not own and not choices.origin and self._datum:
                raise RadiomapError(f"{log.name} is in local metres and others in degrees: place it with --origin")
            elif not choices.cell_m and _look_like_degrees(rows[["x", "y"]].to_numpy()):
                raise RadiomapError(
                    f"{log.name}: x and y look like degrees. If so, give --column lon=x --column lat=y; if they are "
                    "metres, give --cell"
                )
            if number and "source" in rows:  # separate surveys may number their readings alike
                rows["source"] += f" ({number + 1})"
            given = {"source": log.name, "boot": number, "flight": number, "sequence": rows.index, **dict(rows.items())}
            parts.append(Readings.of(**{name: given[name] for name in Readings.of().columns() if name in given}))
        self.readings = Readings.joined(parts)
        table = pd.DataFrame(self.readings.columns())[["time_s", "x", "y", "rss_dbm", "transmitter"]]
        table["log"] = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        order = np.argsort(table.groupby("log")["time_s"].ffill().fillna(-np.inf).to_numpy(), kind="stable")
        if len(logs) > 1:  # exports overlap; within one log, equal rows are separate readings
            table["turn"] = table.groupby(list(table), dropna=False).cumcount()
            repeated = table.drop(columns="log").duplicated().to_numpy()
            self.dropped += Counter({"also in an earlier log": int(repeated.sum())})
            order = order[~repeated[order]]
        return self.readings[order]

    def _site(self, logs: Sequence[Log], settings: Settings, choices: Choices) -> tuple[Site, Home]:
        """Journals of one site keep its grid, unless the user asks for another. A journal's airspace is always kept."""
        journals = [log for log in logs if log.site]
        sites = [log.site for log in journals if log.site and log.site.datum in (self._datum, None)]
        one_site = len(sites) == len(logs) and all(site.same_as(sites[0]) for site in sites)
        if one_site and not (choices.cell_m or choices.extent or settings.site.fence):
            chosen = choices.blend_altitudes or choices.altitude_m is not None
            levels_m = levels_of(choices.altitude_m) if chosen else sites[0].levels_m
            return replace(sites[0], levels_m=levels_m, datum=self._datum), logs[0].home_m
        readings, bounds_m = self._within_extent(choices)
        altitude_m = self._altitude_m(readings, settings.model, choices)
        home_m: Home = tuple(readings.xy_m[0])
        if settings.site.fence:
            site, home_m = self._fenced(settings, choices, home_m)
            site = replace(site, levels_m=levels_of(altitude_m))
        else:
            channels = min(len(set(readings.transmitter)), settings.model.most_transmitters)
            site = Site.of_grid(frame(readings.xy_m, channels, choices.cell_m, bounds_m), None, altitude_m, self._datum)
        flown = next((log for log in journals if log.site and log.site.restricted), None)
        if flown is None:
            return site, home_m
        return _within_airspace_of(flown, site), home_m if settings.site.fence else _home_of(flown, site)

    def _within_extent(self, choices: Choices) -> tuple[Readings, Floats | None]:
        if not choices.extent:
            self._drop("a stray position, far from all the rest", strays(self.readings.xy_m))
            return self.readings, None
        bounds_m = np.sort(self.to_metres(choices.extent), axis=0)
        xy_m = self.readings.xy_m
        readings = self.readings[((xy_m >= bounds_m[0]) & (xy_m <= bounds_m[1])).all(1)]
        if not len(readings) or not np.diff(bounds_m, axis=0).all():
            raise RadiomapError("no reading lies within --extent, which takes two opposite corners")
        return readings, bounds_m

    def _altitude_m(self, readings: Readings, settings: ModelSettings, choices: Choices) -> float | None:
        altitude_m = choices.altitude_m
        if altitude_m is None and not choices.blend_altitudes:
            altitude_m = survey_altitude(readings.xy_m, readings.z, settings.altitude_tolerance_m)
        if altitude_m is None and np.isfinite(readings.z).any():
            low_m, high_m = np.nanpercentile(readings.z, [1, 99])
            heights = f"heights from {low_m:.0f} to {high_m:.0f} m"
            self.notes.append(f"{heights} were mapped together as one surface; --altitude keeps one")
        return altitude_m

    def _fenced(self, settings: Settings, choices: Choices, first_m: Home) -> tuple[Site, Home]:
        """The fence's own site. Logs in local metres count from its take-off point."""
        if choices.extent:
            raise RadiomapError("site.fence gives the map's extent, so it takes no --extent")
        fence = settings.site.model_copy(update={"cell_m": choices.cell_m or settings.site.cell_m})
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
    region = shapely.transform(own.airspace.region, lambda xy_m: _moved(xy_m, own.datum, site.datum))
    if site.airspace_wkt:
        return replace(site, airspace_wkt=site.airspace.region.intersection(region).wkt)
    weights = own.weights_at(_moved(site.grid.centres(), site.datum, own.datum)).reshape(site.grid.shape)
    return replace(site, airspace_wkt=region.wkt, weights=weights if weights.any() else site.weights)


def _home_of(journal: Log, site: Site) -> Home:
    assert journal.site
    return tuple(_moved(np.array(journal.home_m), journal.site.datum, site.datum))


def _moved(xy_m: Floats, old: Datum | None, new: Datum | None) -> Floats:
    return new.to_metres(*old.to_degrees(xy_m).T) if old and new and old != new else xy_m


def _datum_of(logs: Sequence[Log]) -> Datum | None:
    """A journal's own, or else a round position amid the readings."""
    for log in logs:
        if log.site and log.site.datum:
            return log.site.datum
    degrees = [log.rows[["lat", "lon"]].to_numpy() for log in logs if "lat" in log.rows]
    if not degrees:
        return None
    middle = (np.quantile(np.unique(axis.round(4)), 0.5, method="lower") for axis in np.concatenate(degrees).T)
    return Datum(*(round(float(angle), 3) for angle in middle))


def _look_like_degrees(xy: Floats) -> bool:
    return bool(abs(xy).max() <= 180 and 0 < np.ptp(xy, axis=0).max() < 0.5 and abs(xy).max() > 1)
