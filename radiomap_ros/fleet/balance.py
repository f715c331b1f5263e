"""Dividing the work by what it is worth: how much flying each place deserves, and which piece to hand to whom."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import shapely
from scipy import ndimage
from scipy.optimize import brentq

from radiomap_ros.arrays import Bools, Floats
from radiomap_ros.fleet.roster import Roster
from radiomap_ros.fleet.territory import TOUCH_M, nearer_to, shared, together, without
from radiomap_ros.planning.route import AnyBelief
from radiomap_ros.planning.tour.goals import flown_cells, needs
from radiomap_ros.site.airspace import shrunk
from radiomap_ros.site.grid import Grid

_MOST_SPOTS = 3000
_BLUR_GAPS = 0.6
_WORST_LOAD = 9.0  # work that has this many times too little distance counts as undone
_LEAST_SHARE = 0.1  # of the giver's work, for a handover to be worth a new tour
_LEAST_M = 60.0
_SHARES = (1.0, 0.5)  # of the piece that would even out two loads
_SERVED_CLEARANCES = 2.0  # from its room, that a drone's readings still speak for
_PATH_SPARE_M = 3.0
_NEAR_PAD_CLEARANCES = 3.0
_RESERVE = 0.85  # of a drone's distance, within which it takes on ground


class Standing(NamedTuple):
    name: str
    territory: shapely.Geometry
    position_m: Sequence[float]
    left_m: float  # that it can still spend on the survey
    takes: bool = True  # whether it can be given ground just now


class Handover(NamedTuple):
    to: str
    piece: shapely.Geometry


class Work(NamedTuple):
    spots_m: Floats
    metres: Floats  # of track, that the ground about each deserves

    @classmethod
    def of(cls, grid: Grid, belief: AnyBelief, left_m: float) -> "Work":
        """The tour's model has its least error where the track's density goes as need^(2/3). Some is flown already."""
        planes = (-1, *grid.shape)
        worth = ((belief.weights * needs(belief)) ** (2 / 3)).reshape(planes).sum(0)
        flown_m = flown_cells(belief).reshape(planes).sum(0) * min(grid.cell_m)
        gap_m = np.count_nonzero(worth) * np.prod(grid.cell_m) / (flown_m.sum() + left_m)
        blur = np.minimum(_BLUR_GAPS * gap_m / np.array(grid.cell_m[::-1]), max(grid.shape) / 8)
        stride = int(np.ceil(np.sqrt(grid.size / _MOST_SPOTS)))
        worth, flown_m = (_pooled(values, stride) for values in (worth, flown_m))
        wanted = worth > 0
        worth, flown_m = (ndimage.gaussian_filter(values, blur / stride)[wanted] for values in (worth, flown_m))
        worth /= worth.sum()
        level_m = brentq(lambda m: np.maximum(m * worth - flown_m, 0).sum() - left_m, 0, 2 * (flown_m.sum() + left_m))
        spots_m = (np.argwhere(wanted)[:, ::-1] + 0.5) * stride * grid.cell_m + grid.origin_m
        return cls(spots_m, np.maximum(level_m * worth - flown_m, 0))


class Balance:
    """One drone's view of how the work is shared. Each decides only what it gives away itself."""

    def __init__(self, roster: Roster, belief: AnyBelief, own: Standing, others: Sequence[Standing]) -> None:
        self._roster = roster
        self._own = own
        self._others = others
        self._work = Work.of(roster.area.site.grid, belief, sum(one.left_m for one in (own, *others)) + 1.0)
        self.own_m = self._work_m(own)

    def handover(self, path_m: Floats) -> Handover | None:
        """The best there is. `path_m` is what this drone has yet to fly, with its way home, and stays its own."""
        own = self._own
        kept = self._kept(path_m[:, :2])
        takers = [one for one in self._others if one.takes and one.left_m]
        neighbours = [one for one in takers if one.territory.dwithin(own.territory, TOUCH_M)]
        offers = [offer for other in neighbours for offer in self._offers(other, kept)]
        gain, best = max(offers, key=lambda offer: offer[0], default=(0.0, None))
        return best if gain > 0 else None

    def _kept(self, path_m: Floats) -> shapely.Geometry:
        """The path, and all beyond it as seen from the pad. Else a taker would have to fly round the tip of a spike."""
        roster = self._roster
        pad_m = roster.pads_m[self._own.name]
        outward_m = path_m - pad_m
        outward_m = outward_m[np.linalg.norm(outward_m, axis=1) > _NEAR_PAD_CLEARANCES * roster.clearance_m]
        rays = outward_m / np.linalg.norm(outward_m, axis=1, keepdims=True)
        beyond_m = pad_m + rays * self._own.territory.envelope.length
        around = shapely.MultiPoint(np.vstack([path_m, beyond_m])).convex_hull
        around = around.buffer(roster.clearance_m * 1.1 + _PATH_SPARE_M, 2)
        return around.union(roster.pad_zone(self._own.name)).convex_hull

    def _offers(self, other: Standing, kept: shapely.Geometry) -> Iterator[tuple[float, Handover]]:
        """Each with what it gains."""
        own = self._own
        spots_m, metres = self._work
        owned = shapely.intersects_xy(own.territory, spots_m)
        theirs_m = self._work_m(other)
        excess_m = (metres[owned].sum() * other.left_m - theirs_m * own.left_m) / (own.left_m + other.left_m)
        least_m = max(_LEAST_SHARE * min(self.own_m, other.left_m), _LEAST_M)
        if excess_m < least_m:
            return
        own_pad_m, their_pad_m = (self._roster.pads_m[one.name] for one in (own, other))
        from_own_m = np.linalg.norm(spots_m[owned] - own_pad_m, axis=1)
        lead_m = from_own_m - np.linalg.norm(spots_m[owned] - their_pad_m, axis=1)
        order = np.argsort(-lead_m)
        for share in _SHARES:
            cut_m = float(np.interp(share * excess_m, np.cumsum(metres[owned][order]), lead_m[order]))
            piece = self._piece(other, without(nearer_to(their_pad_m, own_pad_m, cut_m, own.territory), kept))
            after_m = self._work_m(own._replace(territory=without(own.territory, piece)))
            their_after_m = self._work_m(other._replace(territory=together([other.territory, piece])))
            if their_after_m - theirs_m > least_m * share / 2:
                gain = _value(after_m, own) + _value(their_after_m, other) - _value(self.own_m, own)
                yield gain - _value(theirs_m, other), Handover(other.name, piece)

    def _piece(self, other: Standing, cut: shapely.Geometry) -> shapely.Geometry:
        """What the cut takes beside the other's ground, and whatever that parts from this drone's pad."""
        territory = self._own.territory
        parts = shapely.get_parts(shared(territory, cut))
        piece = together(parts[shapely.dwithin(parts, other.territory, TOUCH_M)])
        rest = shapely.get_parts(without(territory, piece))
        parted = ~shapely.intersects_xy(rest, *self._roster.pads_m[self._own.name])
        beside = shapely.dwithin(rest, together([piece, other.territory]), TOUCH_M)
        return together([piece, *rest[parted & beside]])

    def _work_m(self, drone: Standing) -> float:
        return float(self._work.metres[self._served(drone)].sum())

    def _served(self, drone: Standing) -> Bools:
        """The spots of its territory that it can get near, from its pad and within its distance."""
        roster = self._roster
        spots_m = self._work.spots_m
        pad = shapely.Point(roster.pads_m[drone.name])
        parts = shapely.get_parts(roster.room_of(drone.territory).intersection(roster.area.airspace.region))
        reached = shapely.union_all(parts[shapely.dwithin(parts, pad, TOUCH_M)]).simplify(1.0)
        near = shrunk(reached, -_SERVED_CLEARANCES * roster.clearance_m, 2.0)
        way_m = np.linalg.norm(spots_m - drone.position_m, axis=1) + np.linalg.norm(spots_m - pad.coords[0], axis=1)
        home_m = pad.distance(shapely.Point(drone.position_m))
        inside = shapely.intersects_xy(near, spots_m) & shapely.intersects_xy(drone.territory, spots_m)
        return inside & (way_m - home_m <= _RESERVE * drone.left_m)


def _value(work_m: float, drone: Standing) -> float:
    """The error that a drone removes from ground that deserves this much flying. It grows ever more slowly."""
    return work_m * (_WORST_LOAD**0.5 - min(work_m / (drone.left_m + 1e-9), _WORST_LOAD) ** 0.5)


def _pooled(values: np.ndarray, stride: int) -> Floats:
    rows, columns = (np.arange(0, side, stride) for side in values.shape)
    return np.add.reduceat(np.add.reduceat(values.astype(float), rows, 0), columns, 1)
