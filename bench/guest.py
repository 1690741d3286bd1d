"""Measures how a module behaves in a server. Each figure is a ratio, with its ideal beside it."""

import argparse
import contextlib
import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from native import Array, BenchError, confined_to, in_fresh_process, repeater
from peers import open_session, session_options
from product import BUILD, CORES, open_module, run_main
from timing import Contestant, time_in_turns

ROUNDS = 5
STARTS = 3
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
    one_core = confined_to([min(os.sched_getaffinity(0))])
    with one_core, instance(folder, 1) as alone, instance(folder, CORES) as confined:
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


def first_result(folder: Path, model: Path | None, threads: int) -> tuple[float, int]:
    """The seconds and the peak memory that it takes the module, or ONNX Runtime on `model`."""
    inputs, outputs = make_tensors(folder, "inputs"), make_tensors(folder, "outputs")
    repeater("repeat_module")  # builds the loops, which is no part of the start
    options = session_options(threads, "ORT_ENABLE_ALL")  # nor is loading ONNX Runtime itself
    resident, start = memory_bytes("VmRSS"), time.perf_counter()
    with contextlib.ExitStack() as stack:
        if model is None:
            module = open_module(folder, threads, list(inputs.values()), list(outputs.values()))
            stack.enter_context(module).repeat(1)
        else:
            session = open_session(model, options)
            session.run(None, inputs)
        return time.perf_counter() - start, memory_bytes("VmHWM") - resident


def compare_start(folder: Path, model: Path, threads: int) -> dict[str, dict[str, float]]:
    rounds = [
        [in_fresh_process(threads, first_result, folder, peer, threads) for peer in (None, model)]
        for _ in range(STARTS)
    ]
    medians = np.median(rounds, axis=0) * [1, 2**-20]
    return {
        key: {"ours": ours, "theirs": theirs, "ratio": ours / theirs}
        for key, (ours, theirs) in zip(("seconds", "peak_mib"), medians.T.tolist(), strict=True)
    }


def measure_start(folder: Path, model: Path) -> None:
    start = compare_start(folder, model, CORES)
    for key, what, unit in [
        ("seconds", "time to first result", "s"),
        ("peak_mib", "peak memory", "MiB"),
    ]:
        figures = f"{start[key]['ours']:.3g} to {start[key]['theirs']:.3g} {unit}"
        show(f"{what} over ONNX Runtime's, {figures}", start[key]["ratio"], "below 1")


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
