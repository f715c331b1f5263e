"""The follower's time: the autopilot's, so that neither a step of the host's clock nor a sped-up simulator matters."""

_PATIENCE_S = 0.15  # without a stamp, after which the host's clock fills in
_REORDERED_S = 2.0  # stamps may run back this far without a reboot


class Clock:
    def __init__(self) -> None:
        self.uptime_s = 0.0  # the newest stamp
        self.silence_s = 0.0  # since then, by the host's clock
        self._stamped_s = 0.0  # our time at that stamp
        self._host_s: float | None = None

    @property
    def time_s(self) -> float:
        """It never runs back, and goes on through a silence or a reboot."""
        return self._stamped_s + self.silence_s

    def stamp(self, uptime_s: float, host_s: float) -> bool:
        """Returns whether the autopilot has rebooted."""
        rebooted = uptime_s < self.uptime_s - _REORDERED_S
        if rebooted or uptime_s > self.uptime_s:
            passed_s = uptime_s - self.uptime_s if self.uptime_s else 0.0
            self._stamped_s += max(passed_s, self.silence_s)
            self.uptime_s = uptime_s
            self._host_s = host_s
            self.silence_s = 0.0
        return rebooted

    def tick(self, host_s: float) -> None:
        if self._host_s is None:
            self._host_s = host_s
        self.silence_s = max(self.silence_s, host_s - self._host_s - _PATIENCE_S)
