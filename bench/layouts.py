"""Times the layout transform's module against each single layout, in turns."""

import argparse
import contextlib
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from native import BenchError, blank, in_fresh_process
from product import BUILD, CORES, Loomtune, counts, duration, open_module, run_main
from timing import LEAST_TURNS, Timing, check, speed_over, time_in_turns

BLOCK_SECONDS = 0.05
# Two builds of the same code can differ by this much, through their place in memory.
NOISE = 0.02


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("sources", nargs="*", default=["resnet_50", "mobilenet_v2"], help="networks or ONNX files")
    add("--loomtune", type=Path, default=BUILD / "bin/loomtune", help="the program to measure")
    add("--threads", type=counts, default=sorted({1, CORES}), help="a list (1,all cores)")
    add("--batch-size", default="1")
    add("--blocks", type=counts, default=[8, 16], help="of the blocked layouts (8,16)")
    add("--timing", type=duration, default="10s", help="of each case's turns (%(default)s)")
    add("--work", type=Path, default=BUILD / "bench/layouts", help="keeps the modules")
    return parser.parse_args()


def time_modules(modules: Sequence[Path], threads: int, seconds: float) -> list[Timing]:
    """Checks each module's outputs against the first's."""
    manifest = json.loads((modules[0] / "manifest.json").read_text())
    if any(port["dtype"] != "float32" for port in manifest["inputs"] + manifest["outputs"]):
        raise BenchError("only models with float32 inputs and outputs can be timed")
    random = np.random.default_rng(0)
    inputs = [random.standard_normal(port["shape"], np.float32) for port in manifest["inputs"]]
    outputs = [blank(port["shape"]) for port in manifest["outputs"]]
    with contextlib.ExitStack() as stack:
        opened = [stack.enter_context(open_module(m, threads, inputs, outputs)) for m in modules]
        opened[0].repeat(1)
        expected = [output.copy() for output in outputs]
        for contestant in opened:
            check(contestant, expected)
        return time_in_turns(opened, LEAST_TURNS, BLOCK_SECONDS, seconds)


def describe(report: dict[str, Any]) -> str:
    written = [operator["writes"] for operator in report["operators"]]
    shares = ", ".join(f"{written.count(name)} {name}" for name in sorted(set(written)))
    return (
        f"{report['benchmarks']} benchmarks in {report['seconds']:.1f} s chose {shares}, "
        f"with {report['conversions']} conversions"
    )


def compare(source: str, threads: int, options: argparse.Namespace) -> float:
    """Returns the best single layout's time over the transform's."""
    folder = options.work / f"{Path(source).stem}-t{threads}"
    loomtune = Loomtune(options.loomtune, threads, folder)
    flags = ["--model" if source.endswith(".onnx") else "--network", source]
    flags += ["--batch-size", options.batch_size]
    if flags[0] == "--network":  # which would otherwise look for its log
        flags += ["--logdir", str(folder)]
    singles = ["nhwc", "nchw", *(f"nchw{block}c" for block in options.blocks)]
    for layout in singles:
        loomtune.call("compile", *flags, "--layout", layout, "--output", folder / layout)
    chosen = folder / "transform"
    outcome = loomtune.call("compile", *flags, "--layout-transform", "cpu", "--output", chosen)
    print(f"{source}, {threads} threads: {describe(outcome.report['layouts'])}")
    modules = [*(folder / layout for layout in singles), chosen]
    *timings, ours = in_fresh_process(threads, time_modules, modules, threads, options.timing)
    print(f"  {'transform':10} {ours}")
    ratios = [speed_over(timing, ours)[0] for timing in timings]
    for layout, timing, ratio in zip(singles, timings, ratios, strict=True):
        print(f"  {layout:10} {timing}, {ratio:.3f}x the transform's time")
    return min(ratios)


def main() -> None:
    options = parse_options()
    worst = min(
        compare(s, threads, options) for s in options.sources for threads in options.threads
    )
    is_met = worst >= 1 - NOISE
    print(
        f"never slower than the best single layout: {worst:.3f}x, {'met' if is_met else 'MISSED'}"
    )
    sys.exit(0 if is_met else 1)


if __name__ == "__main__":
    run_main(main)
