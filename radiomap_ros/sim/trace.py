"""Ray-trace a scene into a world, with Sionna RT.

Rays graze a plane at drone height, so the solver's own maps are mostly sampling noise. Here the direct path is
exact, and only the remaining paths are traced, then smoothed over one cell.
"""

import math
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from radiomap_ros.arrays import Bools, Floats
from radiomap_ros.errors import RadiomapError
from radiomap_ros.settings.trace import TraceSettings
from radiomap_ros.sim.backend import load_sionna
from radiomap_ros.sim.city import write_city
from radiomap_ros.sim.world import World
from radiomap_ros.site.grid import Grid

BUILT_IN = ("city", "etoile", "florence", "munich", "san_francisco", "simple_street_canyon")
NO_SIGNAL_DBM = -150.0
_ABOVE_EVERYTHING_M = 5000.0


def trace_world(scene: str, settings: TraceSettings) -> World:
    """`scene` is one of `BUILT_IN` or a Mitsuba XML file."""
    tracer = _Tracer(scene, settings)
    rng = np.random.default_rng(settings.seed)
    blocked = tracer.blocked()
    masts = tracer.masts(rng, blocked)
    maps = []
    sights = []
    for mast in masts:
        bearing = rng.uniform(-np.pi, np.pi)
        tilt = math.radians(rng.uniform(min(settings.tilt_deg), max(settings.tilt_deg)))
        los = tracer.line_of_sight(mast)
        gain = tracer.direct_gain(mast, bearing, tilt) * los + tracer.indirect_gain(mast, bearing, tilt)
        maps.append(np.maximum(settings.power_dbm + 10 * np.log10(gain + 1e-30), NO_SIGNAL_DBM))
        sights.append(los)
    return World(tracer.grid, settings.altitude_m, np.array(maps), np.array(sights), masts, blocked)


