"""What a search returns."""

from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from radiomap_ros.arrays import Ints


class Status(StrEnum):
    CERTIFIED = "certified"  # the gap, and the error of the value, are within the tolerance
    WORK_LIMIT = "work_limit"  # the best route so far; the gap covers the routes not explored
    TIME_LIMIT = "time_limit"
    ACCURACY_LIMIT = "accuracy_limit"  # the responses could not be refined enough; the gap is valid
    TRANSIT = "transit"  # a flight to a distant region, chosen without a certificate
    NO_ROUTE = "no_route"  # no route fits the budgets


@dataclass
class Work:
    """The columns of GraphBARC's Table 5."""

    pcg_iterations: int = 0
    prefixes: int = 0
    comparisons: int = 0


@dataclass(frozen=True, eq=False)
class Plan:
    """No route of the declared family has a value more than `gap` above this one's."""

    status: Status
    cells: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # to be measured, in order
    value: float = 0.0  # J of eq. 15, in dB²
    gap: float = 0.0
    seconds: float = 0.0
    actions: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # indices into the family
    work: Work = field(default_factory=Work)

    def record(self) -> dict[str, float | str]:
        """The entry of a run's `summary.json`."""
        return {"seconds": self.seconds, "value": self.value, "gap": self.gap, "status": self.status}
