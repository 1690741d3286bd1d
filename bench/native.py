"""Buffers and timing loops that every library is called with."""

import ctypes
import functools
import math
import mmap
import os
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]


class BenchError(Exception):
    """A benchmark cannot go on, for a reason that the message gives."""


def blank(shape: Sequence[int]) -> Array:
    """Returns a page-aligned array of NaN, so that an element that nothing writes is noticed."""
    pages = mmap.mmap(-1, 4 * math.prod(shape), flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    array = np.frombuffer(pages, np.float32).reshape(shape)
    array.fill(np.nan)
    return array


def aligned(values: NDArray[np.floating]) -> Array:
    array = blank(values.shape)
    array[...] = values
    return array


def address(array: Array) -> ctypes.c_void_p:
    """Returns a pointer that keeps the array alive."""
    return array.ctypes.data_as(ctypes.c_void_p)


@functools.cache
def _loops() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder) / "loops.so"
        source = Path(__file__).with_name("loops.c")
        compiler = os.environ.get("CC", "cc")
        subprocess.run([compiler, "-O2", "-shared", "-fPIC", "-o", library, source], check=True)
        return ctypes.CDLL(str(library))


def repeater(name: str, *arguments: object) -> Callable[[int], None]:
    """Binds a function of loops.c to all its arguments but the number of calls."""
    loop = _loops()[name]

    def repeat(calls: int) -> None:
        if status := loop(calls, *arguments):
            raise BenchError(f"{name} failed with status {status}")

    return repeat
