"""Settings of the certified search."""

from typing import Literal

from pydantic import Field

from radiomap_ros.settings.base import Section
from radiomap_ros.settings.protocols import PROTOCOLS


class PlannerSettings(Section):
    protocol: Literal["flight", "paper"] = "flight"
    """`flight` reads along legs of a tour and comes home; `paper` hops from waypoint to waypoint."""
    horizon: int = Field(4, ge=1, le=16)
    """K: the steps in one plan."""
    hops: int = Field(3, ge=1, le=8)
    """Longest step between waypoints, in cells (`paper`)."""
    readings: int = Field(0, ge=0)
    """Stop after this many readings (`paper`); 0 for 15% of the cells."""
    distance_m: float = Field(0.0, ge=0)
    """Distance budget; 0 for 12 km under `flight` and no limit under `paper`."""
    tolerance: float = Field(1e-3, gt=0, lt=1)
    """A plan is certified when its gap is within this share of its value."""
    most_prefixes: int = Field(5_000_000, ge=1)
    """Work limit of one search. Past it, the best route so far comes back with a valid gap."""
    seconds: float = Field(0.0, ge=0)
    """Time limit of one search; 0 for none. A limit that bites makes runs differ."""

    @property
    def halts(self) -> bool:
        """Whether the vehicle stops to read."""
        return PROTOCOLS[self.protocol].halts
