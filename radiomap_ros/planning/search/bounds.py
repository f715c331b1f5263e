"""A route's value from approximate responses, and how wrong it can be (GraphBARC 4.2, 4.3 and appendix A).

Channels are independent, so each bound is taken channel by channel and summed.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from radiomap_ros.arrays import Floats, Ints
from radiomap_ros.planning.search.responses import GRAM_LEFT, GRAM_RIGHT, LINEAR, QUADRATIC, SLIP, Responses

# These allocate nothing, and counting references to their arrays would take most of their time.
kernel = njit(cache=True, error_model="numpy", _nrt=False)  # type: ignore[call-overload]


class Sheet(NamedTuple):
    """Working space for one route. Its first `size[0]` entries are distinct candidates, and their readings."""

    size: Ints  # [1]
    slot: Ints
    readings: Floats
    inverse: Floats  # [channel, n, n]: Ŝ⁻¹
    drift: Floats  # [channel]: at least ‖S − Ŝ‖₂ (eq. 49)
    least: Floats  # [channel]: at most the least eigenvalue of S (eq. 50)
    kappa: Floats  # [channel]: bounds the innovation-inverse error (eq. 24)
    scratch: Floats

    @classmethod
    def blank(cls, channels: int, n: int) -> "Sheet":
        whole = np.zeros(n + 1, np.int64)
        drift, least, kappa = np.zeros((3, channels))
        return cls(whole[:1], whole[1:], np.zeros(n), np.zeros((channels, n, n)), drift, least, kappa, np.zeros(n))


@kernel
def add_read(sheet: Sheet, slot: int, count: float) -> bool:
    """Merge readings of a candidate into the route, and say whether it is new there."""
    place = find(sheet, slot)
    if place >= 0:
        sheet.readings[place] += count
        return False
    sheet.slot[sheet.size[0]] = slot
    sheet.readings[sheet.size[0]] = count
    sheet.size[0] += 1
    return True


@kernel
def find(sheet: Sheet, slot: int) -> int:
    for place in range(sheet.size[0]):
        if sheet.slot[place] == slot:
            return place
    return -1


@kernel
def evaluate(responses: Responses, sheet: Sheet) -> tuple[float, float]:
    """Ĵ (eq. 18), and the allowance within which the true J lies (eq. 60). Fills in the sheet."""
    value = allowance = 0.0
    for k in range(len(responses.shift)):
        least_noise = _invert_innovation(responses, sheet, k)
        estimate = 0.0
        gram_error = 0.0
        widest = linear = quadratic = slip = trace = 0.0
        for a in range(sheet.size[0]):
            i = sheet.slot[a]
            row = 0.0
            for b in range(sheet.size[0]):
                weight = sheet.inverse[k, a, b]
                estimate += weight * _entry(responses.gram, k, i, sheet.slot[b])
                gram_error += abs(weight) * _gram_error(responses, k, i, sheet.slot[b])
                row += abs(weight)
            widest = max(widest, row)
            trace = trace + responses.gram[k, i, i]
            linear += responses.errors[k, LINEAR, i] ** 2
            quadratic += responses.errors[k, QUADRATIC, i] ** 2
            slip += responses.errors[k, SLIP, i] ** 2
        drift = np.sqrt(linear) + quadratic + responses.shift[k]
        least_hat = max(least_noise, 1 / widest)
        least = max(least_noise, least_hat - drift)
        kappa = drift / (least * least_hat) * (np.sqrt(trace) + np.sqrt(slip)) ** 2
        if drift < least_hat:  # then S lies within Ŝ (1 ± drift / least_hat), which bounds the same error more tightly
            kappa = min(kappa, drift / (least_hat - drift) * (estimate + gram_error))
        sheet.drift[k] = drift
        sheet.least[k] = least
        sheet.kappa[k] = kappa
        value = value + estimate
        allowance = allowance + gram_error + kappa
    return value, allowance


@kernel
def shared_radius(responses: Responses, one: Sheet, other: Sheet) -> float:
    """Corollary 1: bounds the error of Ĵ(one) − Ĵ(other), for evaluated sheets. Their common errors cancel."""
    radius = 0.0
    for k in range(len(responses.shift)):
        radius += one.kappa[k] + other.kappa[k]
        for own, rival, common_share in ((one, other, 1.0), (other, one, 0.0)):
            for a in range(own.size[0]):
                for b in range(own.size[0]):
                    weight = own.inverse[k, a, b]
                    c = find(rival, own.slot[a])
                    d = find(rival, own.slot[b])
                    if c >= 0 and d >= 0:
                        weight = (weight - rival.inverse[k, c, d]) * common_share
                    radius += abs(weight) * _gram_error(responses, k, own.slot[a], own.slot[b])
    return radius


@kernel
def conditional_gain_bound(responses: Responses, prefix: Sheet, j: int, count: float) -> float:
    """b of eq. 28: no continuation of the evaluated prefix gains more than the sum of this over its cells."""
    bound = 0.0
    n = prefix.size[0]
    errors = responses.errors
    blend = prefix.scratch
    for k in range(len(responses.shift)):
        for a in range(n):  # B̂ of eq. 62
            blend[a] = 0.0
            for b in range(n):
                blend[a] += prefix.inverse[k, a, b] * _entry(responses.covariance, k, prefix.slot[b], j)
        square = responses.gram[k, j, j]
        blend_norm = 0.0
        linear = 0.0
        quadratic = 0.0
        slip = 0.0
        trace = 0.0
        for a in range(n):
            i = prefix.slot[a]
            square -= 2 * blend[a] * _entry(responses.gram, k, i, j)
            for b in range(n):
                square += blend[a] * blend[b] * _entry(responses.gram, k, i, prefix.slot[b])
            blend_norm = blend_norm + blend[a] ** 2
            trace = trace + responses.gram[k, i, i]
            linear = linear + errors[k, LINEAR, i] ** 2
            quadratic = quadratic + errors[k, QUADRATIC, i] ** 2
            slip += errors[k, SLIP, i] ** 2
        blend_norm = np.sqrt(blend_norm)
        slip = np.sqrt(slip)
        cross_error = (np.sqrt(linear) + errors[k, LINEAR, j]) / 2 + np.sqrt(quadratic) * errors[k, QUADRATIC, j]
        blend_error = (cross_error + prefix.drift[k] * blend_norm) / prefix.least[k]  # eq. 66
        delta = errors[k, SLIP, j] + slip * blend_norm + (np.sqrt(trace) + slip) * blend_error  # eq. 63
        bound += (np.sqrt(max(square, 0.0)) + delta) ** 2 / _noise(responses, k, j, count)
    return bound


@kernel
def _invert_innovation(responses: Responses, sheet: Sheet, k: int) -> float:
    """Ŝ⁻¹ of eq. 17, grown by a rank-one update for each cell. Returns the least noise variance."""
    inverse = sheet.inverse
    blend = sheet.scratch
    least_noise = np.inf
    for n in range(sheet.size[0]):
        j = sheet.slot[n]
        noise = _noise(responses, k, j, sheet.readings[n])
        pivot = responses.covariance[k, j, j] + responses.shift[k] + noise
        least_noise = min(least_noise, noise)
        for a in range(n):
            inverse[k, n, a] = _entry(responses.covariance, k, sheet.slot[a], j)
        for a in range(n):
            total = 0.0
            for b in range(n):
                total += inverse[k, a, b] * inverse[k, n, b]
            blend[a] = total
            pivot = pivot - total * inverse[k, n, a]
        inverse[k, n, n] = scale = 1 / pivot
        for a in range(n):
            inverse[k, n, a] = inverse[k, a, n] = -scale * blend[a]
            for b in range(n):
                inverse[k, a, b] += scale * blend[a] * blend[b]
    return least_noise


@kernel
def _noise(responses: Responses, k: int, j: int, count: float) -> float:
    """One over the rise in `Evidence.precision` from `count` more readings of a candidate."""
    reading = responses.noise[k]
    fading = responses.shared[k, j]
    before = responses.earlier[k, j] * fading + reading
    return before * (before + count * fading) / (count * reading)


@kernel
def _gram_error(responses: Responses, k: int, i: int, j: int) -> float:
    errors = responses.errors
    return errors[k, GRAM_LEFT, i] * errors[k, GRAM_RIGHT, j] + errors[k, GRAM_LEFT, j] * errors[k, GRAM_RIGHT, i]


@kernel
def _entry(upper: Floats, k: int, i: int, j: int) -> float:
    return upper[k, min(i, j), max(i, j)]
