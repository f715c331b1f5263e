"""Zip archives, `.npz` files among them, whose sizes are checked before anything is unpacked."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy

_TIGHTEST_PACKING = 100  # a workbook unpacks to some 10 to 30 times its size
_SMALL_XML_BYTES = 5_000_000
_SMALL_ARRAY_BYTES = 200_000_000


def unpacked_bytes(archive: ZipFile) -> int:
    return sum(member.file_size for member in archive.infolist())


def check_packing(archive: ZipFile, small_bytes: int = _SMALL_XML_BYTES) -> None:
    """A `ValueError` for a compression bomb. Up to `small_bytes`, it may be packed however tightly."""
    packed = sum(member.compress_size for member in archive.infolist())
    if (unpacked := unpacked_bytes(archive)) > max(small_bytes, _TIGHTEST_PACKING * packed):
        raise ValueError(f"it unpacks to {unpacked:,} bytes, over {_TIGHTEST_PACKING} times its size")


@contextmanager
def opened_arrays(file: IO[bytes]) -> Iterator[Mapping[str, np.ndarray]]:
    """NumPy sets aside whatever room an array's header asks for, so each must fit in its member."""
    with np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
        archive = arrays.zip
        assert archive
        check_packing(archive, _SMALL_ARRAY_BYTES)
        for member in archive.infolist():
            with archive.open(member) as stream:
                if _claimed_bytes(stream) > member.file_size:
                    raise ValueError(f"{member.filename} is shorter than its header says")
        yield arrays


def _claimed_bytes(stream: IO[bytes]) -> int:
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    return abs(math.prod(shape)) * dtype.itemsize
