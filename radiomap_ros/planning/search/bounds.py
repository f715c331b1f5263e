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
        whole, (drift, least, kappa) = np.zeros(n + 1, np.int64), np.zeros((3, channels))
        return cls(whole[:1], whole[1:], np.zeros(n), np.zeros((channels, n, n)), drift, least, kappa, np.zeros(n))


@kernel
def add_read(sheet: Sheet, slot: int, count: float) -> bool:
    """Merge readings of a candidate into the route, and say whether it is new there."""
    place = find(sheet, slot)
    if place >= 0:
        sheet.readings[place] += count
        return False
    sheet.slot[sheet.size[0]], sheet.readings[sheet.size[0]] = slot, count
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
        least_noise, estimate, gram_error = _invert_innovation(responses, sheet, k), 0.0, 0.0
        widest = linear = quadratic = slip = trace = 0.0
        for a in range(sheet.size[0]):
            i, row = sheet.slot[a], 0.0
            for b in range(sheet.size[0]):
                weight = sheet.inverse[k, a, b]
                estimate += weight * _entry(responses.gram, k, i, sheet.slot[b])
                gram_error += abs(weight) * _gram_error(responses, k, i, sheet.slot[b])
                row += abs(weight)
            widest, trace = max(widest, row), trace + responses.gram[k, i, i]
            linear += responses.errors[k, LINEAR, i] ** 2
            quadratic += responses.errors[k, QUADRATIC, i] ** 2
            slip += responses.errors[k, SLIP, i] ** 2
        drift, least_hat = np.sqrt(linear) + quadratic + responses.shift[k], max(least_noise, 1 / widest)
        least = max(least_noise, least_hat - drift)
        kappa = drift / (least * least_hat) * (np.sqrt(trace) + np.sqrt(slip)) ** 2
        if drift < least_hat:  # then S lies within Ŝ (1 ± drift / least_hat), which bounds the same error more tightly
            kappa = min(kappa, drift / (least_hat - drift) * (estimate + gram_error))
        sheet.drift[k], sheet.least[k], sheet.kappa[k] = drift, least, kappa
        value, allowance = value + estimate, allowance + gram_error + kappa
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
                    weight, c, d = own.inverse[k, a, b], find(rival, own.slot[a]), find(rival, own.slot[b])
                    if c >= 0 and d >= 0:
                        weight = (weight - rival.inverse[k, c, d]) * common_share
                    radius += abs(weight) * _gram_error(responses, k, own.slot[a], own.slot[b])
    return radius


@kernel
def conditional_gain_bound(responses: Responses, prefix: Sheet, j: int, count: float) -> float:
    """b of eq. 28: no continuation of the evaluated prefix gains more than the sum of this over its cells."""
    bound, n, errors, blend = 0.0, prefix.size[0], responses.errors, prefix.scratch
    for k in range(len(responses.shift)):
        for a in range(n):  # B̂ of eq. 62
            blend[a] = 0.0
            for b in range(n):
                blend[a] += prefix.inverse[k, a, b] * _entry(responses.covariance, k, prefix.slot[b], j)
        square, blend_norm, linear, quadratic, slip, trace = responses.gram[k, j, j], 0.0, 0.0, 0.0, 0.0, 0.0
        for a in range(n):
            i = prefix.slot[a]
            square -= 2 * blend[a] * _entry(responses.gram, k, i, j)
            for b in range(n):
                square += blend[a] * blend[b] * _entry(responses.gram, k, i, prefix.slot[b])
            blend_norm, trace = blend_norm + blend[a] ** 2, trace + responses.gram[k, i, i]
            linear, quadratic = linear + errors[k, LINEAR, i] ** 2, quadratic + errors[k, QUADRATIC, i] ** 2
            slip += errors[k, SLIP, i] ** 2
        blend_norm, slip = np.sqrt(blend_norm), np.sqrt(slip)
        cross_error = (np.sqrt(linear) + errors[k, LINEAR, j]) / 2 + np.sqrt(quadratic) * errors[k, QUADRATIC, j]
        blend_error = (cross_error + prefix.drift[k] * blend_norm) / prefix.least[k]  # eq. 66
        delta = errors[k, SLIP, j] + slip * blend_norm + (np.sqrt(trace) + slip) * blend_error  # eq. 63
        bound += (np.sqrt(max(square, 0.0)) + delta) ** 2 / _noise(responses, k, j, count)
    return bound


@kernel
def _invert_innovation(responses: Responses, sheet: Sheet, k: int) -> float:
    """Ŝ⁻¹ of eq. 17, grown by a rank-one update for each cell. Returns the least noise variance."""
    inverse, blend, least_noise = sheet.inverse, sheet.scratch, np.inf
    for n in range(sheet.size[0]):
        j = sheet.slot[n]
        noise = _noise(responses, k, j, sheet.readings[n])
        pivot, least_noise = responses.covariance[k, j, j] + responses.shift[k] + noise, min(least_noise, noise)
        for a in range(n):
            inverse[k, n, a] = _entry(responses.covariance, k, sheet.slot[a], j)
        for a in range(n):
            total = 0.0
            for b in range(n):
                total += inverse[k, a, b] * inverse[k, n, b]
            blend[a], pivot = total, pivot - total * inverse[k, n, a]
        inverse[k, n, n] = scale = 1 / pivot
        for a in range(n):
            inverse[k, n, a] = inverse[k, a, n] = -scale * blend[a]
            for b in range(n):
                inverse[k, a, b] += scale * blend[a] * blend[b]
    return least_noise


@kernel
def _noise(responses: Responses, k: int, j: int, count: float) -> float:
    """One over the rise in `Evidence.precision` from `count` more readings of a candidate."""
    reading, fading = responses.noise[k], responses.shared[k, j]
    before = responses.earlier[k, j] * fading + reading
    return before * (before + count * fading) / (count * reading)


@kernel
def _gram_error(responses: Responses, k: int, i: int, j: int) -> float:
    errors = responses.errors
    return errors[k, GRAM_LEFT, i] * errors[k, GRAM_RIGHT, j] + errors[k, GRAM_LEFT, j] * errors[k, GRAM_RIGHT, i]


@kernel
def _entry(upper: Floats, k: int, i: int, j: int) -> float:
    return upper[k, min(i, j), max(i, j)]
