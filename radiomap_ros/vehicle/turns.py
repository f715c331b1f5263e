"""A path of corners as straight pieces and arcs, each with the speed that it allows."""

import cmath
import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import shapely

from radiomap_ros.site.airspace import Airspace
from radiomap_ros.vehicle.plane import along, clipped, points, unit

_CUT_SHARES = (1.0, 0.6, 0.35, 0.2)  # of the greatest cut, tried in turn until the airspace has room
_TURNING_SHARE = 0.9  # of the acceleration; the rest is for changing speed in the turn
_EASY_SHARE = 0.5  # an arc is made no wider than needs this share at full speed
_CROWDED_CUTS = 2.0  # in greatest cuts: a corner is dropped if it is this near another
_DROPPED_CUTS = 0.5  # and this slight
_LEFT_FOR_JUNCTION = 0.3  # of the last segment
_TINY_M = 1e-3


class Limits(NamedTuple):
    speed_mps: float
    acceleration_mps2: float
    cut_m: float  # by which an arc may miss its corner
    airspace: Airspace
    slack_m: float  # how far beyond it an arc may lie
    room: Airspace  # the airspace with that slack
    can_turn: Callable[[complex, float, float], bool] = lambda heading, speed_mps, curvature: True


@dataclass
class Piece:
    start_m: complex
    heading: complex  # a unit vector, at the start
    length_m: float
    top_mps: float
    brake_mps2: float
    curvature: float = 0.0  # to the left, per metre
    corner_m: complex | None = None  # that an arc stands for
    halts: bool = False  # at its end, for a reading
    exit_mps: float = 0.0  # the most from which all that follows can be flown

    def at(self, into_m: float) -> tuple[complex, complex]:
        """The position and the heading."""
        if not self.curvature:
            return self.start_m + self.heading * into_m, self.heading
        heading = self.heading * cmath.exp(1j * self.curvature * into_m)
        return self.start_m + (heading - self.heading) / (1j * self.curvature), heading

    def allowed_mps(self, left_m: float) -> float:
        """At this distance before its end."""
        return min(self.top_mps, math.sqrt(self.exit_mps**2 + 2 * self.brake_mps2 * left_m))


def pieces_through(corners_m: list[complex], limits: Limits, halts: bool) -> list[Piece]:
    """The first piece keeps the direction of the first segment. With `halts`, no corner is rounded."""
    corners_m = _distinct(corners_m) if halts else _straightened(corners_m, limits)
    segments = [(end_m - start_m) for start_m, end_m in pairwise(corners_m)]
    reaches_m = [0.0] * len(corners_m) if halts else _reaches_m(corners_m, limits)
    pieces = []
    for k, segment in enumerate(segments):
        heading = unit(segment)
        length_m = max(abs(segment) - reaches_m[k] - reaches_m[k + 1], 0.0)
        straight = Piece(corners_m[k] + heading * reaches_m[k], heading, length_m, *limits[:2])
        pieces.append(straight)
        if halts:
            straight.halts = True
            straight.corner_m = corners_m[k + 1]
        elif k + 1 < len(segments):
            pieces.append(_arc(corners_m[k + 1], heading, unit(segments[k + 1]), reaches_m[k + 1], limits))
    return pieces


def set_exit_speeds(pieces: list[Piece]) -> None:
    """Backwards from rest at the end."""
    onward_mps = 0.0
    for piece in reversed(pieces):
        piece.exit_mps = 0.0 if piece.halts else min(onward_mps, piece.top_mps)
        onward_mps = piece.allowed_mps(piece.length_m)


def _distinct(corners_m: list[complex]) -> list[complex]:
    return corners_m[:1] + [end_m for start_m, end_m in pairwise(corners_m) if abs(end_m - start_m) > _TINY_M]


def _straightened(corners_m: list[complex], limits: Limits) -> list[complex]:
    """Drop corners that lie in line, and those so near another that they would force a tight arc on it."""
    corners_m = _distinct(corners_m)
    offsets_m = [_offset_m(corners_m, k, limits) for k in range(len(corners_m))]
    while (least_m := min(offsets_m)) < math.inf:
        k = offsets_m.index(least_m)
        del corners_m[k], offsets_m[k]
        offsets_m[k - 1 : k + 1] = _offset_m(corners_m, k - 1, limits), _offset_m(corners_m, k, limits)
    return corners_m


