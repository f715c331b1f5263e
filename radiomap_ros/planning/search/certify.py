"""The best route of a family, and its decision gap (Algorithm 1, lines 5–18; Proposition 3)."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import count

import numpy as np
import scipy.linalg  # noqa: F401 (Numba calls SciPy's BLAS, which must be loaded before its threads can be limited)
from threadpoolctl import ThreadpoolController

from radiomap_ros.arrays import Ints
from radiomap_ros.belief.belief import Belief
from radiomap_ros.planning.plan import Plan, Status, Work
from radiomap_ros.planning.search.actions import Actions
from radiomap_ros.planning.search.depth_first import Rules, Search, explore, restart, settle
from radiomap_ros.planning.search.gain_bounds import (
    GainBounds,
    Reach,
    arrivals,
    best_approaches,
    best_chains,
    longest_stride,
    root_gains,
    tighten_chains,
    tighten_gains,
)
from radiomap_ros.planning.search.halo import HaloSource
from radiomap_ros.planning.search.responses import Source

_SLICE = 4096  # prefixes between looks at the clock
_TOO_VAGUE = 0.15  # an allowance, as a share of the value, past which refining every response beats searching on
_blas = cache(ThreadpoolController)


@dataclass(frozen=True)
class Limits:
    """A search that has no route yet is allowed a few thousand prefixes, however low these are."""

    tolerance: float = 1e-3  # of the gap, as a share of the route's value
    most_prefixes: int = 5_000_000
    seconds: float = 0.0  # zero: no limit


@dataclass(frozen=True)
class Method:
    """The defaults are the fastest; the rest reproduce the paper's variants."""

    source: Callable[[Belief], Source] = HaloSource
    prune: bool = True
    submodular: bool = True
    shared: bool = True


def best_route(
    belief: Belief,
    actions: Actions,
    horizon: int,
    distance_m: float = np.inf,
    limits: Limits | None = None,
    method: Method | None = None,
) -> Plan:
    method = method or Method()
    source = method.source(belief)
    return best_from(source, len(belief.channels), actions, horizon, distance_m, limits, method, belief.grid.shape[1])


def best_from(
    source: Source,
    channels: int,
    actions: Actions,
    horizon: int,
    distance_m: float,
    limits: Limits | None = None,
    method: Method | None = None,
    columns: int = 1,
) -> Plan:
    """From any source of responses. The grid's `columns` matter only for waypoints, which are near one another."""
    if actions.leaving[1] == 0 or len(actions.cell) == 0:
        return Plan(Status.NO_ROUTE)
    with _blas().limit(limits=1, user_api="blas"):  # the matrices are small, and other nodes need the cores
        search = Search.blank(actions, horizon, channels)
        return _Decision(source, actions, search, distance_m, limits or Limits(), method or Method(), columns).plan()


class _Decision:
    def __init__(
        self,
        source: Source,
        actions: Actions,
        search: Search,
        distance_m: float,
        limits: Limits,
        method: Method,
        columns: int,
    ) -> None:
        self.begun = time.perf_counter()
        self.columns = columns
        self.family = actions
        self.limits = limits
        self.method = method
        self.source = source
        self.rules = Rules(float(distance_m), limits.tolerance / 2, method.prune, method.shared)
        self.search = search
        self.standing = self.search.standing[0]

    def plan(self) -> Plan:
        standing = self.standing
        search = self.search
        while not self._cover_family():
            pass
        if standing["floor"] == -np.inf:
            if standing["depth"] >= 0 and (limit := self._limit()):
                return Plan(limit, gap=search.uncompared_bound(), seconds=time.perf_counter() - self.begun)
            return Plan(Status.NO_ROUTE, seconds=time.perf_counter() - self.begun)
        beyond = search.uncompared_bound()
        while True:
            unresolved = settle(search, self.responses, self.actions, self.rules)
            tolerance = self.limits.tolerance
            settled = max(unresolved, standing["allowance"]) <= tolerance * standing["scale"]
            if settled or self.source.exhausted or self._out_of_time():
                break
            self._refine(self._cells(np.r_[search.incumbent, search.contenders[: standing["contenders"]].ravel()]))
        gap = float(max(unresolved, beyond - standing["floor"]))
        status = Status.CERTIFIED if settled and gap <= tolerance * standing["scale"] else self._limit()
        work = Work(self.source.iterations, int(standing["prefixes"]), int(standing["comparisons"]))
        cells = self._cells(search.incumbent)
        seconds = time.perf_counter() - self.begun
        return Plan(
            status or Status.ACCURACY_LIMIT,
            cells,
            float(standing["value"]),
            gap,
            seconds,
            search.incumbent.copy(),
            work,
        )

    def _cover_family(self) -> bool:
        """Search every prefix, or up to a limit. False if the responses proved too vague to tell routes apart."""
        search = self.search
        standing = self.standing
        cells = self._refine(self.family.cell)
        responses = self.responses
        actions = self.actions
        witness = arrivals(self.actions)
        horizon = len(search.route)
        cell_gains = np.full((horizon, len(cells)), np.inf)
        gains = np.full(len(actions.end), np.inf)
        if self.method.submodular:
            root_gains(responses, actions, search.sheet, cell_gains[0], gains)
        place = np.stack(np.divmod(cells, self.columns), 1)
        reach = Reach(place, longest_stride(actions, witness, place), cell_gains, np.argsort(-cell_gains[0]))
        shortest_m = -best_chains(actions.leaving, actions.end, -actions.length_m, horizon)
        for slices in count(1):
            if tightening := slices == 2 and self.method.submodular:  # a hard search repays tighter bounds
                tighten_gains(responses, actions, witness, search.sheet, gains)
            if slices == 1 or tightening:
                ahead = best_chains(actions.leaving, actions.end, gains, horizon).take(actions.end, 1)
                gain_bounds = GainBounds(gains, ahead, shortest_m)
                if tightening and reach.stride:
                    behind = best_approaches(actions.leaving, actions.end, gains, horizon)
                    tighten_chains(responses, actions, witness, search.sheet, gain_bounds, behind, standing["floor"])
                restart(search, actions, gain_bounds)
            explore(search, responses, actions, gain_bounds, reach, self.rules, min(_SLICE, self.limits.most_prefixes))
            if (standing["floor"] > -np.inf or standing["prefixes"] >= _SLICE) and self._limit():
                break
            vague = standing["allowance"] > max(_TOO_VAGUE / slices**2, self.limits.tolerance) * standing["scale"]
            if (vague or standing["crowded"]) and not self.source.exhausted:
                return False
            if standing["depth"] < 0:
                break
        return True

    def _refine(self, wanted: Ints) -> Ints:
        """Get better responses of these cells, renumber the actions' reads to match, and return the cells in order."""
        first = self.family.cell.min()
        present = np.bincount(wanted - first, minlength=self.family.cell.max() - first + 1) > 0
        cells = first + np.flatnonzero(present)
        self.responses = self.source.refined(cells)
        self.actions = self.family._replace(cell=(np.cumsum(present) - 1)[self.family.cell - first])
        return cells

    def _cells(self, route: Ints) -> Ints:
        first_read = self.family.first_read
        return np.concatenate([self.family.cell[first_read[action] : first_read[action + 1]] for action in route])

    def _out_of_time(self) -> bool:
        return 0 < self.limits.seconds <= time.perf_counter() - self.begun

    def _limit(self) -> Status | None:
        if self._out_of_time():
            return Status.TIME_LIMIT
        unfinished = self.standing["depth"] >= 0 and self.standing["prefixes"] >= self.limits.most_prefixes
        return Status.WORK_LIMIT if unfinished else None
