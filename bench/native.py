"""Buffers, timing loops and processes that every library is called with."""

import contextlib
import ctypes
import functools
import math
import mmap
import multiprocessing
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]
Answer = TypeVar("Answer")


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


@contextlib.contextmanager
def confined_to(cores: Sequence[int]) -> Iterator[None]:
    """Holds the calling thread, and the threads and processes that it starts, to these cores."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def in_fresh_process(
    cores: int, function: Callable[..., Answer], *arguments: object, preload: Path | None = None
) -> Answer:
    """Libraries size their pools by the cores that they first see, so each case gets a process."""
    sys.stdout.flush()
    before = os.environ.get("LD_PRELOAD", "")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        os.environ["LD_PRELOAD"] = str(preload or before)
        with confined_to(sorted(os.sched_getaffinity(0))[:cores]):
            future = pool.submit(function, *arguments)
        os.environ["LD_PRELOAD"] = before
        try:
            return future.result()
        except Exception as error:  # each library has exceptions of its own, and may crash
            raise BenchError(str(error) or repr(error)) from error
