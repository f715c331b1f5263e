"""A traced world, and its file."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from radiomap_ros.arrays import Bools, Floats
from radiomap_ros.errors import RadiomapError
from radiomap_ros.power import total_dbm
from radiomap_ros.settings.site import MOST_LEVELS
from radiomap_ros.site.flight_area import FlightArea
from radiomap_ros.site.grid import Grid
from radiomap_ros.site.raster import Raster
from radiomap_ros.site.scenery import Scenery
from radiomap_ros.site.site import Site, lowest_free
from radiomap_ros.store.archives import opened_arrays
from radiomap_ros.store.parsing import blaming, parsing

FORMAT_VERSION = 3  # the newest that is read; each world is written in the first that can hold it
FLOOR_DBM = -120.0
BUNDLED = Path(str(files("radiomap_ros.data") / "demo_world.npz"))


@dataclass(frozen=True, eq=False)
class World:
    """Maps are `[row, column]`, or `[level, row, column]` in a volume."""

    grid: Grid
    altitude_m: float  # of the lowest level
    rss_dbm: Floats  # a map for each transmitter
    los: Bools  # likewise
    tx_position_m: Floats  # [transmitter, 3]
    blocked: Bools
    upper_levels_m: tuple[float, ...] = ()
    surface_m: Floats | None = None  # [row, column]: the height of what stands in each cell of a volume
    drawn: FlightArea | None = None  # the user's own site, if it was traced from that

    @property
    def levels_m(self) -> tuple[float, ...]:
        return (self.altitude_m, *self.upper_levels_m)

    @property
    def names(self) -> list[str]:
        return [f"tx{k}" for k in range(len(self.rss_dbm))]

    @property
    def masts_m(self) -> dict[str, tuple[float, ...]]:
        return dict(zip(self.names, map(tuple, self.tx_position_m.astype(float).tolist()), strict=True))

    @property
    def total_dbm(self) -> Floats:
        """The power of all transmitters together, floored at a receiver's noise."""
        return np.maximum(total_dbm(self.rss_dbm), FLOOR_DBM)

    @cached_property
    def site(self) -> Site:
        """All that a survey may know of the world. In three dimensions, that includes where the masts stand."""
        if self.drawn:
            return replace(self.drawn.site, scenery=replace(self.drawn.site.scenery, masts_m=self.masts_m))
        if not self.upper_levels_m:
            return Site.of_grid(self.grid, self.blocked, self.altitude_m)
        surface = None if self.surface_m is None else Raster(self.grid, self.surface_m.astype(np.float32).astype(float))
        scenery = Scenery(surface=surface, masts_m=self.masts_m)
        top = Site.of_grid(self.grid, self.blocked[-1])
        return replace(top, levels_m=self.levels_m, lowest=lowest_free(self.blocked), scenery=scenery)

    @cached_property
    def area(self) -> FlightArea:
        return replace(self.drawn, site=self.site) if self.drawn else FlightArea.nearest_datum(self.site)

    def level(self, altitude_m: float) -> "World":
        """The plane at one of its levels."""
        chosen = np.flatnonzero(np.isclose(self.levels_m, altitude_m))
        if len(chosen) != 1 or (self.drawn and self.upper_levels_m):
            heights = ", ".join(f"{level_m:g}" for level_m in self.levels_m)
            advice = "trace it again at one height" if self.drawn else "site.altitude_m takes one of them"
            raise RadiomapError(f"the world has levels at {heights} m: {advice}")
        if not self.upper_levels_m:
            return self
        k = chosen[0]
        return World(
            self.grid, self.levels_m[k], self.rss_dbm[:, k], self.los[:, k], self.tx_position_m, self.blocked[k]
        )

    def rmse_db(self, estimate_dbm: Floats) -> float:
        """Error of an estimate of `total_dbm` over the free cells."""
        return self.site.rmse_db(estimate_dbm.reshape(self.blocked.shape), self.total_dbm)

    def save(self, path: Path) -> None:
        version = 3 if self.drawn else 2 if self.upper_levels_m else 1
        shape = self.grid.shape if version == 1 else (len(self.levels_m), *self.grid.shape)
        arrays: dict[str, Any] = {
            "format_version": version,
            "rss_dbm": (np.round(self.rss_dbm * 32) / 32).astype(np.float32).reshape(-1, *shape),  # this packs well
            "los": self.los.reshape(-1, *shape),
            "tx_position_m": self.tx_position_m,
            "blocked": self.blocked.reshape(shape),
            "cell_m": self.grid.cell_m,
            "altitude_m": self.altitude_m if version == 1 else self.levels_m,
        }
        if self.surface_m is not None:
            arrays["surface_m"] = self.surface_m.astype(np.float32)
        if self.drawn:
            arrays |= {"site": self.drawn.site.to_json(), "home_m": self.drawn.home_m, "margin_m": self.drawn.margin_m}
        with path.open("wb") as file:
            np.savez_compressed(file, **arrays)

    @classmethod
    def load(cls, path: str | Path) -> "World":
        with (
            parsing(f"{path} is not a world from `radiomap trace`"),
            blaming(path),
            Path(path).open("rb") as file,
            opened_arrays(file) as data,
        ):
            if (version := int(data.get("format_version", 1))) > FORMAT_VERSION:
                raise RadiomapError(f"it has world format {version}: upgrade radiomap_ros to read it")
            world = _world_of(data)
            if not (world.site.level(0).free.any() and np.isfinite(world.rss_dbm).all()):
                raise RadiomapError("a world needs a free cell, and finite levels everywhere")
        return world


def _world_of(data: Mapping[str, np.ndarray]) -> World:
    levels_m = np.atleast_1d(data["altitude_m"]).astype(float).tolist()
    lowest_m, *upper_m = levels_m
    if len(levels_m) > MOST_LEVELS or not (np.diff(levels_m) > 0).all():
        raise ValueError(f"its levels must ascend, and be at most {MOST_LEVELS}")
    drawn = None
    if "site" in data:
        east_m, north_m = map(float, data["home_m"])
        margin_m = float(data["margin_m"])
        if not np.isfinite([east_m, north_m, margin_m]).all():
            raise ValueError("home_m and margin_m must be finite")
        drawn = FlightArea(Site.from_json(str(data["site"])), (east_m, north_m), margin_m)
    grid = drawn.site.grid if drawn else Grid(data["blocked"].shape[-2:], tuple(data["cell_m"]))
    shape = (len(levels_m), *grid.shape) if upper_m else grid.shape
    masts_m = data["tx_position_m"].astype(float).reshape(-1, 3)
    if not np.isfinite(masts_m).all():
        raise ValueError("tx_position_m must be finite")
    if any(data[name].shape != (len(masts_m), *data["blocked"].shape) for name in ("rss_dbm", "los")):
        raise ValueError("rss_dbm and los must be like blocked, for each transmitter")
    return World(
        grid,
        lowest_m,
        data["rss_dbm"].astype(float).reshape(len(masts_m), *shape),
        data["los"].astype(bool).reshape(len(masts_m), *shape),
        masts_m,
        data["blocked"].astype(bool).reshape(shape),
        tuple(upper_m),
        np.nan_to_num(data["surface_m"].reshape(grid.shape), neginf=0) if "surface_m" in data else None,
        drawn,
    )
