"""The one search over actions (Algorithm 1, lines 6–15): depth first, best bound first, and resumable.

Here `Actions.cell` holds indices into the responses' candidates.
"""

from typing import NamedTuple

import numpy as np

from radiomap_ros.arrays import Floats, Ints
from radiomap_ros.planning.search.actions import Actions
from radiomap_ros.planning.search.bounds import Sheet, evaluate, kernel, shared_radius
from radiomap_ros.planning.search.gain_bounds import GainBounds, Reach, add_action, continuation_bound
from radiomap_ros.planning.search.responses import Responses

_MOST_CONTENDERS = 4096
_ROUNDED_DOWN = 1 - 1e-12  # since the same lengths may be added in another order
_STANDING = np.dtype([
    ("floor", float),  # the incumbent's value is at least this
    ("value", float),  # its Ĵ
    ("allowance", float),  # the error of that
    ("scale", float),  # what the tolerance is a share of: the least that its J can be
    ("ceiling", float),  # no route that was set aside has a higher value
    ("contenders", np.int64),
    ("crowded", np.int64),  # contenders set aside for want of room
    ("prefixes", np.int64),
    ("comparisons", np.int64),
    ("depth", np.int64),  # of the prefix being expanded; −1 once the family is covered
])  # fmt: skip
_MEMO = np.dtype([("key", np.int64), ("flown_m", float)])


class Rules(NamedTuple):
    distance_m: float
    slack: float  # routes that can beat the incumbent by no more than this share are set aside
    prune: bool
    shared: bool  # whether comparisons use Corollary 1, or separate allowances


class Search(NamedTuple):
    standing: np.ndarray  # one record of _STANDING
    incumbent: Ints  # [horizon] actions
    contenders: Ints  # [n, horizon]: whole routes that may yet prove better
    contender_bound: Floats
    route: Ints  # the prefix being expanded
    pending: Floats  # [depth, child]: bound on the routes through each child not yet tried
    flown_m: Floats  # [depth]
    memory: np.ndarray  # of prefixes already expanded: a hash table of _MEMO records
    top: Floats  # working space
    sheet: Sheet
    rival: Sheet

    @classmethod
    def blank(cls, actions: Actions, horizon: int, channels: int) -> "Search":
        standing = np.zeros(1, _STANDING)
        routes = np.zeros((_MOST_CONTENDERS + 2, horizon), np.int64)
        standing["floor"] = standing["ceiling"] = -np.inf
        sheets = (Sheet.blank(channels, max(horizon, 2) * np.diff(actions.first_read).max()) for _ in range(2))
        pending = np.zeros((horizon, np.diff(actions.leaving).max()))
        flown_m, top = np.zeros((2, horizon))
        contenders = (routes[2:], np.zeros(_MOST_CONTENDERS))
        memory = np.zeros(min(8**horizon, 2**20), _MEMO)
        return cls(standing, routes[0], *contenders, routes[1], pending, flown_m, memory, top, *sheets)

    def uncompared_bound(self) -> float:
        """On the routes set aside or not reached: all but the contenders."""
        standing = self.standing[0]
        return float(self.pending[: standing["depth"] + 1].max(initial=standing["ceiling"]))


@kernel
def restart(search: Search, actions: Actions, gain_bounds: GainBounds) -> None:
    """Go back to the empty prefix. The incumbent stays."""
    standing = search.standing[0]
    standing.ceiling = -np.inf
    standing.contenders = 0
    standing.crowded = 0
    for k in range(len(search.memory) if standing.prefixes else 0):
        search.memory[k].key = 0
    _expand(search, actions, gain_bounds, 0, 0, 0.0, np.inf)


@kernel
def explore(
    search: Search,
    responses: Responses,
    actions: Actions,
    gain_bounds: GainBounds,
    reach: Reach,
    rules: Rules,
    work: int,
) -> None:
    """Try up to `work` more prefixes."""
    standing = search.standing[0]
    horizon = len(search.route)
    limit = standing.prefixes + work
    while standing.depth >= 0 and standing.prefixes < limit:
        depth = standing.depth
        bar = standing.floor + rules.slack * standing.scale
        child = int(np.argmax(search.pending[depth]))
        bound = search.pending[depth, child]
        if bound == -np.inf or (rules.prune and bound <= bar):
            standing.ceiling = max(standing.ceiling, bound)
            standing.depth = depth - 1
            continue
        search.pending[depth, child] = -np.inf
        standing.prefixes = standing.prefixes + 1
        action = search.route[depth] = actions.leaving[actions.end[search.route[depth - 1]] if depth else 0] + child
        flown_m = search.flown_m[depth] + actions.length_m[action]
        node = actions.end[action]
        steps = horizon - depth - 1
        if flown_m + gain_bounds.shortest_m[steps, node] * _ROUNDED_DOWN > rules.distance_m:
            continue
        if not _load(search.sheet, actions, search.route[: depth + 1]):
            continue
        value, allowance = evaluate(responses, search.sheet)
        upper = value + allowance
        if steps == 0:
            _offer(search, value, allowance, min(bound, upper), bar)
            continue
        bound = min(bound, upper + gain_bounds.ahead[steps, action])
        if rules.prune and bound > bar and _seen(search, node, flown_m if rules.distance_m < np.inf else 0.0):
            continue
        top = search.top[:steps]
        gains = reach.gain[depth + 1]
        others = np.inf
        if rules.prune and bound > bar and reach.stride:
            _copy(reach.gain[depth], gains)
            rest = continuation_bound(responses, reach, search.sheet, gains, top, bar - upper)
            bound = min(bound, upper + rest)
            others = rest - top[-1]
        if rules.prune and bound <= bar:
            standing.ceiling = max(standing.ceiling, bound)
            continue
        search.flown_m[depth + 1] = flown_m
        _expand(search, actions, gain_bounds, depth + 1, node, upper, bound)
        for child in range(actions.leaving[node + 1] - actions.leaving[node] if others < np.inf else 0):
            through = upper + gains[actions.cell[actions.first_read[actions.leaving[node] + child]]] + others
            search.pending[depth + 1, child] = min(search.pending[depth + 1, child], through)


