"""Random small changes to a tour. A tour is `[2, corner]`, of which the first `count` corners are in use."""

import numpy as np

from radiomap_ros.arrays import Floats
from radiomap_ros.planning.tour.cost import kernel

# Corners taken out and put in by each kind of move, repeated to set its frequency. (0, 0) stands for 2-opt.
_KINDS = np.repeat([(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 0), (2, 1), (2, 0)], [4, 9, 4, 3, 2, 2, 1, 1], 0)


@kernel
def propose(now: Floats, count: int, fixed: int, new: Floats, segments: Floats) -> tuple[int, int]:
    """Write a neighbouring tour into `new`. Return its number of corners, and of changed segments (0: no move)."""
    out, into = _KINDS[int(uniform() * len(_KINDS))]
    first = fixed + int(uniform() * (count - fixed))
    new_count = count - out + into
    if out == into == 0:
        return count, _reverse(now, count, fixed, first, new, segments)
    if first + out >= count or new_count > new.shape[1]:
        return count, 0
    step = 0.05 * 40 ** uniform()  # from a twentieth of a lane to two lanes
    angle = 2 * np.pi * uniform()
    share = uniform()
    other = uniform()
    anchor = first if out else first - 1
    for axis in range(2):
        old = now[axis]
        moved = new[axis]
        shift = step * np.cos(angle - axis * np.pi / 2)
        for k in range(first):
            moved[k] = old[k]
        for k in range(into):
            along = share if into == 1 else max(share, other) if k else min(share, other)
            spot = old[first + k] if out == into else old[anchor] + along * (old[anchor + 1] - old[anchor])
            moved[first + k] = spot + shift
        for k in range(count - first - out):
            moved[first + into + k] = old[first + out + k]
    changed = _list(now, first - 1, first + out, -1.0, segments, 0)
    return new_count, _list(new, first - 1, first + into, 1.0, segments, changed)


@kernel
def _reverse(now: Floats, count: int, fixed: int, first: int, new: Floats, segments: Floats) -> int:
    """A 2-opt move between the segment that ends at `first` and the best of a few others."""
    second = first
    best = 1e30
    for _ in range(1 + count // 6):
        k = fixed + int(uniform() * (count - fixed))
        extra = _apart(now, first - 1, k - 1) + _apart(now, first, k) - _apart(now, k - 1, k)
        if abs(k - first) > 1 and extra < best:
            second = k
            best = extra
    if second == first:
        return 0
    first, second = min(first, second), max(first, second)
    for k in range(count):
        source = first + second - 1 - k if first <= k < second else k
        new[0, k] = now[0, source]
        new[1, k] = now[1, source]
    changed = 0
    for k in (first, second):
        changed = _list(new, k - 1, k, 1.0, segments, _list(now, k - 1, k, -1.0, segments, changed))
    return changed


@kernel
def _list(tour: Floats, first: int, last: int, sign: float, segments: Floats, listed: int) -> int:
    """Append the segments between two corners."""
    for k in range(first, last):
        segments[listed + k - first] = tour[0, k], tour[1, k], tour[0, k + 1], tour[1, k + 1], sign
    return listed + last - first


@kernel
def _apart(tour: Floats, first: int, second: int) -> float:
    return np.sqrt((tour[0, first] - tour[0, second]) ** 2 + (tour[1, first] - tour[1, second]) ** 2)


@kernel
def uniform() -> float:
    return np.random.random()  # noqa: NPY002 (Numba's own generator, one for each thread)
