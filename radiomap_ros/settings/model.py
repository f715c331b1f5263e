"""Settings of the belief."""

from typing import Literal

from pydantic import Field

from radiomap_ros.readings import ALTITUDE_TOLERANCE_M
from radiomap_ros.settings.base import Section


class ModelSettings(Section):
    factors: Literal["auto", "learned", "stationary"] = "auto"
    """Where the factors come from. `auto` uses the network unless a stationary fit wins on held-out readings."""
    weights: str = ""
    """A generator from `radiomap train generator`; empty for the shipped one, `none` to learn from this site alone."""
    noise_db: float = Field(0.0, ge=0, le=30)
    """Standard deviation of a reading's noise; 0 fits it, and the fading, to the readings."""
    refresh_every: int = Field(50, ge=1)
    """Readings of a transmitter between regenerations of its factors."""
    adapt_every: int = Field(0, ge=0)
    """Newly measured cells between adaptations, which load torch. 0 is never, or 1,000 if `weights` is `none`."""
    adapt_steps: int = Field(8, ge=1)
    """Gradient steps in one adaptation."""
    altitude_tolerance_m: float = Field(ALTITUDE_TOLERANCE_M, gt=0)
    """Readings farther than this from the survey's altitude are stored but not mapped."""
    most_transmitters: int = Field(16, ge=1, le=256)
    """Transmitters that get a map of their own. Any heard later count toward the strongest level and best server."""
