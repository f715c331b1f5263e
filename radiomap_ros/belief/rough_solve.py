"""Rough solutions of Λx = target > 0, for bounds that are checked afterwards. Single precision is enough for that."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from radiomap_ros.arrays import Floats
from radiomap_ros.belief.stencil import Stencil

Singles = NDArray[np.float32]
_MOST_STEPS = 1000
_jit = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")


class RoughSolver:
    """Conjugate gradients on Λ scaled to a unit diagonal. Rows lie end to end, since no edge leaves the grid."""

    def __init__(self, stencil: Stencil) -> None:
        self._stencil = Stencil(np.ascontiguousarray(stencil.diagonal), np.ascontiguousarray(stencil.coupling))
        self._scale, self._coupling = _scaled(self._stencil.diagonal, self._stencil.coupling)

    def solve(self, target: Floats, tolerance: float, guess: Floats | None = None) -> Floats:
        """It aims for each entry of Λx within a share `tolerance` of the target's, and may fail to get there."""
        return _solve(self._scale, self._coupling, target, np.zeros_like(target) if guess is None else guess, tolerance)

    def least_image(self, x: Floats) -> Floats:
        """Λx in double precision, less its rounding error."""
        return _least_image(self._stencil.diagonal, self._stencil.coupling, x)


@_jit
def _strides(columns: int) -> tuple[int, int, int, int]:
    """Of `STEPS`."""
    return 1, columns - 1, columns, columns + 1


@_jit
def _scaled(diagonal: Floats, coupling: Floats) -> tuple[Singles, Singles]:
    """Both have a margin of zeros at each end, as wide as the longest stride."""
    size = diagonal.size
    margin = diagonal.shape[1] + 1
    scale = np.zeros(size + 2 * margin, np.float32)
    scaled = np.zeros((4, len(scale)), np.float32)
    own = scale[margin:]
    flat = diagonal.ravel()
    for i in range(size):
        own[i] = np.float32(1) / np.sqrt(np.float32(flat[i]))
    for k, stride in enumerate(_strides(diagonal.shape[1])):
        links = coupling[k].ravel()
        other = own[stride:]
        out = scaled[k, margin:]
        for i in range(size):
            out[i] = np.float32(links[i]) * own[i] * other[i]
    return scale, scaled


@_jit
def _solve(scale: Singles, coupling: Singles, target: Floats, guess: Floats, tolerance: float) -> Floats:
    size = target.size
    columns = target.shape[1]
    padded = np.zeros_like(scale)
    direction = padded[columns + 1 :]
    scale = scale[columns + 1 :]
    x, residual, image, allowed = np.empty((4, size), np.float32)
    wanted = target.ravel()
    first = guess.ravel()
    for i in range(size):
        x[i] = direction[i] = np.float32(first[i]) / scale[i]
    _times(coupling, columns, padded, image)
    for i in range(size):
        residual[i] = np.float32(wanted[i]) * scale[i] - image[i]
        allowed[i] = np.float32(wanted[i] * tolerance) * scale[i]
    stride = np.float32(0)
    old = np.float32(np.inf)
    for step in range(_MOST_STEPS):
        new = np.float32(0)
        misses = np.int32(0)
        for i in range(size):
            residual[i] -= stride * image[i]
            new += residual[i] ** 2
            misses += np.int32(abs(residual[i]) > allowed[i])
        kept = new / old if step else np.float32(0)
        for i in range(size):
            x[i] += stride * direction[i]
            direction[i] = residual[i] + kept * direction[i]
        if not misses:
            break
        stride = new / _times(coupling, columns, padded, image)
        old = new
    return (x * scale[:size]).astype(np.float64).reshape(target.shape)


@_jit
def _times(coupling: Singles, columns: int, padded: Singles, image: Singles) -> np.float32:
    """Write the scaled Λx into `image`, and return xᵀΛx."""
    a, b, c, d = coupling
    one, short, row, long = [np.uint64(stride) for stride in _strides(columns)]
    x = padded
    energy = np.float32(0)
    for k in range(np.uint64(len(image))):
        i = k + long
        ahead = a[i] * x[i + one] + b[i] * x[i + short] + c[i] * x[i + row] + d[i] * x[i + long]
        behind = a[i - one] * x[i - one] + b[i - short] * x[i - short] + c[i - row] * x[i - row] + d[k] * x[k]
        image[k] = value = x[i] - ahead - behind
        energy += value * x[i]
    return energy


@njit(cache=True, nogil=True)
def _least_image(diagonal: Floats, coupling: Floats, x: Floats) -> Floats:
    image = (1 - 1e-14) * diagonal * x
    flat = image.ravel()
    values = x.ravel()
    for k, stride in enumerate(_strides(x.shape[1])):
        links = coupling[k].ravel()
        heads = values[stride:]
        later = flat[stride:]
        for i in range(len(heads)):
            flat[i] -= links[i] * heads[i]
        for i in range(len(heads)):
            later[i] -= links[i] * values[i]
    return image
