"""Upper bounds on what the rest of a route can add.

No entry of Λ⁻¹ is negative, so J is submodular: an action gains no more after a prefix than after any part of it.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from radiomap_ros.arrays import Floats, Ints
from radiomap_ros.planning.search.actions import Actions
from radiomap_ros.planning.search.bounds import Sheet, add_read, conditional_gain_bound, evaluate, find, kernel
from radiomap_ros.planning.search.responses import Responses


class GainBounds(NamedTuple):
    gain: Floats  # [action]: at least its gain, after any prefix
    ahead: Floats  # [steps, action]: at least what so many more actions add after it
    shortest_m: Floats  # [steps, node]: at most their length


class Reach(NamedTuple):
    """Where a route of waypoints can still go, for `continuation_bound`. A stride of zero turns that bound off."""

    place: Ints  # [candidate, 2]: row and column
    stride: int  # the longest step, in cells
    gain: Floats  # [depth, candidate]: at least its gain after so much of the current prefix
    order: Ints  # of falling gain at depth zero, where it is infinite to use Lemma 1 alone


@kernel
def add_action(sheet: Sheet, actions: Actions, action: int) -> bool:
    """Add an action's reads to the sheet, and say whether the route may take it."""
    allowed = True
    for read in range(actions.first_read[action], actions.first_read[action + 1]):
        allowed &= add_read(sheet, actions.cell[read], actions.readings[read]) or not actions.once[action]
    return allowed


@kernel
def root_gains(responses: Responses, actions: Actions, sheet: Sheet, of_cell: Floats, of_action: Floats) -> None:
    """Fill in the gain of one reading at each candidate, and of each action, all taken alone."""
    for j in range(len(of_cell)):
        sheet.size[0] = 0
        add_read(sheet, j, 1.0)
        of_cell[j] = sum(evaluate(responses, sheet))
    for action in range(len(of_action)):
        if _is_waypoint(actions, action):
            gain = of_cell[actions.cell[actions.first_read[action]]]
        else:
            sheet.size[0] = 0
            add_action(sheet, actions, action)
            gain = sum(evaluate(responses, sheet))
        of_action[action] = gain


@kernel
def _is_waypoint(actions: Actions, action: int) -> bool:
    read = actions.first_read[action]
    return actions.first_read[action + 1] == read + 1 and actions.readings[read] == 1


@njit(cache=True)
def arrivals(actions: Actions) -> Ints:
    """For each node, the candidate that every route to it has just read as a waypoint; else −1."""
    unset = -2
    witness = np.full(len(actions.leaving) - 1, unset)
    witness[0] = -1
    for action, node in enumerate(actions.end):
        cell = actions.cell[actions.first_read[action]] if _is_waypoint(actions, action) else -1
        witness[node] = cell if witness[node] in (unset, cell) else -1
    return np.maximum(witness, -1)


@kernel
def tighten_gains(responses: Responses, actions: Actions, witness: Ints, sheet: Sheet, gains: Floats) -> None:
    """Lower each gain to that after the waypoint that it leaves. It costs an evaluation for every action."""
    for node in range(len(witness)):
        if witness[node] >= 0:
            sheet.size[0] = 0
            add_read(sheet, witness[node], 1.0)
            before, allowance = evaluate(responses, sheet)
            for action in range(actions.leaving[node], actions.leaving[node + 1]):
                sheet.size[0] = 0
                add_read(sheet, witness[node], 1.0)
                add_action(sheet, actions, action)
                gain = sum(evaluate(responses, sheet)) - before + allowance
                gains[action] = min(gains[action], gain)


@njit(cache=True)
def best_chains(leaving: Ints, end: Ints, gains: Floats, horizon: int) -> Floats:
    """`[steps, node]`: the largest sum of gains along a chain from there; minus infinity at a dead end."""
    ahead = np.zeros((horizon, len(leaving) - 1))
    for steps in range(1, horizon):
        for node in range(len(leaving) - 1):
            best = -np.inf
            for action in range(leaving[node], leaving[node + 1]):
                if ahead[steps - 1, end[action]] > -np.inf:
                    best = max(best, gains[action] + ahead[steps - 1, end[action]])
            ahead[steps, node] = best
    return ahead


