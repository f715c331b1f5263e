"""The last word from each of the others."""

import re

import numpy as np
import shapely
from scipy.spatial import KDTree

from radiomap_ros.arrays import Floats
from radiomap_ros.errors import RadiomapError
from radiomap_ros.fleet.balance import Standing
from radiomap_ros.fleet.messages import Dropped, Intention, State
from radiomap_ros.fleet.roster import Roster
from radiomap_ros.fleet.territory import of_text
from radiomap_ros.site.fence import MOST_POINTS, check_size

IN_TOUCH_S = 5.0
_FARTHEST_M = 1e6
_CLOSE_M = 20.0
_MOST_CLOSE_PAIRS = 400**2
_POLYGONS = re.compile(r"(MULTI)?POLYGON (EMPTY|\([-+e0-9., ()]*\))")


class Peers:
    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self.intentions: dict[str, Intention] = {}
        self.territories: dict[str, shapely.Geometry] = {}
        self.states: dict[str, tuple[State, float]] = {}  # of the drones, each with when it was heard
        self._heard_s: dict[str, float] = {}

    def hear(self, sender: str, intention: Intention, now_s: float) -> None:
        drone = sender in self._roster.pads_m
        if not drone and (intention.territory or intention.grants or intention.state):
            raise Dropped("malformed")
        _check_regions([intention.territory, *(grant.piece for grant in intention.grants)])
        territory = of_text(intention.territory)
        self.intentions[sender] = intention
        self._heard_s[sender] = now_s
        if drone:
            self.territories[sender] = territory
        if intention.state:
            self.states[sender] = (intention.state, now_s)

    def in_touch(self, now_s: float) -> dict[str, Intention]:
        return {name: self.intentions[name] for name, at_s in self._heard_s.items() if now_s - at_s < IN_TOUCH_S}

    def fresh(self, now_s: float) -> dict[str, State]:
        return {name: state for name, (state, at_s) in self.states.items() if now_s - at_s < IN_TOUCH_S}

    def standings(self, now_s: float) -> list[Standing]:
        """One that is out of touch still does its own work, but gets no more."""
        return [
            Standing(name, self.territories[name], state.position_m, state.left_m, now_s - at_s < IN_TOUCH_S)
            for name, (state, at_s) in self.states.items()
        ]

    def expected_m(self, now_s: float) -> dict[str, Floats]:
        """The paths along which those in touch are about to read."""
        return {name: np.array(state.expected_m) for name, state in self.fresh(now_s).items() if state.expected_m[1:]}

    @property
    def strays_m(self) -> list[tuple[float, float]]:
        """Where each was last seen that had left its own room, however long ago."""
        return [state.position_m for state, _ in self.states.values() if state.astray]


@np.errstate(invalid="ignore")
def _check_regions(texts: list[str]) -> None:
    """Rounding can make an outline cross itself, which is then mended. Mending a scribble would take minutes."""
    texts = list(filter(None, texts))
    if not all(map(_POLYGONS.fullmatch, texts)):
        raise Dropped("malformed")
    try:
        regions = shapely.from_wkt(texts)
        _check_corners(shapely.get_coordinates(regions))
        check_size([region for region in regions if not region.is_valid])
    except (shapely.errors.ShapelyError, RadiomapError):
        raise Dropped("malformed") from None


def _check_corners(corners_m: Floats) -> None:
    """The time to shrink an outline grows with the pairs of corners that lie close together."""
    if len(corners_m) > MOST_POINTS or not (abs(corners_m) < _FARTHEST_M).all():
        raise Dropped("malformed")
    tree = KDTree(corners_m)
    if tree.count_neighbors(tree, _CLOSE_M) > _MOST_CLOSE_PAIRS:
        raise Dropped("malformed")
