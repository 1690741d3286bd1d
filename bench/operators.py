"""Tunes matmuls and convolutions, and times them beside OpenBLAS and oneDNN."""

import argparse
import os
import statistics
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from native import Array, BenchError, aligned, blank
from onednn import OneDnn
from openblas import OpenBlas
from product import Loomtune, add_work_options, make_parser, open_module, run_main
from timing import check, fastest, time_in_turns
from workloads import WORKLOADS, Workload

BLOCK_SECONDS = 0.06
# Such variables can pin a peer to an older CPU's kernels, or to fewer threads.
PEER_VARIABLES = ("OPENBLAS_", "GOTO_", "OMP_", "GOMP_", "ONEDNN_", "DNNL_")


def parse_options() -> argparse.Namespace:
    parser = make_parser(__doc__, time_budget="60s")
    add_work_options(parser)
    add = parser.add_argument
    add("--only", default="", help="cases whose names contain one of these, as in conv,127x")
    add("--rounds", type=int, default=9, help="timed blocks for each library (%(default)s)")
    default = Path(sys.prefix) / "onednn/lib/libdnnl.so.3"
    add("--onednn", type=Path, default=default, help="the library (%(default)s)")
    return parser.parse_args()


def prepare_environment(onednn: Path) -> None:
    for name in [name for name in os.environ if name.startswith(PEER_VARIABLES)]:
        del os.environ[name]
    if not onednn.exists():
        raise BenchError(f"{onednn} does not exist: see bench/README.md, or pass --onednn")
    # NumPy has loaded the system's C++ library, which may be older than the one oneDNN comes with.
    # Only a new process can have the other.
    bundled = onednn.absolute().with_name("libstdc++.so.6")
    if bundled.exists():
        if os.environ.get("LD_PRELOAD") != str(bundled):
            os.execve(sys.executable, sys.orig_argv, {**os.environ, "LD_PRELOAD": str(bundled)})
        del os.environ["LD_PRELOAD"]  # loomtune runs as it would for a user


def build_module(
    workload: Workload, weights: Array, threads: int, options: argparse.Namespace
) -> Path:
    folder: Path = options.work / f"{workload.name}-t{threads}"
    folder.mkdir(parents=True, exist_ok=True)
    weights_file, module = folder / "weights.npy", folder / "tuned"
    np.save(weights_file, weights)
    source = ["--workload", workload.spec, "--const", f"{workload.weights_name}={weights_file}"]
    loomtune = Loomtune(options.loomtune, threads, folder)
    if options.no_tune:
        loomtune.compile_from_log(source, module)
    else:
        outcome = loomtune.tune(source, options.time_budget, module)
        print(f"  {outcome.describe_tuning(options.time_budget)}")
    return module


def compare(
    workload: Workload,
    threads: int,
    peers: Sequence[OpenBlas | OneDnn],
    options: argparse.Namespace,
) -> float:
    """Returns loomtune's speed over the faster peer's."""
    random = np.random.default_rng(0)
    data, weights = (aligned(random.uniform(-1, 1, shape)) for shape in workload.shapes[:2])
    output = blank(workload.shapes[2])
    expected = [workload.reference(data, weights)]
    module = build_module(workload, weights, threads, options)
    with open_module(module, threads, [data], [output]) as ours:
        contestants = [ours]
        for peer in peers:
            if variants := peer.variants(workload, threads, data, weights, output):
                contestants.append(fastest(variants, BLOCK_SECONDS / 2))
        errors = [check(contestant, expected) for contestant in contestants]
        timings = time_in_turns(contestants, options.rounds, BLOCK_SECONDS)
    for contestant, timing, error in zip(contestants, timings, errors, strict=True):
        gflops = workload.flops / timing.median_ms / 1e6
        print(f"  {timing} {gflops:7.1f} GFLOP/s, error {error:.0e}  {contestant.name}")
    return min(timing.median_ms for timing in timings[1:]) / timings[0].median_ms


def main() -> None:
    options = parse_options()
    parts = options.only.split(",")
    workloads = [each for each in WORKLOADS if any(part in each.name for part in parts)]
    if not workloads:
        raise BenchError(f"--only matches none of {', '.join(each.name for each in WORKLOADS)}")
    prepare_environment(options.onednn)
    peers = (OpenBlas(), OneDnn(options.onednn))
    print(*peers, sep="\n")
    ratios: dict[str, list[float]] = defaultdict(list)
    failed = []
    for threads in options.threads:
        for workload in workloads:
            case = f"{workload.name}, threads={threads}"
            print(f"\n{case}")
            try:
                ratio = compare(workload, threads, peers, options)
            except BenchError as error:  # the other cases are still worth their figures
                print(f"  FAILED: {error}")
                failed.append(case)
                continue
            print(f"  {ratio:.3f}x the faster peer")
            ratios[f"{workload.kind}, threads={threads}"].append(ratio)
    print("\nGeometric means of the speed over the faster peer's")
    for group, values in ratios.items():
        print(f"  {group}: {statistics.geometric_mean(values):.3f}x over {len(values)} cases")
    if failed:
        raise BenchError(f"failed, and left out of the means: {'; '.join(failed)}")


if __name__ == "__main__":
    run_main(main)
