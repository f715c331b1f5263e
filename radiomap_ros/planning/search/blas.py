"""BLAS's matrix product on blocks of larger arrays, which Numba's own `dot` would copy."""

from collections.abc import Callable

import llvmlite.binding
import numpy as np
from numba import njit, types
from numba.extending import get_cython_function_address

from radiomap_ros.arrays import Floats

# Called by name, since Numba caches no kernel that holds an address.
llvmlite.binding.add_symbol("radiomap_dgemm", get_cython_function_address("scipy.linalg.cython_blas", "dgemm"))
_dgemm: Callable[..., None] = types.ExternalFunction("radiomap_dgemm", types.void(*[types.uintp] * 13))
_FLAGS = np.frombuffer(b"NT", np.uint8)
_FACTORS = np.array([1.0, 0.0])


@njit(cache=True, _nrt=False)  # type: ignore[call-overload]
def transposed_product(left: Floats, right: Floats, out: Floats, sizes: np.ndarray) -> None:
    """out = leftᵀ right. Each row must be contiguous. `sizes` is room for six 32-bit integers."""
    sizes[0] = out.shape[1]
    sizes[1] = out.shape[0]
    sizes[2] = len(left)
    sizes[3] = right.strides[0] // 8
    sizes[4] = left.strides[0] // 8
    sizes[5] = out.strides[0] // 8
    _dgemm(
        _FLAGS.ctypes.data,
        _FLAGS[1:].ctypes.data,
        sizes.ctypes.data,
        sizes[1:].ctypes.data,
        sizes[2:].ctypes.data,
        _FACTORS.ctypes.data,
        right.ctypes.data,
        sizes[3:].ctypes.data,
        left.ctypes.data,
        sizes[4:].ctypes.data,
        _FACTORS[1:].ctypes.data,
        out.ctypes.data,
        sizes[5:].ctypes.data,
    )
