"""A pilot with a ground station, on a MAVLink link of its own over loopback. It shares no code with the follower."""

import math
import socket
import threading
import time
from types import SimpleNamespace
from typing import NamedTuple

from pymavlink.dialects.v20 import ardupilotmega as mavlink

PATIENCE_S = 240  # of real time; only a failing test waits this long
STREAMS_HZ = {"GLOBAL_POSITION_INT": 10, "ATTITUDE": 10, "EXTENDED_SYS_STATE": 4, "BATTERY_STATUS": 1}
MODES = {
    "ardupilot": {"guided": (4, 0), "hold": (17, 0), "land": (9, 0)},
    "px4": {"guided": (6, 0), "hold": (4, 3), "land": (4, 6)},
}


class Sample(NamedTuple):
    time_s: float
    place_m: complex
    height_m: float
    tilt_deg: float
    mode: str


class Crew:
    def __init__(self, make, datum, port=0, system_id=1):
        self.make, self._datum, self._target = make, datum, (system_id, 1)
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.bind(("127.0.0.1", port))
        self._socket.settimeout(0.05)
        self.port = self._socket.getsockname()[1]
        self._peer, self._done, self._tilt_deg = None, False, 0.0
        self.mavlink = mavlink.MAVLink(SimpleNamespace(write=self._write), 255, 190)
        self.mavlink.robust_parsing = True
        self.newest, self.track, self.texts = {}, [], []
        self.check = lambda: None
        self.wants_real_time = lambda: False  # which the model heeds
        self._thread = threading.Thread(target=self._listen)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._done = True
        self._thread.join()
        self._socket.close()

    @property
    def now(self):
        return self.track[-1]

    @property
    def armed(self):
        return bool(self.newest["HEARTBEAT"].base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED)

    @property
    def mode(self):
        number = self.newest["HEARTBEAT"].custom_mode
        pair = (number >> 16 & 0xFF, number >> 24) if self.make == "px4" else (number, 0)
        return next((name for name, known in MODES[self.make].items() if known == pair), str(pair))

    @property
    def charge(self):
        return self.newest["BATTERY_STATUS"].battery_remaining / 100

    def until(self, condition, ask=lambda: None):
        """`ask` is repeated twice a second meanwhile."""
        deadline_s, ask_s = time.monotonic() + PATIENCE_S, 0
        while not condition():
            self.check()
            assert time.monotonic() < deadline_s, f"timed out at {self.track[-1:]}; it said {self.texts[-12:]}"
            if time.monotonic() > ask_s:
                ask_s = time.monotonic() + 0.5
                ask()
            time.sleep(0.02)

    def wait(self, seconds):
        """By the autopilot's clock. Returns the track meanwhile."""
        first = len(self.track) - 1
        self.until(lambda: self.now.time_s > self.track[first].time_s + seconds)
        return self.track[first:]

    def connect(self):
        def ask():
            for kind, rate_hz in STREAMS_HZ.items():
                number = getattr(mavlink, f"MAVLINK_MSG_ID_{kind}")
                self.command(mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, number, 1e6 / rate_hz)

        self.until(lambda: self.track and set(STREAMS_HZ) <= set(self.newest), ask)
        ask()

    def command(self, number, *parameters):
        self.mavlink.command_long_send(*self._target, number, 0, *parameters, *[0] * (7 - len(parameters)))

    def select(self, mode):
        numbers = MODES[self.make][mode]
        self.until(lambda: self.mode == mode, lambda: self.command(mavlink.MAV_CMD_DO_SET_MODE, 1, *numbers))

    def arm(self):
        self.until(lambda: self.armed, lambda: self.command(mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 1))

    def take_off(self, height_m, wait=True):
        """ArduPilot's is a guided take-off. PX4 ends in its hold mode."""
        self.select("guided" if self.make == "ardupilot" else "hold")
        ground_m = self.now.height_m
        above_sea_m = self.newest["GLOBAL_POSITION_INT"].alt / 1e3

        def ask():
            self.command(mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 1)
            if self.armed and self.make == "px4":
                self.command(mavlink.MAV_CMD_NAV_TAKEOFF, 0, 0, 0, *[math.nan] * 3, above_sea_m + height_m)
            elif self.armed:
                self.command(mavlink.MAV_CMD_NAV_TAKEOFF, 0, 0, 0, 0, 0, 0, height_m)

        self.until(lambda: self.armed and self.now.height_m > ground_m + 1.5, ask)
        if wait:
            self.until(lambda: self.newest["EXTENDED_SYS_STATE"].landed_state == mavlink.MAV_LANDED_STATE_IN_AIR)
            self.until(lambda: self.now.height_m > height_m - 1.5)

    def go_to(self, place_m):
        """The ground station's "go to here"."""
        latitude, longitude = (round(1e7 * angle) for angle in self._datum.to_degrees([place_m.real, place_m.imag]))
        above_sea_m = self.newest["GLOBAL_POSITION_INT"].alt / 1e3
        order = (mavlink.MAV_FRAME_GLOBAL, mavlink.MAV_CMD_DO_REPOSITION, 0, 0, -1, 1, 0, math.nan)
        self.mavlink.command_int_send(*self._target, *order, latitude, longitude, above_sea_m)
        self.until(lambda: abs(self.now.place_m - place_m) < 1.5)

    def set_parameter(self, name, value):
        def done():
            reply = self.newest.get("PARAM_VALUE")
            return reply and reply.param_id == name and reply.param_value == value

        kind = mavlink.MAV_PARAM_TYPE_REAL32
        self.until(done, lambda: self.mavlink.param_set_send(*self._target, name.encode(), value, kind))

    def upload_fence(self, items):
        """Each item is a command, its first parameter, and a place."""
        fence = mavlink.MAV_MISSION_TYPE_FENCE
        self.newest.pop("MISSION_ACK", None)

        def ask():
            request = self.newest.pop("MISSION_REQUEST_INT", None) or self.newest.pop("MISSION_REQUEST", None)
            if request:
                command, size, place_m = items[request.seq]
                where = (round(1e7 * angle) for angle in self._datum.to_degrees([place_m.real, place_m.imag]))
                fields = (request.seq, mavlink.MAV_FRAME_GLOBAL, command, 0, 0, size, 0, 0, 0, *where, 0)
                self.mavlink.mission_item_int_send(*self._target, *fields, fence)
            return "MISSION_ACK" in self.newest

        self.mavlink.mission_count_send(*self._target, len(items), fence)
        self.until(ask)
        assert self.newest["MISSION_ACK"].type == mavlink.MAV_MISSION_ACCEPTED

    def _write(self, frame):
        if self._peer:
            self._socket.sendto(frame, self._peer)

    def _listen(self):
        beat_s = 0
        while not self._done:
            if time.monotonic() > beat_s:
                beat_s = time.monotonic() + 0.1
                self.mavlink.heartbeat_send(mavlink.MAV_TYPE_GCS, mavlink.MAV_AUTOPILOT_INVALID, 0, 0, 0)
            try:
                data, self._peer = self._socket.recvfrom(65_536)
            except TimeoutError:
                continue
            for message in self.mavlink.parse_buffer(data) or ():
                self._hear(message)

    def _hear(self, message):
        kind = message.get_type()
        if kind == "STATUSTEXT":
            self.texts.append(message.text)
        if (message.get_srcSystem(), message.get_srcComponent()) != self._target:
            return
        if getattr(message, "target_system", 255) in (0, 255):
            self.newest[kind] = message
        if kind == "ATTITUDE":
            tilt_deg = math.degrees(math.acos(math.cos(message.roll) * math.cos(message.pitch)))
            self._tilt_deg = max(self._tilt_deg, tilt_deg)
        elif kind == "GLOBAL_POSITION_INT" and message.lat and "HEARTBEAT" in self.newest:
            place_m = complex(*self._datum.to_metres(message.lat / 1e7, message.lon / 1e7))
            time_s, height_m = message.time_boot_ms / 1e3, message.relative_alt / 1e3
            self.track.append(Sample(time_s, place_m, height_m, self._tilt_deg, self.mode))
            self._tilt_deg = 0.0
