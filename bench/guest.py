"""Measures how a module behaves in a server. Each figure is a ratio, with its ideal beside it."""

import argparse
import contextlib
import json
import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime

from native import Array, BenchError, repeater
from product import BUILD, CORES, open_module, run_main
from timing import Contestant, time_in_turns

ROUNDS = 5
BLOCK_SECONDS = 0.3
IDLE_SECONDS = 0.5
SUBNORMAL = 1e-40


def make_tensors(folder: Path, key: str, size: float = 1.0) -> dict[str, Array]:
    """Floats are `size` at most; other types are ones."""
    random = np.random.default_rng(0)
    return {
        port["name"]: np.array(
            random.uniform(-size, size, port["shape"])
            if port["dtype"] == "float32"
            else np.ones(port["shape"]),
            port["dtype"],
        )
        for port in json.loads((folder / "manifest.json").read_text())[key]
    }


@contextlib.contextmanager
def instance(folder: Path, threads: int, size: float = 1.0) -> Iterator[Contestant]:
    inputs = list(make_tensors(folder, "inputs", size).values())
    outputs = list(make_tensors(folder, "outputs").values())
    with open_module(folder, threads, inputs, outputs) as contestant:
        yield contestant


@contextlib.contextmanager
def on_one_core() -> Iterator[None]:
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


@contextlib.contextmanager
def running(command: list[str]) -> Iterator[None]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        try:
            yield
        finally:
            child.kill()


def memory_bytes(field: str) -> int:
    status = Path("/proc/self/status").read_text()
    return 1024 * int(re.findall(rf"{field}:\s*(\d+) kB", status)[0])


def show(what: str, ratio: float, ideal: str) -> None:
    print(f"{what:<58} {ratio:7.3f}   ideally {ideal}")


def slowdown(base: Contestant, other: Contestant) -> float:
    first, second = time_in_turns([base, other], ROUNDS, BLOCK_SECONDS)
    return second.median_ms / first.median_ms


def measure_instances(folder: Path) -> None:
    with instance(folder, CORES) as base:
        base.repeat(1)
        before = time.process_time()
        time.sleep(IDLE_SECONDS)
        show("cores used when idle", (time.process_time() - before) / IDLE_SECONDS, "0")
        resident = memory_bytes("RssFile")
        with instance(folder, 4 * CORES) as crowded:
            crowded.repeat(1)
            added = (memory_bytes("RssFile") - resident) / (folder / "model.weights").stat().st_size
            show("copies of the weights that a second instance adds", added, "0")
            show("time with four threads a core", slowdown(base, crowded), "1")
        with instance(folder, CORES, SUBNORMAL) as tiny:
            show("time on subnormal inputs", slowdown(base, tiny), "1")
    with on_one_core(), instance(folder, 1) as alone, instance(folder, CORES) as confined:
        show("time of all threads over one, in a mask of one core", slowdown(alone, confined), "1")


def measure_settings(loomtune: Path, folder: Path) -> None:
    bench = [str(loomtune.absolute()), "bench", str(folder.absolute()), f"--threads={CORES}"]

    def mean_seconds(*flags: str) -> float:
        """Not the median, which would hide the runs that lost their core."""
        command = [*bench, *flags, "--duration=1s", "--json"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise BenchError(done.stderr.strip())
        return 1 / float(json.loads(done.stdout)["throughput_per_s"])

    def beside(command: list[str]) -> float:
        with running(command):
            return mean_seconds()

    cases: list[tuple[str, Callable[[], float], str]] = [
        ("time when pinned", lambda: mean_seconds("--pin"), "1"),
        ("time with no spinning", lambda: mean_seconds("--spin=0"), "1"),
        ("time beside a copy of itself", lambda: beside([*bench, "--duration=1h"]), "2"),
        (
            "time beside one busy thread",
            lambda: beside([sys.executable, "-c", "while True: pass"]),
            f"{(CORES + 1) / CORES:.2f}",
        ),
    ]
    for what, measure, ideal in cases:
        show(what, statistics.median(measure() / mean_seconds() for _ in range(3)), ideal)


def first_result(folder: Path, model: Path | None) -> tuple[float, int]:
    """The seconds and the peak memory that it takes the module, or ONNX Runtime on `model`."""
    inputs, outputs = make_tensors(folder, "inputs"), make_tensors(folder, "outputs")
    repeater("repeat_module")  # builds the loops, which is no part of the start
    resident, start = memory_bytes("VmRSS"), time.perf_counter()
    with contextlib.ExitStack() as stack:
        if model is None:
            module = open_module(folder, CORES, list(inputs.values()), list(outputs.values()))
            stack.enter_context(module).repeat(1)
        else:
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = CORES
            session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
            session.run(None, inputs)
        return time.perf_counter() - start, memory_bytes("VmHWM") - resident


def measure_start(folder: Path, model: Path) -> None:
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as fresh:
        rounds = [
            [fresh.submit(first_result, folder, peer).result() for peer in (None, model)]
            for _ in range(ROUNDS)
        ]
    ours, theirs = np.median(rounds, axis=0)
    for what, index, unit, factor in [
        ("time to first result", 0, "s", 1),
        ("peak memory", 1, "MiB", 2**-20),
    ]:
        figures = f"{ours[index] * factor:.3g} to {theirs[index] * factor:.3g} {unit}"
        show(f"{what} over ONNX Runtime's, {figures}", ours[index] / theirs[index], "below 1")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("module", type=Path, help="a module's folder, with the default prefix")
    add("--model", type=Path, help="its ONNX file, to compare the start with ONNX Runtime's")
    add("--loomtune", type=Path, default=BUILD / "bin/loomtune", help="the program that times it")
    arguments = parser.parse_args()
    print(f"{arguments.module} on {CORES} cores")
    measure_instances(arguments.module)
    measure_settings(arguments.loomtune, arguments.module)
    if arguments.model is not None:
        measure_start(arguments.module, arguments.model)


if __name__ == "__main__":
    run_main(main)
