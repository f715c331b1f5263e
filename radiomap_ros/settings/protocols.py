"""The two ways to survey, as data."""

from typing import NamedTuple


class Protocol(NamedTuple):
    halts: bool  # it stops to read at each waypoint, and does not read on the move
    noise_db: float  # of a simulated reading
    tells_noise: bool  # to the model, in a simulation
    given_share: float  # of the cells, read before a simulated mission starts
    unused: tuple[str, ...]  # settings, or whole sections, that it has no use for


PROTOCOLS = {
    "flight": Protocol(False, 2.0, False, 0.0, unused=("planner.hops", "planner.readings")),
    "paper": Protocol(True, 0.5, True, 0.03, unused=("flight",)),
}
