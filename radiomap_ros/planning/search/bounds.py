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
    norms: Floats  # [channel, 4]: ‖ε‖, ‖ρ‖ and ‖slip‖ over its cells, and a bound on the root of G's trace
    scratch: Floats

    @classmethod
    def blank(cls, channels: int, n: int) -> "Sheet":
        whole = np.zeros(n + 1, np.int64)
        drift, least, kappa = np.zeros((3, channels))
        inverse = np.zeros((channels, n, n))
        norms = np.zeros((channels, 4))
        return cls(whole[:1], whole[1:], np.zeros(n), inverse, drift, least, kappa, norms, np.zeros(n))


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
        sheet.norms[k, 0] = np.sqrt(linear)
        sheet.norms[k, 1] = np.sqrt(quadratic)
        sheet.norms[k, 2] = np.sqrt(slip)
        sheet.norms[k, 3] = np.sqrt(trace) + np.sqrt(slip)
        drift = np.sqrt(linear) + quadratic + responses.shift[k]
        least_hat = max(least_noise, 1 / widest)
        least = max(least_noise, least_hat - drift)
        kappa = drift / (least * least_hat) * sheet.norms[k, 3] ** 2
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
def conditional_gain_bound(responses: Responses, prefix: Sheet, j: int, submodular: bool) -> float:
    """No continuation of the evaluated prefix gains more than the sum of this over its cells, read once each.

    It is b of eq. 28 or, where J is `submodular`, the smaller bound on the cell's own gain after the prefix.
    """
    bound = 0.0
    errors = responses.errors
    for k in range(len(responses.shift)):
        variance, square, blend_norm, left, right = _conditioned(responses, prefix, k, j)
        linear, quadratic, slip, size = prefix.norms[k]
        cross_error = (linear + errors[k, LINEAR, j]) / 2 + quadratic * errors[k, QUADRATIC, j]
        blend_error = (cross_error + prefix.drift[k] * blend_norm) / prefix.least[k]  # eq. 66
        reach = np.sqrt(square) + errors[k, SLIP, j] + slip * blend_norm  # eq. 63
        innovation = _noise(responses, k, j, 1.0)
        if submodular:
            reach = min(reach, np.sqrt(square + 2 * left * right))
            variance -= errors[k, LINEAR, j] + errors[k, QUADRATIC, j] ** 2
            variance -= (2 * cross_error + prefix.drift[k] * blend_norm) * blend_norm + prefix.least[k] * blend_error**2
            innovation += max(variance, 0.0)
        bound += (reach + size * blend_error) ** 2 / innovation
    return bound


@kernel
def _conditioned(responses: Responses, prefix: Sheet, k: int, j: int) -> tuple[float, float, float, float, float]:
    """Candidate j less its blend B̂ of the prefix (eq. 62): its variance and Gram entry, ‖B̂‖, and its u and v."""
    n = prefix.size[0]
    blend = prefix.scratch
    for a in range(n):
        blend[a] = 0.0
    variance = responses.covariance[k, j, j]
    for b in range(n):
        cross = _entry(responses.covariance, k, prefix.slot[b], j)
        for a in range(n):
            blend[a] += prefix.inverse[k, b, a] * cross
    square = responses.gram[k, j, j]
    left = responses.errors[k, GRAM_LEFT, j]
    right = responses.errors[k, GRAM_RIGHT, j]
    blend_square = 0.0
    for a in range(n):
        i = prefix.slot[a]
        row = blend[a] * responses.gram[k, i, i] - 2 * _entry(responses.gram, k, i, j)
        for b in range(a):
            row += 2 * blend[b] * _entry(responses.gram, k, i, prefix.slot[b])
        square += blend[a] * row
        variance -= blend[a] * _entry(responses.covariance, k, i, j)
        left += abs(blend[a]) * responses.errors[k, GRAM_LEFT, i]
        right += abs(blend[a]) * responses.errors[k, GRAM_RIGHT, i]
        blend_square += blend[a] ** 2
    return variance, max(square, 0.0), np.sqrt(blend_square), left, right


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
