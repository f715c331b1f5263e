"""Everything that stays fixed during a survey. Where a vehicle takes off is no part of that."""

import base64
import json
import zlib
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from radiomap_ros.arrays import Bools, Floats
from radiomap_ros.site.datum import Datum
from radiomap_ros.site.grid import Grid

if TYPE_CHECKING:
    from radiomap_ros.site.airspace import Airspace


@dataclass(frozen=True, eq=False)
class Site:
    grid: Grid
    blocked: Bools  # [row, column]: solid or unreachable, so neither flown through nor scored
    weights: Floats  # [row, column]: how much each cell's error matters; zero outside the area to map
    levels_m: tuple[float, ...] = ()  # the heights that are mapped; none: readings of any height are
    datum: Datum | None = None
    airspace_wkt: str = ""  # empty: the free cells

    @classmethod
    def of_grid(
        cls, grid: Grid, blocked: Bools | None = None, altitude_m: float | None = None, datum: Datum | None = None
    ) -> "Site":
        """Every free cell matters alike."""
        blocked = np.zeros(grid.shape, bool) if blocked is None else blocked
        return cls(grid, blocked, (~blocked).astype(float), levels_of(altitude_m), datum)

    @property
    def altitude_m(self) -> float | None:
        """The height of the lowest level."""
        return self.levels_m[0] if self.levels_m else None

    @property
    def restricted(self) -> bool:
        """Whether anything but the map's border limits a flight."""
        return bool(self.airspace_wkt or self.blocked.any())

    @cached_property
    def airspace(self) -> "Airspace":
        import shapely

        from radiomap_ros.site.airspace import Airspace

        if self.airspace_wkt:
            return Airspace(shapely.from_wkt(self.airspace_wkt))
        return Airspace.of_free_cells(self.grid, self.blocked)

    def weights_at(self, xy_m: ArrayLike) -> Floats:
        """Zero off the map."""
        return self.weights.ravel()[self.grid.cells(xy_m)] * self.grid.contains(xy_m)

    def rmse_db(self, estimate_dbm: Floats, truth_dbm: Floats) -> float:
        """Over the area to map, and any leading axes."""
        return float(np.sqrt(np.mean((estimate_dbm - truth_dbm)[..., self.weights > 0] ** 2)))

    def same_as(self, other: "Site") -> bool:
        return self.to_json() == other.to_json()

    def to_json(self) -> str:
        """Equal sites give equal text."""
        return json.dumps(
            {
                "grid": asdict(self.grid),
                "blocked": _packed(self.blocked.astype("u1")),
                "weights": _packed(self.weights.astype("<f8")),
                "levels_m": self.levels_m,
                "datum": self.datum and asdict(self.datum),
                "airspace_wkt": self.airspace_wkt,
            }
        )

    @classmethod
    def from_json(cls, text: str) -> "Site":
        fields = json.loads(text)
        grid = Grid(**fields["grid"])
        return cls(
            grid,
            _unpacked(fields["blocked"], "u1").reshape(grid.shape).astype(bool),
            _unpacked(fields["weights"], "<f8").reshape(grid.shape),
            tuple(fields["levels_m"]),
            fields["datum"] and Datum(**fields["datum"]),
            fields["airspace_wkt"],
        )


def levels_of(altitude_m: float | None) -> tuple[float, ...]:
    return () if altitude_m is None else (float(altitude_m),)


def _packed(array: np.ndarray) -> str:
    return base64.b64encode(zlib.compress(array.tobytes())).decode()


def _unpacked(text: str, dtype: str) -> np.ndarray:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), dtype)