@njit(cache=True)
def best_approaches(leaving: Ints, end: Ints, gains: Floats, horizon: int) -> Floats:
    """`[steps, node]`: the largest sum of gains along a chain from the start to there."""
    behind = np.full((horizon, len(leaving) - 1), -np.inf)
    behind[0, 0] = 0.0
    for steps in range(1, horizon):
        for node in np.flatnonzero(behind[steps - 1] > -np.inf):
            for action in range(leaving[node], leaving[node + 1]):
                behind[steps, end[action]] = max(behind[steps, end[action]], behind[steps - 1, node] + gains[action])
    return behind


@kernel
def tighten_chains(
    responses: Responses, actions: Actions, witness: Ints, sheet: Sheet, bounds: GainBounds, behind: Floats, bar: float
) -> None:
    """Condition each waypoint of a chain on the two before it, wherever a route might otherwise pass `bar`."""
    horizon = len(behind)
    for steps in range(1, horizon):
        for node in range(len(witness)):
            if behind[horizon - 1 - steps, node] == -np.inf:
                continue
            for action in range(actions.leaving[node], actions.leaving[node + 1]):
                needed = bar - behind[horizon - 1 - steps, node] - bounds.gain[action]
                if bounds.ahead[steps, action] > needed:
                    sheet.size[0] = 0
                    if witness[node] >= 0:
                        add_read(sheet, witness[node], 1.0)
                    add_action(sheet, actions, action)
                    evaluate(responses, sheet)
                    best = _best_onward(responses, actions, sheet, bounds, actions.end[action], steps, needed)
                    bounds.ahead[steps, action] = min(bounds.ahead[steps, action], best)


@kernel
def _best_onward(
    responses: Responses, actions: Actions, prefix: Sheet, bounds: GainBounds, node: int, steps: int, least: float
) -> float:
    """At least `least`, and at least what so many waypoints from a node add to the evaluated prefix that ends there."""
    best = least
    for action in range(actions.leaving[node], actions.leaving[node + 1]):
        later = bounds.ahead[steps - 1, action]
        if bounds.gain[action] + later > best:
            j = actions.cell[actions.first_read[action]]
            if find(prefix, j) < 0:
                best = max(best, min(bounds.gain[action], conditional_gain_bound(responses, prefix, j, True)) + later)
    return best


@kernel
def continuation_bound(
    responses: Responses, reach: Reach, prefix: Sheet, gains: Floats, top: Floats, cap: float
) -> float:
    """The sum of the `len(top)` largest gains within reach of an evaluated prefix.

    Where that helps, each of `gains` falls to its bound after the prefix. The sum is rough only if it is under `cap`.
    """
    last = prefix.slot[prefix.size[0] - 1]
    steps = len(top)
    for k in range(steps):
        top[k] = 0.0
    for j in reach.order:
        untried = 0.0  # the sum, were each later candidate as good as this one can be
        for k in range(steps):
            untried += max(top[k], reach.gain[0, j])
        if untried <= cap or reach.gain[0, j] <= top[-1]:
            return untried
        hops = max(abs(reach.place[j, 0] - reach.place[last, 0]), abs(reach.place[j, 1] - reach.place[last, 1]))
        if gains[j] <= top[-1] or hops > steps * reach.stride or find(prefix, j) >= 0:
            continue
        gain = min(gains[j], conditional_gain_bound(responses, prefix, j, reach.gain[0, j] < np.inf))
        gains[j] = gain
        for k in range(steps):  # `top` stays in descending order
            if gain > top[k]:
                top[k], gain = gain, top[k]
    return top.sum()


@njit(cache=True)
def longest_stride(actions: Actions, witness: Ints, place: Ints) -> int:
    """`Reach.stride`, or zero unless every action is a waypoint that cannot be repeated."""
    stride = 0
    for node in range(len(witness)):
        for action in range(actions.leaving[node], actions.leaving[node + 1]):
            if not actions.once[action] or witness[actions.end[action]] < 0:
                return 0
            if witness[node] >= 0:
                i = witness[node]
                j = witness[actions.end[action]]
                stride = max(stride, abs(place[i, 0] - place[j, 0]), abs(place[i, 1] - place[j, 1]))
    return stride
