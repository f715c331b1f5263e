"""What the follower is told of the vehicle, and what it asks of it. Neither depends on the autopilot's make."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from radiomap_ros.vehicle.geofence import Geofence


class Contact(Enum):
    NONE = auto()
    UNSUPPORTED = auto()  # an autopilot whose modes are not known here
    GOOD = auto()


class Phase(Enum):
    ON_GROUND = auto()  # or disarmed
    TAKING_OFF = auto()
    IN_AIR = auto()
    LANDING = auto()


class Pack(NamedTuple):
    charge: float  # from 0 to 1
    volts: float = 0.0  # zero if unknown


@dataclass
class Telemetry:
    """The newest of everything. Horizontal vectors are east + i north, in the site's frame."""

    time_s: float = 0.0  # runs at the autopilot's pace, and never back
    uptime_s: float = 0.0  # the autopilot's
    host_s: float = 0.0  # this computer's monotonic clock
    contact: Contact = Contact.NONE
    phase: Phase = Phase.ON_GROUND
    guided: bool = False  # in the mode that takes setpoints: guided or offboard
    failsafe: bool = False
    position_m: complex | None = None  # None while it is stale
    height_m: float = 0.0  # above the take-off point
    velocity_mps: complex = 0j
    climb_mps: float = 0.0
    thrust_mps2: complex = 0j  # the horizontal acceleration that its tilt gives
    heading_rad: float = 0.0  # clockwise from north
    home_m: complex | None = None  # the autopilot's
    wind_mps: complex = 0j  # where the air goes; zero if the autopilot has no estimate
    packs: Mapping[int, Pack] = field(default_factory=dict)  # those reported since the last step
    fence: Geofence | None = None  # None until it has been read

    @property
    def flying(self) -> bool:
        return self.contact is Contact.GOOD and self.phase is not Phase.ON_GROUND

    @property
    def steerable(self) -> bool:
        """Whether the pilot has left the vehicle to us, as far as was last heard."""
        return self.guided and self.phase is Phase.IN_AIR


class Setpoint(NamedTuple):
    position_m: complex | None = None  # None: the velocities alone are meant
    velocity_mps: complex = 0j
    acceleration_mps2: complex = 0j
    height_m: float = 0.0
    climb_mps: float = 0.0
    climb_mps2: float = 0.0
    heading_rad: float | None = None
