"""What a target's references say of one another, under a few fixed covariances.

Attention scores each reference alone, so it cannot see that one hides another or contradicts the rest. Small kriging
systems can, and their weights and leave-one-out errors become part of each reference.
"""

import numpy as np
from numba import njit

# Shares of a round part, a speckle, a lobe along the ray and a sharp ray; how much of the covariance is lost across a
# shadow's edge; and the line of sight that is supposed at the target.
KERNELS = np.array(
    [
        [1.0, 0.10, 0.0, 0.00, 0.0, 0],
        [0.3, 0.01, 0.7, 0.05, 0.0, 0],
        [0.1, 0.01, 0.2, 0.70, 0.0, 0],
        [0.3, 0.03, 0.6, 0.05, 0.7, 1],
        [0.5, 0.10, 0.4, 0.05, 0.7, -1],
    ],
    np.float32,
)
_LEAST_LOSS = 0.3  # of an edge's, between references of known and of unknown sight; less would be no covariance
_LANES = 64  # targets solved side by side, on the last axis, so that every inner loop is vector arithmetic
_compiled = njit(cache=True, fastmath=True, error_model="numpy", nogil=True)
_f = np.float32


def screen(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`points` is `[target, reference, 7]`: x, y, along and across the ray, sight, nugget and level, from the target.

    Gives each reference's weight and leave-one-out error, `[target, reference, 2, kernel]`, and each target's
    variance, mean squared whitened level and mean log pivot, `[target, 3, kernel]`.
    """
    targets, references, _ = points.shape
    blocks = -(-targets // _LANES)
    padded = np.zeros((blocks * _LANES, references + 1, 7), _f)  # the target is the last point of its system
    padded[..., 5] = 0.01
    padded[:targets, :references] = points
    lanes = np.ascontiguousarray(padded.reshape(blocks, _LANES, references + 1, 7).transpose(0, 2, 3, 1))
    each = np.zeros((blocks, references, 2, len(KERNELS), _LANES), _f)
    whole = np.zeros((blocks, 3, len(KERNELS), _LANES), _f)
    _screen(lanes, KERNELS, each, whole)
    return _by_target(each)[:targets], _by_target(whole)[:targets]


def _by_target(blocks: np.ndarray) -> np.ndarray:
    """From `[block, ..., lane]` to `[target, ...]`."""
    return np.moveaxis(blocks, -1, 1).reshape(-1, *blocks.shape[1:-1])


@_compiled
def _screen(blocks: np.ndarray, kernels: np.ndarray, each: np.ndarray, whole: np.ndarray) -> None:
    size = blocks.shape[1]
    lanes = blocks.shape[3]
    parts = np.zeros((size, size, 4, lanes), _f)
    root = np.zeros((size, size, lanes), _f)
    column = np.zeros((size, lanes), _f)
    work = np.zeros((size, lanes), _f)
    for block in range(len(blocks)):
        points = blocks[block]
        _correlate(points, parts)
        for k in range(len(kernels)):
            points[-1, 4] = kernels[k, 5]
            for i in range(size):
                _covariances(points, parts, kernels[k], i, column)
                _extend(root, column, i, work)
            _read(root, points, k, each[block], whole[block])


@_compiled
def _correlate(points: np.ndarray, parts: np.ndarray) -> None:
    """Cauchy correlations, which need no exponential."""
    one = _f(1)
    for i in range(len(points)):
        for j in range(i + 1):
            a = points[i]
            b = points[j]
            out = parts[i, j]
            for n in range(points.shape[2]):
                ground = (a[0, n] - b[0, n]) ** 2 + (a[1, n] - b[1, n]) ** 2
                out[0, n] = one / np.sqrt(one + ground * _f(1 / 40))
                out[1, n] = one / (one + ground * _f(1 / 8)) ** 2
            for n in range(points.shape[2]):
                along = (a[2, n] - b[2, n]) ** 2
                across = (a[3, n] - b[3, n]) ** 2
                out[2, n] = one / np.sqrt(one + across * _f(1 / 12) + along * _f(1 / 900))
                out[3, n] = one / (one + np.sqrt(across * _f(1 / 25) + along * _f(1 / 10_000)))


@_compiled
def _covariances(points: np.ndarray, parts: np.ndarray, kernel: np.ndarray, i: int, column: np.ndarray) -> None:
    """Of point i with those up to it. A constant part stands for the unknown mean."""
    round_ = kernel[0]
    speckle = kernel[1]
    lobe = kernel[2]
    ray = kernel[3]
    edge = kernel[4]
    least = _f(_LEAST_LOSS if i < len(points) - 1 else 0)
    for j in range(i + 1):
        part = parts[i, j]
        for n in range(column.shape[1]):
            mixed = round_ * part[0, n] + speckle * part[1, n] + lobe * part[2, n] + ray * part[3, n]
            apart = abs(points[i, 4, n] - points[j, 4, n])
            column[j, n] = _f(2) + mixed * (_f(1) - edge * apart * max(_f(0.25) * apart, least))
    for n in range(column.shape[1]):
        column[i, n] += points[i, 5, n]


@_compiled
def _extend(root: np.ndarray, column: np.ndarray, i: int, work: np.ndarray) -> None:
    """Row i of the inverse Cholesky factor."""
    lanes = column.shape[1]
    root[i, :i] = 0
    work[:i] = 0
    for j in range(i):
        for m in range(j + 1):
            for n in range(lanes):
                work[j, n] += root[j, m, n] * column[m, n]
        for n in range(lanes):
            column[i, n] -= work[j, n] ** 2
    for n in range(lanes):
        root[i, i, n] = _f(1) / np.sqrt(max(column[i, n], _f(1e-4)))
    for m in range(i):
        column[m] = 0
        for j in range(m, i):
            for n in range(lanes):
                column[m, n] -= work[j, n] * root[j, m, n]
        for n in range(lanes):
            root[i, m, n] = column[m, n] * root[i, i, n]


@_compiled
def _read(root: np.ndarray, points: np.ndarray, k: int, each: np.ndarray, whole: np.ndarray) -> None:
    references = len(each)
    lanes = root.shape[2]
    white = np.zeros((references, lanes), _f)
    pull = np.zeros((references, lanes), _f)
    precision = np.zeros((references, lanes), _f)
    pivots = np.ones(lanes)
    for i in range(references):
        for m in range(i + 1):
            for n in range(lanes):
                white[i, n] += root[i, m, n] * points[m, 6, n]
        for m in range(i + 1):
            for n in range(lanes):
                pull[m, n] += root[i, m, n] * white[i, n]
                precision[m, n] += root[i, m, n] ** 2
        for n in range(lanes):
            whole[1, k, n] += white[i, n] ** 2 / references
            pivots[n] *= root[i, i, n]
    for m in range(references):
        for n in range(lanes):
            each[m, 0, k, n] = -root[references, m, n] / root[references, references, n]
            each[m, 1, k, n] = pull[m, n] / precision[m, n]
    whole[0, k] = 1 / root[references, references] ** 2
    whole[2, k] = -2 * np.log(pivots) / references
