"""A point that moves along a path within limits of speed and acceleration, and can always stop before its end."""

import math
from collections import deque
from dataclasses import replace

from radiomap_ros.vehicle.turns import Limits, Piece, pieces_through, set_exit_speeds

_HALT_S = 2.0
_CORNERS_KEPT = 64
_NOTED_TURN_RAD = 0.3  # along an arc, between two of those
_ARRIVED_M = 1e-4
_SHORTEST_M = 0.01  # of a segment that still has a direction


class Trajectory:
    def __init__(self, at_m: complex, flown_m: float) -> None:
        self.position_m = self.end_m = at_m
        self.heading = 0j
        self.speed_mps = 0.0
        self.flown_m = flown_m
        self.behind = deque([(flown_m, at_m)], _CORNERS_KEPT)  # the distance flown at each of the last corners
        self._pieces: deque[Piece] = deque()
        self._into_m = 0.0  # of the first piece
        self._halt_s = 0.0

    @property
    def velocity_mps(self) -> complex:
        return self.speed_mps * self.heading

    @property
    def turning_mps2(self) -> float:
        return self.speed_mps**2 * abs(self._pieces[0].curvature) if self._pieces else 0.0

    @property
    def left_m(self) -> float:
        return sum(piece.length_m for piece in self._pieces) - self._into_m

    @property
    def ended(self) -> bool:
        return not self._pieces

    @property
    def corners_m(self) -> list[complex]:
        """From the present position to the end."""
        corners_m = [piece.corner_m for piece in self._pieces if piece.corner_m not in (None, self.end_m)]
        return [self.position_m, *corners_m, *[self.end_m] * bool(self._pieces)]

    def ahead(self, distances_m: list[float]) -> list[complex]:
        """The places at these ascending distances from here, held at the end."""
        places_m = []
        pieces = iter(self._pieces)
        piece = next(pieces, None)
        start_m = -self._into_m
        for distance_m in distances_m:
            while piece and distance_m > start_m + piece.length_m:
                start_m += piece.length_m
                piece = next(pieces, None)
            places_m.append(piece.at(distance_m - start_m)[0] if piece else self.end_m)
        return places_m

    def move_to(self, at_m: complex, counted: bool) -> None:
        """Drop the path, and stand there."""
        self.flown_m += counted * abs(at_m - self.position_m)
        self.position_m = self.end_m = at_m
        if self.behind[-1][0] == self.flown_m:
            self.behind.pop()
        self.behind.append((self.flown_m, at_m))
        self._pieces.clear()
        self._into_m = 0.0
        self.speed_mps = 0.0

    def extend(self, corners_m: list[complex], limits: Limits, halts: bool = False) -> None:
        """Add a path that starts at the end. If it is too late to round that corner, the point stops there."""
        if halts or not self._round_junction(corners_m, limits):
            if self._pieces:
                last = self._pieces[-1]
                self._pieces.append(Piece(self.end_m, last.heading, 0.0, 0.0, last.brake_mps2, corner_m=self.end_m))
            self._pieces.extend(pieces_through([self.end_m, *corners_m[1:]], limits, halts))
            set_exit_speeds(list(self._pieces))
        self.end_m = corners_m[-1] if self._pieces else self.position_m

    def advance(self, elapsed_s: float, wanted_mps: float, pickup_mps2: float) -> None:
        self._halt_s -= elapsed_s
        while self._pieces and elapsed_s > 0 and self._halt_s <= 0:
            piece = self._pieces[0]
            left_m = piece.length_m - self._into_m
            speed_mps = self._next_speed_mps(piece, left_m, elapsed_s, wanted_mps, pickup_mps2)
            step_m = (self.speed_mps + speed_mps) / 2 * elapsed_s
            if step_m < left_m - _ARRIVED_M:
                self._move(piece, step_m, speed_mps)
                return
            share = min(left_m / step_m, 1.0) if step_m else 0.0
            self._move(piece, left_m, min(self.speed_mps + share * (speed_mps - self.speed_mps), piece.exit_mps))
            elapsed_s *= 1 - share
            self._pieces.popleft()
            self._into_m = 0.0
            self._halt_s = _HALT_S * piece.halts
            self.behind.append((self.flown_m, self.position_m))
            if not self._pieces:
                self.position_m = self.end_m

    def _next_speed_mps(
        self, piece: Piece, left_m: float, elapsed_s: float, wanted_mps: float, pickup_mps2: float
    ) -> float:
        speed_mps = min(wanted_mps, piece.top_mps, self.speed_mps + min(pickup_mps2, piece.brake_mps2) * elapsed_s)
        braked_mps = piece.brake_mps2 * elapsed_s
        speed_mps = max(speed_mps, self.speed_mps - braked_mps)
        # The speed v after this step must allow the exit speed: v² ≤ exit² + 2 · brake · (left − (speed + v) · dt / 2).
        square = piece.exit_mps**2 + 2 * piece.brake_mps2 * left_m - braked_mps * self.speed_mps + braked_mps**2 / 4
        return min(speed_mps, max(math.sqrt(max(square, 0.0)) - braked_mps / 2, piece.exit_mps))

    def _move(self, piece: Piece, step_m: float, speed_mps: float) -> None:
        self._into_m += step_m
        self.flown_m += step_m
        self.position_m, self.heading = piece.at(self._into_m)
        self.speed_mps = speed_mps
        if (self.flown_m - self.behind[-1][0]) * abs(piece.curvature) > _NOTED_TURN_RAD:
            self.behind.append((self.flown_m, self.position_m))

    def _round_junction(self, corners_m: list[complex], limits: Limits) -> bool:
        """Lay the path anew with its continuation, from as early a straight piece as the speed allows."""
        for first, piece in enumerate(self._pieces):
            if piece.corner_m is not None or self._pieces[-1].halts:
                continue
            pieces = [replace(old) for old in self._pieces]
            old_m = [*(arc.corner_m for arc in pieces[first:] if arc.corner_m is not None), self.end_m]
            start_m = piece.start_m if first else self.position_m
            if abs(old_m[0] - start_m) < _SHORTEST_M:
                continue
            pieces[first:] = pieces_through([start_m, *old_m, *corners_m[1:]], limits, halts=False)
            set_exit_speeds(pieces)
            into_m = self._into_m if first else 0.0
            if self.speed_mps <= pieces[0].allowed_mps(pieces[0].length_m - into_m) + 1e-6:
                self._pieces = deque(pieces)
                self._into_m = into_m
                return True
        return False
