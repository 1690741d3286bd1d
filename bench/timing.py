"""Checks and times several implementations of one computation, in turns."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from native import Array, BenchError

TOLERANCE = 1e-4
SAMPLE_SECONDS = 0.002
IDLE_WINDOW_SECONDS = 0.02
IDLE_DEADLINE_SECONDS = 10.0


@dataclass(frozen=True)
class Contestant:
    name: str
    repeat: Callable[[int], None]  # makes so many calls
    outputs: Callable[[], list[Array]]  # makes one call and returns what it wrote

    @staticmethod
    def writing_to(
        name: str, repeat: Callable[[int], None], buffers: Sequence[Array]
    ) -> "Contestant":
        def outputs() -> list[Array]:
            for buffer in buffers:  # shared, so they may hold another contestant's answer
                buffer.fill(np.nan)
            repeat(1)
            return list(buffers)

        return Contestant(name, repeat, outputs)


@dataclass(frozen=True)
class Timing:
    median_ms: float
    spread: float  # interquartile range over the median

    def __str__(self) -> str:
        return f"{self.median_ms:9.4f} ms, spread {self.spread:5.1%}"


def largest_error(
    outputs: Sequence[NDArray[np.floating]], expected: Sequence[NDArray[np.floating]]
) -> float:
    """Returns the largest error over the largest expected value; infinity if there is a NaN."""
    errors = [
        np.abs(ours - theirs).max() / (np.abs(theirs).max() or 1.0)
        for ours, theirs in zip(outputs, expected, strict=True)
    ]
    return float("inf") if np.isnan(errors).any() else float(max(errors))


def check(contestant: Contestant, expected: Sequence[NDArray[np.floating]]) -> float:
    error = largest_error(contestant.outputs(), expected)
    if error > TOLERANCE:
        raise BenchError(f"{contestant.name} is wrong: error {error:.1e} of the largest output")
    return error


def wait_until_idle() -> None:
    """Thread pools spin after a call. Returns once no thread of this process uses a core."""
    deadline = time.monotonic() + IDLE_DEADLINE_SECONDS
    while time.monotonic() < deadline:
        before = time.process_time()
        time.sleep(IDLE_WINDOW_SECONDS)
        if time.process_time() - before < 0.02 * IDLE_WINDOW_SECONDS:
            return
    raise BenchError("a library's threads never stop spinning, so no timing would be fair")


def _sample(contestant: Contestant, calls: int, seconds: float, at_least: int) -> list[float]:
    samples: list[float] = []
    end = time.perf_counter() + seconds
    while len(samples) < at_least or time.perf_counter() < end:
        start = time.perf_counter()
        contestant.repeat(calls)
        samples.append((time.perf_counter() - start) / calls)
    return samples


def _time_block(contestant: Contestant, seconds: float) -> list[float]:
    wait_until_idle()
    warm_up = _sample(contestant, 1, seconds / 2, at_least=1)
    calls = max(1, round(SAMPLE_SECONDS / min(warm_up)))
    return _sample(contestant, calls, seconds, at_least=3)


def time_in_turns(
    contestants: Sequence[Contestant], rounds: int, block_seconds: float
) -> list[Timing]:
    """Gives each contestant one block a round. The order rotates, so that drift favours none."""
    samples: list[list[float]] = [[] for _ in contestants]
    for first in range(rounds):
        for step in range(len(contestants)):
            index = (first + step) % len(contestants)
            samples[index] += _time_block(contestants[index], block_seconds)
    quartiles = [statistics.quantiles(each, n=4, method="inclusive") for each in samples]
    return [Timing(1e3 * median, (high - low) / median) for low, median, high in quartiles]


def fastest(variants: Sequence[Contestant], block_seconds: float) -> Contestant:
    """Picks the best of the ways to call one library, in a short heat."""
    if len(variants) == 1:
        return variants[0]
    times = [timing.median_ms for timing in time_in_turns(variants, 3, block_seconds)]
    return variants[times.index(min(times))]
