"""Asks the autopilot for each message that comes too seldom. One that comes more often is left as it is."""

from collections import Counter
from collections.abc import Iterator

from pymavlink.dialects.v20 import ardupilotmega as mavlink

_RATES_HZ = {
    "LOCAL_POSITION_NED": 20.0,
    "GLOBAL_POSITION_INT": 10.0,
    "ATTITUDE": 10.0,
    "HEARTBEAT": 4.0,
    "EXTENDED_SYS_STATE": 4.0,
    "GPS_RAW_INT": 1.0,
    "BATTERY_STATUS": 1.0,
    "SYS_STATUS": 1.0,
    "HOME_POSITION": 1.0,
}
_WIND_HZ = 1.0
_ENOUGH = 0.6  # of the rate asked for
_WINDOW_S = 4.0
_LONGEST_WAIT_S = 32.0  # between requests for a message that never comes, as the wind often does not


class Streams:
    def __init__(self, wind_message: str) -> None:
        self._rates_hz = _RATES_HZ | {wind_message: _WIND_HZ}
        self._heard: Counter[str] = Counter()
        self._since_s: float | None = None
        self._asked_s: dict[str, float] = {}
        self._wait_s: dict[str, float] = {}

    def hear(self, kind: str) -> None:
        self._heard[kind] += 1

    def wanted(self, now_s: float) -> Iterator[tuple[int, float]]:
        """The id, and the interval in microseconds, of each message to ask for now. The first look takes a second."""
        if self._since_s is None:
            self._since_s = now_s
        window_s = now_s - self._since_s
        if window_s < (_WINDOW_S if self._wait_s else 1.0):
            return
        for kind, rate_hz in self._rates_hz.items():
            wait_s = self._wait_s.setdefault(kind, 0.0)
            if self._heard[kind] >= _ENOUGH * rate_hz * window_s:
                self._wait_s[kind] = 0.0
            elif now_s >= self._asked_s.get(kind, now_s) + wait_s:
                self._asked_s[kind] = now_s
                self._wait_s[kind] = min(max(2 * wait_s, 1.0), _LONGEST_WAIT_S)
                yield getattr(mavlink, f"MAVLINK_MSG_ID_{kind}"), 1e6 / rate_hz
        self._heard.clear()
        self._since_s = now_s
