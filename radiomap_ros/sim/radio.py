"""A simulated receiver: a reading is its cell's value plus Gaussian noise."""

from collections.abc import Sequence

import numpy as np

from radiomap_ros.arrays import Floats
from radiomap_ros.readings import LOS_UNKNOWN, Readings
from radiomap_ros.sim.world import FLOOR_DBM, World
from radiomap_ros.site.grid import Grid


class Radio:
    """Hears all transmitters as one unnamed channel or, if `separate`, each by name and with its line of sight."""

    def __init__(self, world: World, noise_db: float, rng: np.random.Generator, separate: bool = False) -> None:
        self.world = world
        self._noise_db = noise_db
        self._rng = rng
        self.taken = 0
        self.names = [f"tx{k}" for k in range(len(world.rss_dbm))] if separate else [""]
        self.truth_dbm = np.maximum(world.rss_dbm, FLOOR_DBM) if separate else world.total_dbm[None]
        self._los = world.los if separate else np.full(self.truth_dbm.shape, LOS_UNKNOWN)

    def truth_on(self, grid: Grid, names: Sequence[str]) -> Floats:
        """`[channel, row, column]`: what the named channels would read on some grid, without noise."""
        cells = self.world.grid.cells(grid.centres()).reshape(grid.shape)
        return np.array([self.truth_dbm[self.names.index(name) if name else 0].flat[cells] for name in names])

    def read(self, xy_m: Floats) -> Readings:
        """One reading of each channel at each of `[n, 2]` points, numbered consecutively."""
        channels = len(self.names)
        cells = self.world.grid.cells(xy_m)
        levels, los = (layer.reshape(channels, -1)[:, cells].T.ravel() for layer in (self.truth_dbm, self._los))
        x, y = np.repeat(xy_m, channels, 0).T
        self.taken += len(x)
        return Readings.of(
            x,
            y=y,
            z=self.world.altitude_m,
            rss_dbm=levels + self._rng.normal(0, self._noise_db, len(x)),
            transmitter=self.names * len(cells),
            los=los,
            source="simulator",
            sequence=np.arange(self.taken - len(x), self.taken),
        )
