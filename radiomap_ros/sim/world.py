"""A traced world, and its file."""

import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path

import numpy as np

from radiomap_ros.arrays import Bools, Floats
from radiomap_ros.errors import RadiomapError
from radiomap_ros.power import total_dbm
from radiomap_ros.site.flight_area import FlightArea
from radiomap_ros.site.grid import Grid
from radiomap_ros.site.site import Site

FORMAT_VERSION = 2  # the newest that is read; a world of one level is written in the first
FLOOR_DBM = -120.0
BUNDLED = Path(str(files("radiomap_ros.data") / "demo_world.npz"))


@dataclass(frozen=True, eq=False)
class World:
    grid: Grid
    altitude_m: float
    rss_dbm: Floats  # [transmitter, row, column]
    los: Bools  # [transmitter, row, column]
    tx_position_m: Floats  # [transmitter, 3]
    blocked: Bools  # [row, column]

    @property
    def total_dbm(self) -> Floats:
        """`[row, column]` power of all transmitters together, floored at a receiver's noise."""
        return np.maximum(total_dbm(self.rss_dbm), FLOOR_DBM)

    @cached_property
    def site(self) -> Site:
        """All that a survey may know of the world."""
        return Site.of_grid(self.grid, self.blocked, self.altitude_m)

    @cached_property
    def area(self) -> FlightArea:
        return FlightArea.nearest_datum(self.site)

    def rmse_db(self, estimate_dbm: Floats) -> float:
        """Error of an estimate of `total_dbm` over the free cells."""
        return self.site.rmse_db(estimate_dbm.reshape(self.grid.shape), self.total_dbm)

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez_compressed(
                file,
                format_version=1,
                rss_dbm=(np.round(self.rss_dbm * 32) / 32).astype(np.float32),  # 1/32 dB compresses well
                los=self.los,
                tx_position_m=self.tx_position_m,
                blocked=self.blocked,
                cell_m=self.grid.cell_m,
                altitude_m=self.altitude_m,
            )

    @classmethod
    def load(cls, path: Path, altitude_m: float | None = None) -> "World":
        """Of a world with several levels, the one at `altitude_m`."""
        try:
            with np.load(path, allow_pickle=False) as data:
                version = int(data.get("format_version", 1))
                levels_m = np.atleast_1d(data["altitude_m"]).astype(float)
                rss_dbm, los, blocked = _with_levels(data, version)
                grid = Grid(blocked.shape[1:], tuple(data["cell_m"]))
                masts_m = data["tx_position_m"]
        except (OSError, EOFError, IndexError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
            raise RadiomapError(f"{path} is not a world from `radiomap trace`: {error}") from error
        if version > FORMAT_VERSION:
            raise RadiomapError(f"{path} has world format {version}: upgrade radiomap_ros to read it")
        if not rss_dbm.shape == los.shape == (len(masts_m), *blocked.shape) or len(blocked) != len(levels_m):
            raise RadiomapError(f"{path}: rss_dbm and los must be like blocked, for each transmitter and level")
        chosen = np.flatnonzero(np.isclose(levels_m, levels_m if altitude_m is None else altitude_m))
        if len(chosen) != 1:
            heights = ", ".join(f"{level_m:g}" for level_m in levels_m)
            raise RadiomapError(f"{path} has levels at {heights} m: simulate takes one of them as site.altitude_m")
        k = chosen[0]
        if blocked[k].all() or not np.isfinite(rss_dbm[:, k]).all():
            raise RadiomapError(f"{path}: a world needs a free cell, and finite levels everywhere")
        return cls(grid, float(levels_m[k]), rss_dbm[:, k], los[:, k], masts_m, blocked[k])


def _with_levels(data: Mapping[str, np.ndarray], version: int) -> tuple[Floats, Bools, Bools]:
    """The levels, the line of sight and the blocked cells. The first format has no axis for the height."""
    rss_dbm = data["rss_dbm"].astype(float)
    los = data["los"].astype(bool)
    blocked = data["blocked"].astype(bool)
    return (rss_dbm[:, None], los[:, None], blocked[None]) if version == 1 else (rss_dbm, los, blocked)
