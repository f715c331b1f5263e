"""The transmitters of one mast: a physical process and a plain one, blended and calibrated on held-out readings."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from radiomap_ros.arrays import Floats, Ints
from radiomap_ros.belief.airframe import PATTERN, Airframe
from radiomap_ros.estimation.physical.parts import Kind, Points, parts_of
from radiomap_ros.estimation.physical.process import Model, Posterior, fitted
from radiomap_ros.estimation.physical.rays import Rays, Skyline
from radiomap_ros.estimation.physical.samples import Samples
from radiomap_ros.estimation.stationary import FEWEST_CELLS
from radiomap_ros.site.polyline import stretched

PLAIN = (Kind.MEAN, Kind.SPACE, Kind.FLIGHT)
_ROUNDS = ((700, 6), (2600, 5))  # so many samples, and so many steps on them; the plain process has only the first
_CLUMPS_ACROSS = 40
_BLOCKS_ACROSS = 12
_MEAN_DB2 = 100.0
_TYPICAL_DB2 = 64.0  # of the levels, and then of a reading, until there are enough to fit
_TYPICAL_NOISE_DB2 = 4.0
_SHARE_SPREAD = 0.3  # of the physical process's share about its prior, before any reading is held out
_PRIOR_SHARE = 0.9
_LEAST_TURNING = 0.1  # the circular variance of headings that can show a pattern
_TALL_M = 5.0


class Models(NamedTuple):
    each: list[Model]  # the physical one, unless there is no mast, and the plain one
    samples: int  # that there were to fit


class Scatter(NamedTuple):
    """Of the readings within a sample."""

    noise_db2: float
    detail_db2: float  # the rest, which is the field's own


class HeldOut(NamedTuple):
    """At each sample, when its block is left out."""

    squares_db2: Floats  # of the blend's errors
    expected_db2: Floats  # by the model, less the readings' own noise
    noise_db2: Floats


class MastFit:
    """`samples` are binned. Without repeated readings, their `scatter` is unknown."""

    def __init__(
        self,
        skyline: Skyline,
        mast_m: Floats | None,
        samples: Samples,
        scatter: Scatter | None,
        span_m: float,
        models: Models | None = None,
    ) -> None:
        self._skyline = skyline
        self._has_mast = mast_m is not None
        self.mast_m = np.zeros(3) if mast_m is None else mast_m
        self.samples = samples = _without_idle_headings(samples)
        self.block_m = span_m / _BLOCKS_ACROSS
        self._means_db = np.bincount(samples.member, samples.level_db) / np.maximum(np.bincount(samples.member), 1)
        self._departures_db = samples.level_db - self._means_db[samples.member]
        self._scatter = scatter
        self._noise_db2 = (scatter.noise_db2 if scatter else 0.0) / samples.readings + samples.doubt_db2
        self._points = Points(self.rays(samples.xyz_m), samples.member, samples.heading, samples.flight)
        self.models = models or self._fitted(span_m)
        self._posteriors = [
            Posterior(one, self._points, self._departures_db, self._noise_db2) for one in self.models.each
        ]
        self.shares, self.held_out = self._examined()
        self._pattern_db = self._airframe_pattern_db()

    @property
    def model(self) -> Model:
        return self.models.each[0]

    @property
    def reading_db2(self) -> float:
        """Without repeated readings, nothing tells their noise from the nugget: each gets half."""
        return self._scatter.noise_db2 if self._scatter else self.model.nugget_db2 / 2

    @property
    def fading_db2(self) -> float:
        return self.model.nugget_db2 + self._scatter.detail_db2 if self._scatter else self.model.nugget_db2 / 2

    @property
    def drift_db2(self) -> float:
        return float(self.model.of_kind(Kind.FLIGHT).variances.sum())

    def rays(self, xyz_m: Floats) -> Rays:
        return self._skyline.rays(self.mast_m, xyz_m)

    def nearest(self, xyz_m: Floats) -> tuple[Floats, Ints]:
        """Each point's distance to a sample, with heights stretched as for a climb; and that sample."""
        return KDTree(stretched(self.samples.xyz_m)).query(stretched(xyz_m))

    def mean_db(self, rays: Rays, member: int, shape: tuple[int, ...]) -> Floats:
        """For an average heading and an average flight, on a lattice of that shape."""
        points = Points(rays, member)
        pairs = zip(self.shares, self._posteriors, strict=True)
        blend_db = sum(share * posterior.mean_db(points, shape) for share, posterior in pairs if share)
        elevations = PATTERN.centres()[:: PATTERN.shape[1], 1]
        return self._means_db[member] + blend_db + np.interp(rays.elevation, elevations, self._usual_db).reshape(shape)

    def variance_db2(self, rays: Rays, member: int) -> Floats:
        """Of the true level, as the model has it, at the heading of the nearest sample.

        Without the airframe it would be too wide: readings do not tell the map's mean from that pattern's.
        """
        nearest = self.nearest(np.c_[rays.east_m, rays.north_m, rays.up_m])[1]
        return self._posteriors[0].variance_db2(Points(rays, member, self.samples.heading[nearest])) + self.fading_db2

    def airframe(self) -> Airframe | None:
        """As much of the pattern as the blend uses. None if no part of it was borne out."""
        if not self._pattern_db.any():
            return None
        airframe = Airframe(self._skyline.absolute(self.mast_m), self._pattern_db - self._usual_db[:, None], 0.0)
        read_db = airframe.gain_at(self._skyline.absolute(self.samples.xyz_m), np.degrees(self.samples.heading))
        return airframe._replace(variance_db2=float(read_db.var()))

    def describe(self) -> str:
        noise = f"noise {np.sqrt(self.reading_db2):.1f} dB, fading {np.sqrt(self.fading_db2):.1f} dB"
        kinds = [kind for kind in Kind if kind is not Kind.MEAN and self.model.of_kind(kind).parts]
        process = f"{self.shares[0]:.0%} physical process" if self._has_mast else "a plain process"
        return f"{noise}; {process} ({', '.join(kinds)})"

    @cached_property
    def _usual_db(self) -> Floats:
        """At each elevation, over the aspects that were flown. That much of the pattern belongs to the map."""
        aspects = self._points.aspect % (2 * np.pi)
        flown = np.unique(np.rint(aspects[np.isfinite(aspects)] / PATTERN.cell_m[0]).astype(int))
        return self._pattern_db[:, flown].sum(1) / max(len(flown), 1)

    def _airframe_pattern_db(self) -> Floats:
        aspect, elevation = PATTERN.centres().T
        rays = Rays(*np.ones((len(Rays._fields), PATTERN.size)))._replace(bearing=aspect - np.pi, elevation=elevation)
        return self.shares[0] * self._posteriors[0].mean_db(Points(rays, heading=0.0), PATTERN.shape, [Kind.AIRFRAME])

    def _fitted(self, span_m: float) -> Models:
        """On clumps of samples, which show both the short scales and the long."""
        samples = self.samples
        tall = bool(np.ptp(samples.xyz_m[:, 2]) > _TALL_M)
        parts = parts_of(span_m, tall, self._skyline.has_relief, int(samples.member.max()) + 1)
        parts = [part for part in parts if part.kind is not Kind.FLIGHT or np.ptp(samples.flight)]
        parts = [part for part in parts if part.kind is not Kind.AIRFRAME or np.isfinite(samples.heading).any()]
        enough = len(samples.readings) >= FEWEST_CELLS
        spread_db2 = self._departures_db.var() + 1 if enough else _TYPICAL_DB2
        variances = np.array([_MEAN_DB2 if part.kind is Kind.MEAN else spread_db2 / len(parts) for part in parts])
        physical = Model(parts, variances, 1.0 if enough else _TYPICAL_NOISE_DB2)
        plain = physical.of_kind(*PLAIN)
        clumps = samples.blocks(span_m / _CLUMPS_ACROSS)
        order = np.argsort(np.random.default_rng(0).random(clumps.max() + 1)[clumps], kind="stable")

        def improved(model: Model, rounds: Sequence[tuple[int, int]]) -> Model:
            for count, steps in rounds if enough else ():
                rows = order[:count]
                some = samples.at(rows)
                points = Points(self._points.rays.at(rows), some.member, some.heading, some.flight)
                model = fitted(model, points, self._departures_db[rows], self._noise_db2[rows], steps)
            return model

        if self._has_mast:
            each = [improved(physical, _ROUNDS), improved(plain, _ROUNDS[:1])]
        else:
            each = [improved(plain, _ROUNDS)]
        return Models(each, len(samples.readings))

    def _examined(self) -> tuple[Sequence[float], HeldOut]:
        """Blocks are left out in turn and, where there are several, whole flights too."""
        samples = self.samples
        blocks = samples.blocks(self.block_m)
        groupings = [blocks, samples.flight] if len(np.unique(samples.flight)) > 2 else [blocks]
        results = np.array([list(posterior.held_out(*groupings)) for posterior in self._posteriors])
        errors_db = results[:, :, 0]  # [model, grouping, sample]
        share = _physical_share(errors_db[0], errors_db[1], blocks) if len(errors_db) > 1 else 1.0
        shares = [share, 1 - share][: len(errors_db)]
        noise_db2 = self._noise_db2 + (0.0 if self._scatter else self.reading_db2)
        expected_db2 = np.maximum(results[0, 0, 1] - noise_db2, 1e-3)
        return shares, HeldOut((shares @ errors_db[:, 0]) ** 2, expected_db2, noise_db2)


def _physical_share(physical_db: Floats, plain_db: Floats, blocks: np.ndarray) -> float:
    """The blend of `[grouping, sample]` errors that is least, drawn to its prior by as much as the blocks disagree."""
    scale = 1 / (np.mean(plain_db**2, axis=1, keepdims=True) + 1e-9)
    apart = plain_db - physical_db
    size = np.sum(scale * apart**2) + 1e-9
    best = np.sum(scale * apart * plain_db) / size
    variance = np.sum(np.bincount(blocks, (scale * apart * (plain_db - best * apart)).sum(0)) ** 2) / size**2
    share = float(np.clip(_PRIOR_SHARE + (best - _PRIOR_SHARE) / (1 + variance / _SHARE_SPREAD**2), 0, 1))
    return round(share, 1)


def _without_idle_headings(samples: Samples) -> Samples:
    """At one steady heading the airframe's pattern cannot be told from the mast's, and stays in the map."""
    known = samples.heading[np.isfinite(samples.heading)]
    if len(known) >= FEWEST_CELLS and abs(np.exp(1j * known).mean()) < 1 - _LEAST_TURNING:
        return samples
    return samples._replace(heading=np.full(len(samples.heading), np.nan))