@kernel
def settle(search: Search, responses: Responses, actions: Actions, rules: Rules) -> float:
    """Lines 10–15: drop the contenders that cannot win, promote any that must, and return the gap to the rest."""
    standing = search.standing[0]
    promoted = True
    while promoted:
        _load(search.rival, actions, search.incumbent)
        value, allowance = evaluate(responses, search.rival)
        _crown(search, search.incumbent, value, allowance)
        gap = 0.0
        promoted = False
        k = 0
        while k < standing.contenders and not promoted:
            _load(search.sheet, actions, search.contenders[k])
            estimate, own_allowance = evaluate(responses, search.sheet)
            radius = shared_radius(responses, search.sheet, search.rival) if rules.shared else own_allowance + allowance
            lead = estimate - value
            standing.comparisons = standing.comparisons + 1
            upper = min(lead + radius, search.contender_bound[k] - standing.floor)
            if lead - radius > 0:
                promoted = True
                _copy(search.contenders[k], search.incumbent)
            if promoted or upper <= 0:
                _drop(search, k)
            else:
                gap = max(gap, upper)
                k = k + 1
    return gap


@kernel
def _expand(
    search: Search, actions: Actions, gain_bounds: GainBounds, depth: int, node: int, upper: float, cap: float
) -> None:
    search.standing[0].depth = depth
    first = actions.leaving[node]
    steps = len(search.route) - depth - 1
    for child in range(search.pending.shape[1]):
        action = first + child
        bound = -np.inf
        if action < actions.leaving[node + 1] and gain_bounds.ahead[steps, action] > -np.inf:
            bound = upper + gain_bounds.gain[action] + gain_bounds.ahead[steps, action]
        search.pending[depth, child] = min(bound, cap)


@kernel
def _seen(search: Search, node: int, flown_m: float) -> bool:
    """Whether the sheet's reads were met before in another order, ending at the same node and no worse off (4.1)."""
    sheet = search.sheet
    key = _scrambled(node * 64 + search.standing[0].depth)
    for place in range(sheet.size[0]):
        key ^= _scrambled(_scrambled(-1 - sheet.slot[place]) + int(sheet.readings[place] * 2**40))
    entry = search.memory[key % len(search.memory)]
    if entry.key == key and entry.flown_m <= flown_m:
        return True
    entry.key = key
    entry.flown_m = flown_m
    return False


@kernel
def _scrambled(number: int) -> int:
    """A 64-bit hash, after SplitMix64."""
    for factor in (-4658895280553007687, -7723592293110705685):
        number = (number ^ (number >> 30 & 2**34 - 1)) * factor + 1
    return number ^ (number >> 31 & 2**33 - 1)


@kernel
def _load(sheet: Sheet, actions: Actions, route: Ints) -> bool:
    """Put a route on the sheet. False if it repeats a cell that it may not."""
    sheet.size[0] = 0
    allowed = True
    for action in route:
        allowed &= add_action(sheet, actions, action)
    return allowed


@kernel
def _offer(search: Search, value: float, allowance: float, upper: float, bar: float) -> None:
    """Take a whole route. The incumbent is listed too, since a later one may displace it without surely beating it."""
    standing = search.standing[0]
    standing.comparisons += 1
    if upper > bar and standing.contenders == len(search.contenders) and not standing.crowded:
        for k in range(standing.contenders - 1, -1, -1):
            if search.contender_bound[k] <= standing.floor:
                _drop(search, k)
    if upper > bar and standing.contenders < len(search.contenders):
        _copy(search.route, search.contenders[standing.contenders])
        search.contender_bound[standing.contenders] = upper
        standing.contenders = standing.contenders + 1
    else:
        standing.ceiling = max(standing.ceiling, upper)
        standing.crowded = standing.crowded + (upper > bar)
    if value - allowance > standing.floor:
        _crown(search, search.route, value, allowance)


@kernel
def _crown(search: Search, route: Ints, value: float, allowance: float) -> None:
    standing = search.standing[0]
    _copy(route, search.incumbent)
    standing.value = value
    standing.allowance = allowance
    standing.scale = max(value - allowance, 0.0)
    standing.floor = max(standing.floor, value - allowance)


@kernel
def _drop(search: Search, k: int) -> None:
    last = search.standing[0].contenders = search.standing[0].contenders - 1
    _copy(search.contenders[last], search.contenders[k])
    search.contender_bound[k] = search.contender_bound[last]


@kernel
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for k in range(len(source)):
        target[k] = source[k]
