"""The paper's responses: PCG on the whole map, with errors linear in the residuals (eqs. 20 and 24)."""

from collections.abc import Sequence

import numpy as np

from radiomap_ros.arrays import Ints
from radiomap_ros.belief.belief import Belief
from radiomap_ros.belief.pcg import Pcg
from radiomap_ros.planning.search.responses import Responses


class PcgSource:
    """`schedule` is the iterations added at each refinement; by default the paper's."""

    def __init__(self, belief: Belief, schedule: Sequence[int] = (37, 16, 7)) -> None:
        self.belief = belief
        self.iterations = 0
        self.exhausted = False
        self._schedule = list(schedule)
        self._cells = np.zeros(0, np.int64)
        self._solvers: list[Pcg] = []

    def refined(self, cells: Ints) -> Responses:
        belief = self.belief
        responses = Responses.blank(self.belief, cells)
        steps = self._schedule.pop(0)
        if not self._solvers:
            self._cells = cells
            units = np.zeros((belief.grid.size, len(cells)))
            units[cells, np.arange(len(cells))] = 1
            self._solvers = [Pcg(channel.system.matrix(), units) for channel in belief.channels.values()]
        columns = slice(None) if len(cells) == len(self._cells) else np.searchsorted(self._cells, cells)
        self.iterations += steps * len(cells) * len(self._solvers)
        self.exhausted = not self._schedule
        omega = np.sqrt(belief.heaviest_weight)
        for k, (solver, channel) in enumerate(zip(self._solvers, belief.channels.values(), strict=True)):
            solver.iterate(steps, columns)
            solved = solver.solution[:, columns]
            residual = solver.matrix @ solved
            weighted = np.sqrt(belief.weights).reshape(-1, 1) * solved
            residual[cells, np.arange(len(cells))] -= 1
            responses.covariance[k] = (solved[cells] + solved[cells].T) / 2
            responses.gram[k] = weighted.T @ weighted
            responses.shift[k] = max(0, -np.linalg.eigvalsh(responses.covariance[k])[0])
            least = channel.floor().values().min()
            error = np.linalg.norm(residual, axis=0) / least
            size = np.sqrt(responses.gram[k].diagonal())
            responses.errors[k] = error, 0 * error, omega * error, omega * error, size + omega * error / 2
            responses.allow_for_rounding(k, channel.system.diagonal.max() / least)
        return responses
