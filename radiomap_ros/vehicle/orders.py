"""Whether the follower may fly: what the operator and the pilot have asked for, and what a landing takes back."""

from enum import StrEnum

from radiomap_ros.errors import RadiomapError
from radiomap_ros.planning.reasons import Hold, Stop
from radiomap_ros.settings.vehicle import VehicleSettings
from radiomap_ros.vehicle.telemetry import Contact, Telemetry


class Mode(StrEnum):
    WAITING = "waiting"
    SURVEYING = "surveying"
    PAUSED = "paused"
    RETURNING = "returning"
    FINISHED = "finished"


class Orders:
    """A start is given in the air, and lasts for that flight alone."""

    def __init__(self, settings: VehicleSettings) -> None:
        self._settings = settings
        self.mode = Mode.WAITING
        self.stop: Stop | None = None  # why it is on its way home, or has finished
        self.started = False  # on any flight of this survey

    @property
    def active(self) -> bool:
        return self.mode in (Mode.SURVEYING, Mode.RETURNING)

    @property
    def under_way(self) -> bool:
        return self.active or self.mode is Mode.PAUSED

    @property
    def hold(self) -> Hold | None:
        if self.mode is Mode.WAITING:
            return Hold.LANDED if self.started else Hold.NOT_STARTED
        return Hold.PAUSED if self.mode is Mode.PAUSED else None

    def command(self, mode: Mode, now: Telemetry) -> None:
        """The operator's start, pause or end."""
        if mode is Mode.SURVEYING and now.contact is not Contact.GOOD:
            raise RadiomapError(Hold.UNSUPPORTED if now.contact is Contact.UNSUPPORTED else Hold.NO_AUTOPILOT)
        if mode is Mode.SURVEYING and not now.flying:
            raise RadiomapError("take off first: a start counts only in the air")
        if mode is not Mode.SURVEYING and not self.under_way:
            raise RadiomapError(f"no survey is under way: it is {self.mode}")
        if mode is Mode.RETURNING:
            self.send_home(Stop.USER)
        elif mode is not self.mode:
            self.mode = mode
            self.stop = None
            self.started = True

    def send_home(self, stop: Stop) -> None:
        """The first reason stands."""
        self.mode = Mode.RETURNING
        self.stop = self.stop or stop

    def end_flight(self) -> None:
        """A pilot who lands it on the way home has finished that flight."""
        if self.under_way:
            self.mode = Mode.FINISHED if self.stop else Mode.WAITING

    def follow_pilot(self, before: Telemetry, now: Telemetry) -> None:
        """The mode coming back after a failsafe is the autopilot's doing, and no start."""
        if not (now.flying and now.steerable) or self.active:
            return
        switched = before.flying and not before.guided and not before.failsafe
        if (switched and self._settings.start_on_switch) or (self._settings.autostart and not self.started):
            self.command(Mode.SURVEYING, now)
