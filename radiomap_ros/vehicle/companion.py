"""The follower and its autopilot, joined: MAVLink comes in, and setpoints and status texts go out."""

import math
from collections.abc import Callable

from radiomap_ros.planning.reasons import Hold, Reason, Stop
from radiomap_ros.settings.settings import Settings
from radiomap_ros.site.flight_area import FlightArea
from radiomap_ros.vehicle.autopilot import Autopilot
from radiomap_ros.vehicle.follower import Follower
from radiomap_ros.vehicle.orders import Mode
from radiomap_ros.vehicle.telemetry import Telemetry

_SHORTEST_STEP_S = 0.04
_LONGEST_STEP_S = 0.12
_SETTLED_S = 0.8  # a state is announced once it has lasted this long
_REMINDER_S = 30.0


class Companion:
    """Call `receive` with whatever arrives, and `tick` after it and at least ten times a second."""

    def __init__(
        self, area: FlightArea, settings: Settings, write: Callable[[bytes], None], fault: Callable[[str], None]
    ) -> None:
        self.autopilot = Autopilot(area.site, settings.vehicle, write, fault)
        self.follower = Follower(area, settings)
        self.now = Telemetry(time_s=-math.inf)
        self._moved = False
        self._state: tuple[Mode, Reason | None] | None = None
        self._announce_s = math.inf

    def receive(self, data: bytes, host_s: float) -> bool:
        """Returns whether any of it came from our own vehicle."""
        kinds = self.autopilot.receive(data, host_s)
        self._moved |= "LOCAL_POSITION_NED" in kinds
        return bool(kinds)

    def tick(self, host_s: float) -> bool:
        """A step follows each position, and steps go on without them. Returns whether it took one."""
        autopilot = self.autopilot
        follower = self.follower
        autopilot.clock.tick(host_s)
        if autopilot.clock.time_s < self.now.time_s + (_SHORTEST_STEP_S if self._moved else _LONGEST_STEP_S):
            return False
        self._moved = False
        self.now = autopilot.telemetry(host_s)
        setbacks = follower.setbacks
        autopilot.steer(follower.step(self.now), self.now)
        if follower.setbacks > setbacks:  # the likeliest cause is a fence that was uploaded in flight
            autopilot.read_fence_again()
        self._announce()
        return True

    def _announce(self) -> None:
        """Each new state, and in the air a reminder of a hold that needs attention."""
        mode = self.follower.orders.mode
        reason = self.follower.reason
        if (mode, reason) != self._state:
            self._state = (mode, reason)
            self._announce_s = self.now.time_s + _SETTLED_S
        if self.now.time_s < self._announce_s or not self.autopilot.reports.firmware:
            return
        alarming = reason is not None and not reason.routine
        self.autopilot.announce(status_text(mode, reason), warning=alarming)
        repeats = alarming and isinstance(reason, Hold) and self.now.flying
        self._announce_s = self.now.time_s + _REMINDER_S if repeats else math.inf


def status_text(mode: Mode, reason: Reason | None) -> str:
    """At most 50 characters."""
    if isinstance(reason, Hold):
        return f"Survey holds: {reason}"
    if isinstance(reason, Stop):
        return f"Survey {'ended' if mode is Mode.FINISHED else 'returns'}: {reason}"
    return "Survey under way"
