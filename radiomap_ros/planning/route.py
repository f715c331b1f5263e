"""What every way of choosing routes looks like to the mission loop and to the planner node."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

import numpy as np

from radiomap_ros.arrays import Floats
from radiomap_ros.belief.belief import Belief
from radiomap_ros.planning.plan import Plan


class Reason(StrEnum):
    """The first three are holds; the rest end the survey."""

    NO_POSITION = "position unknown"
    OUTSIDE = "outside the airspace"
    GROUNDED = "too little range to take off"
    DISTANCE = "distance budget spent"
    READINGS = "reading budget spent"
    BATTERY = "battery at its reserve"
    COVERED = "area covered"
    TARGET = "target uncertainty reached"
    OUT_OF_REACH = "the area to map is out of reach"


@dataclass(frozen=True)
class Progress:
    """A pilot keeps nothing that it cannot rebuild from this and the belief, so it can restart in mid-flight."""

    position_m: tuple[float, float]  # where the next route starts
    flown_m: float = 0.0  # up to that point
    range_m: float = np.inf  # how much farther than that point the battery allows, its reserve kept


@dataclass(frozen=True, eq=False)
class Route:
    points_m: Floats  # [n, 2] corners, from the position on; every segment is legal. One point: stay there.
    plan: Plan | None = None  # the certificate, if a search chose it
    reason: str = ""  # names the cause of a hold, a return or a stop; empty while surveying
    final: bool = False  # the survey is over at its end


class Pilot(Protocol):
    def next_route(self, belief: Belief, progress: Progress) -> Route:
        """Quick. The vehicle flies the whole route; the next one starts at its end, or wherever the vehicle is."""

    def revise(self, belief: Belief, progress: Progress) -> None:
        """Slow thinking after new factors. It may run in another thread, on a belief of its own."""