class _Tracer:
    """Positions are in the map's frame; `corner` is that frame's origin in the scene."""

    def __init__(self, scene: str, settings: TraceSettings) -> None:
        rows, columns = settings.shape
        east_m, north_m = settings.size_m
        self.settings = settings
        self.grid = Grid(settings.shape, (east_m / columns, north_m / rows))
        self.rt, self.mi = load_sionna()
        self.scene = self._load(scene)
        self.scene.frequency = settings.frequency_ghz * 1e9
        self.scene.tx_array = self.rt.PlanarArray(
            num_rows=settings.array[0], num_cols=settings.array[1], pattern=settings.pattern, polarization="V"
        )
        centre = np.array(self.scene.mi_scene.bbox().center())
        self.corner = np.array([centre[0] - east_m / 2, centre[1] - north_m / 2, 0])
        self.receivers = np.c_[self.grid.centres(), np.full(self.grid.size, settings.altitude_m)]

    def _load(self, scene: str) -> Any:
        if scene == "city":
            with tempfile.TemporaryDirectory() as folder:
                side_m = 1.2 * max(self.settings.size_m)
                return self.rt.load_scene(str(write_city(Path(folder), side_m, self.settings.seed)))
        if scene not in BUILT_IN and not Path(scene).is_file():
            raise RadiomapError(f"no scene {scene!r}: give a Mitsuba XML file or one of {', '.join(BUILT_IN)}")
        try:
            return self.rt.load_scene(getattr(self.rt.scene, scene) if scene in BUILT_IN else scene)
        except (RuntimeError, SyntaxError, ValueError) as error:
            raise RadiomapError(f"Sionna cannot load {scene}: {error}") from error

    def _rays(self, origins: Floats, directions: Floats) -> Any:
        return self.mi.Ray3f(self.mi.Point3f((origins + self.corner).T), self.mi.Vector3f(directions.T))

    def surface_m(self, xy_m: Floats) -> Floats:
        """Height of whatever stands at each point; minus infinity over a void."""
        origins = np.c_[xy_m, np.full(len(xy_m), _ABOVE_EVERYTHING_M)]
        hits = self.scene.mi_scene.ray_intersect(self._rays(origins, np.tile([0.0, 0.0, -1.0], (len(xy_m), 1))))
        return _ABOVE_EVERYTHING_M - np.array(hits.t, float)

    def blocked(self) -> Bools:
        """Cells that something reaches into, and pockets cut off from the largest free region."""
        probes = [(east, north) for east in (-0.45, 0, 0.45) for north in (-0.45, 0, 0.45)]
        tops = [self.surface_m(self.grid.centres() + np.multiply(probe, self.grid.cell_m)) for probe in probes]
        free = np.max(tops, 0).reshape(self.grid.shape) < self.settings.altitude_m - self.settings.clearance_m
        if not free.any():
            raise RadiomapError(f"every cell is blocked at {self.settings.altitude_m:g} m: raise altitude_m")
        regions, _ = ndimage.label(free)
        return np.asarray(regions != np.argmax(np.bincount(regions[free])))

    def masts(self, rng: np.random.Generator, blocked: Bools) -> Floats:
        if given := self.settings.tx_position_m:
            if len(given) % 3:
                raise RadiomapError(f"tx_position_m needs x, y and z for each mast, but has {len(given)} numbers")
            return np.reshape(given, (-1, 3))
        count = self.settings.transmitters
        xy = self.grid.centres(rng.choice(np.flatnonzero(~blocked), count))
        xy += rng.uniform(-0.5, 0.5, (count, 2)) * self.grid.cell_m
        lowest_m, highest_m = sorted(self.settings.mast_height_m)
        return np.c_[xy, np.maximum(rng.uniform(lowest_m, highest_m, count), self.surface_m(xy) + 3)]

    def _paths(self, mast: Floats) -> tuple[Floats, Floats]:
        """Direction and length of the straight path to each cell, no shorter than the near field."""
        offsets = self.receivers - mast
        distance_m = np.linalg.norm(offsets, axis=1)
        return offsets / np.maximum(distance_m, 1e-9)[:, None], np.maximum(distance_m, 1.0)

    def line_of_sight(self, mast: Floats) -> Bools:
        directions, distance_m = self._paths(mast)
        rays = self._rays(np.broadcast_to(mast, directions.shape), directions)
        rays.maxt = self.mi.Float(distance_m)
        return ~np.array(self.scene.mi_scene.ray_test(rays), bool).reshape(self.grid.shape)

    def direct_gain(self, mast: Floats, bearing: float, tilt: float) -> Floats:
        """Friis's law, with the element's pattern and the array's broadside beam."""
        directions, distance_m = self._paths(mast)
        local = Rotation.from_euler("ZY", [bearing, tilt]).inv().apply(directions)
        theta = np.arccos(local[:, 2].clip(-1, 1))
        phi = np.arctan2(local[:, 1], local[:, 0])
        array = self.scene.tx_array
        field = array.antenna_pattern.patterns[0](self.mi.Float(theta), self.mi.Float(phi))
        element = sum(np.array(part.real) ** 2 + np.array(part.imag) ** 2 for part in field)
        phases = 2 * np.pi * local @ np.array(array.normalized_positions)
        beam = abs(np.exp(1j * phases).sum(1)) ** 2 / phases.shape[1]
        spreading = (self.scene.wavelength[0] / (4 * np.pi * distance_m)) ** 2
        return (element * beam * spreading).reshape(self.grid.shape)

    def indirect_gain(self, mast: Floats, bearing: float, tilt: float) -> Floats:
        settings = self.settings
        self.scene.add(self.rt.Transmitter("mast", (mast + self.corner).tolist(), orientation=[bearing, tilt, 0.0]))
        radio_map = self.rt.RadioMapSolver()(
            self.scene,
            center=(self.corner + np.r_[np.divide(settings.size_m, 2), settings.altitude_m]).tolist(),
            orientation=[0, 0, 0],
            size=list(settings.size_m),
            cell_size=[side * (1 + 1e-6) for side in self.grid.cell_m],  # Sionna rounds the cell count up
            samples_per_tx=settings.rays,
            max_depth=settings.depth,
            los=False,
            diffraction=True,
            seed=settings.seed,
        )
        gain = np.array(radio_map.path_gain, float)[0]
        self.scene.remove("mast")
        return ndimage.gaussian_filter(gain, 1.0)
