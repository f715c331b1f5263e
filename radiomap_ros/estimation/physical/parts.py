"""The parts whose sum is a level. Each is a Gaussian process over a few features; the readings set its variance."""

from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from radiomap_ros.arrays import Floats
from radiomap_ros.estimation.physical.kernels import Singles
from radiomap_ros.estimation.physical.rays import Rays

_APART = 1000.0  # in lengths: between two transmitters, or two flights
_PENUMBRA = 0.01  # in radians


class Kind(StrEnum):
    MEAN = "mean"
    SPACE = "shadowing"
    MAST = "distance and direction"
    BUILDINGS = "buildings and hills"
    AIRFRAME = "airframe"
    FLIGHT = "drift between flights"


class Points(NamedTuple):
    rays: Rays
    member: ArrayLike = 0
    heading: ArrayLike = np.nan  # unknown, as for the map itself, which leaves the airframe out
    flight: ArrayLike = np.nan  # likewise

    @property
    def aspect(self) -> Floats:
        """The mast's bearing from the nose."""
        return self.rays.bearing + np.pi - np.asarray(self.heading)


class Part(NamedTuple):
    kind: Kind
    features: Callable[[Points], Sequence[ArrayLike]]  # up to three, in units of its lengths
    amplitude: Callable[[Points], ArrayLike] = lambda points: 1.0
    smooth: bool = False
    shared: bool = False  # by the transmitters of one mast


def embedded(parts: Sequence[Part], variances: Iterable[float], points: Points) -> Singles:
    """As the kernels take points."""
    out = np.zeros((len(parts), 5, len(points.rays.up_m)), np.float32)
    for rows, part, variance in zip(out, parts, variances, strict=True):
        for row, feature in zip(rows, part.features(points), strict=False):
            row[:] = feature
        rows[3] = 0 if part.shared else np.multiply(points.member, _APART)
        rows[4] = np.multiply(part.amplitude(points), np.sqrt(variance))
        rows[:, np.isnan(rows).any(0)] = 0
    return out


def parts_of(span_m: float, tall: bool, relief: bool, members: int) -> list[Part]:
    """For readings that spread over `span_m`, at several heights if `tall`, from so many transmitters of one mast."""
    lengths_m = span_m * np.array([0.015, 0.06, 0.25])
    fields = [_space(length_m, stretch) for length_m in lengths_m for stretch in ((1, 4) if tall else (1,))]
    if tall:
        fields += [_space(lengths_m[0], 12)._replace(smooth=True), _space(lengths_m[1], 12)]
    fields += [_ray(width) for width in (0.04, 0.15, 0.6)]
    if relief:
        fields += [_space(length_m, 3)._replace(kind=Kind.BUILDINGS, amplitude=_hidden) for length_m in lengths_m[1:]]
    parts = [Part(Kind.MEAN, lambda points: ()), *fields, *_TRENDS, *_ANTENNA, *_AIRFRAME, _DRIFT]
    if tall:
        parts.append(Part(Kind.SPACE, lambda points: [points.rays.up_m / 40]))
    if relief:
        parts += _BUILDINGS
    if members > 1:
        parts += [part._replace(shared=True) for part in fields]
    return parts


def _space(length_m: float, stretch: float) -> Part:
    def features(points: Points) -> list[Floats]:
        rays = points.rays
        return [rays.east_m / length_m, rays.north_m / length_m, rays.up_m * stretch / length_m]

    return Part(Kind.SPACE, features)


def _ray(width: float) -> Part:
    """Alike along a ray from the mast, as a beam or a shadow is. The distance counts for little."""

    def features(points: Points) -> list[Floats]:
        rays = points.rays
        radius = (1 + 0.1 * np.log(rays.distance_m / 300)) / width
        return [radius * np.sin(rays.bearing), radius * np.cos(rays.bearing), 2 * rays.elevation / width]

    return Part(Kind.MAST, features)


def _around(angle: Floats, width: float) -> list[Floats]:
    return [np.sin(angle) / width, np.cos(angle) / width]


def _hidden(points: Points) -> Floats:
    return expit(points.rays.shadow / _PENUMBRA)


def _in_sight(points: Points) -> Floats:
    return 1 - _hidden(points)


def _decades(points: Points) -> Floats:
    return np.log10(points.rays.distance_m / 300)


_TRENDS = [
    Part(Kind.MAST, lambda points: (), lambda points: 10 * _decades(points), shared=True),
    Part(Kind.MAST, lambda points: [_decades(points) / 0.3]),
]
# An antenna's pattern is close to the sum of its horizontal and its vertical cut.
_ANTENNA = [
    Part(Kind.MAST, lambda points: _around(points.rays.bearing, 0.3), _in_sight),
    Part(Kind.MAST, lambda points: [points.rays.elevation / 0.2], _in_sight),
]
_BUILDINGS = [
    Part(Kind.BUILDINGS, lambda points: [np.tanh(points.rays.shadow / 0.05)], shared=True),
    Part(Kind.BUILDINGS, lambda points: [np.log1p(points.rays.through_m / 10) / 3, points.rays.cover * 2], shared=True),
]
_AIRFRAME = [Part(Kind.AIRFRAME, lambda points: [*_around(points.aspect, 1), points.rays.elevation / 0.3], shared=True)]
_DRIFT = Part(Kind.FLIGHT, lambda points: [np.multiply(points.flight, _APART)])