def _offset_m(corners_m: list[complex], k: int, limits: Limits) -> float:
    """How far the path would move without this corner. Infinite if it must stay, as the first does unless in line."""
    if not 0 < k < len(corners_m) - 1:
        return math.inf
    before_m, corner_m, after_m = corners_m[k - 1 : k + 2]
    chord_m = after_m - before_m
    if abs(chord_m) < _TINY_M:
        return math.inf
    foot_m = before_m + unit(chord_m) * clipped(along(corner_m - before_m, unit(chord_m)), 0.0, abs(chord_m))
    offset_m = abs(corner_m - foot_m)
    if offset_m < _TINY_M:
        return offset_m
    crowded = min(abs(corner_m - before_m), abs(after_m - corner_m)) < _CROWDED_CUTS * limits.cut_m
    droppable = crowded and k > 1 and offset_m < _DROPPED_CUTS * limits.cut_m
    return offset_m if droppable and limits.airspace.allows(*points([before_m, after_m])) else math.inf


def _reaches_m(corners_m: list[complex], limits: Limits) -> list[float]:
    """How far before and after each corner its arc meets the path. Neighbours share the segment between them."""
    inner = [_reach_m(before, at, after, limits) for (before, at), (_, after) in pairwise(pairwise(corners_m))]
    wanted_m = [0.0, *inner, 0.0]
    reaches_m = list(wanted_m)
    if inner:
        reaches_m[-2] = min(inner[-1], (1 - _LEFT_FOR_JUNCTION) * abs(corners_m[-1] - corners_m[-2]))
    for k, (start_m, end_m) in enumerate(pairwise(corners_m)):
        share = min(abs(end_m - start_m) / max(wanted_m[k] + wanted_m[k + 1], _TINY_M), 1.0)
        reaches_m[k] = min(reaches_m[k], share * wanted_m[k])
        reaches_m[k + 1] = min(reaches_m[k + 1], share * wanted_m[k + 1])
    return reaches_m


def _reach_m(before_m: complex, corner_m: complex, after_m: complex, limits: Limits) -> float:
    """An arc that reaches t from a turn of θ has a radius of t / tan(θ/2), and misses the corner by t · tan(θ/4)."""
    back = unit(before_m - corner_m)
    onward = unit(after_m - corner_m)
    turn_rad = abs(cmath.phase(-onward / back))
    if turn_rad < 1e-6:
        return 0.0
    easy_m = limits.speed_mps**2 / (_EASY_SHARE * limits.acceleration_mps2) * math.tan(turn_rad / 2)
    most_m = min(easy_m, abs(before_m - corner_m), abs(after_m - corner_m))
    miss_share = math.tan(turn_rad / 4)
    sure_m = min(most_m, limits.slack_m / miss_share)
    for reach_m in sorted({min(most_m, share * limits.cut_m / miss_share) for share in _CUT_SHARES}, reverse=True):
        middle_m = corner_m + unit(back + onward) * reach_m * miss_share
        swept = [corner_m + back * reach_m, middle_m, corner_m + onward * reach_m, corner_m]
        if reach_m > sure_m and limits.room.covers(shapely.polygons(points(swept))):
            return reach_m
    return sure_m


def _arc(corner_m: complex, heading: complex, onward: complex, reach_m: float, limits: Limits) -> Piece:
    turn_rad = cmath.phase(onward / heading)
    start_m = corner_m - heading * reach_m
    if abs(turn_rad) < 1e-6:
        return Piece(start_m, heading, 0.0, *limits[:2], corner_m=corner_m)
    radius_m = max(reach_m / math.tan(abs(turn_rad) / 2), 1e-9)
    top_mps = min(limits.speed_mps, math.sqrt(_TURNING_SHARE * limits.acceleration_mps2 * radius_m))
    curvature = math.copysign(1 / radius_m, turn_rad)
    headings = [heading * cmath.exp(1j * turn_rad * quarter / 4) for quarter in range(5)]
    while not all(limits.can_turn(direction, top_mps, curvature) for direction in headings):
        top_mps *= 0.95
    brake_mps2 = math.sqrt(limits.acceleration_mps2**2 - (top_mps**2 / radius_m) ** 2)
    return Piece(start_m, heading, radius_m * abs(turn_rad), top_mps, brake_mps2, curvature, corner_m)
