"""Checks and times matmuls and convolutions beside OpenBLAS and oneDNN, or the FMA peak."""

import argparse
import ctypes
import os
from pathlib import Path
from typing import Any

import numpy as np

from native import Array, BenchError, aligned, blank, in_fresh_process, repeater
from onednn import OneDnn
from openblas import OpenBlas
from product import Loomtune, open_module
from timing import Contestant, fastest, race
from workloads import Workload

BLOCK_SECONDS = 0.03
# Such variables can pin a peer to an older CPU's kernels, or to fewer threads.
PEER_VARIABLES = ("OPENBLAS_", "GOTO_", "OMP_", "GOMP_", "ONEDNN_", "DNNL_")


def forget_peer_variables() -> None:
    for name in [name for name in os.environ if name.startswith(PEER_VARIABLES)]:
        del os.environ[name]


def make_operands(workload: Workload) -> tuple[Array, Array]:
    random = np.random.default_rng(0)
    data, weights = (aligned(random.uniform(-1, 1, shape)) for shape in workload.shapes[:2])
    return data, weights


def build_module(
    workload: Workload, threads: int, budget: float, options: argparse.Namespace
) -> tuple[Loomtune, Path]:
    folder: Path = options.work / f"{workload.name}-t{threads}"
    folder.mkdir(parents=True, exist_ok=True)
    weights = folder / "weights.npy"
    np.save(weights, make_operands(workload)[1])
    source = ["--workload", workload.spec, "--const", f"{workload.weights_name}={weights}"]
    loomtune = Loomtune(options.loomtune, threads, folder)
    return loomtune, loomtune.tuned_module(source, budget) or loomtune.untuned_module(source)


def time_module(
    workload: Workload, threads: int, module: Path, onednn: Path | None, seconds: float
) -> dict[str, Any]:
    """Without oneDNN, the only peer is as many bare multiply-adds as the workload has."""
    data, weights = make_operands(workload)
    output = blank(workload.shapes[2])
    expected = [workload.reference(data, weights)]
    if onednn:
        libraries = (OpenBlas(), OneDnn(onednn))
        entries = [each.variants(workload, threads, data, weights, output) for each in libraries]
        peers = [fastest(variants, BLOCK_SECONDS) for variants in entries if variants]
    else:
        repeat = repeater("repeat_multiply_adds", ctypes.c_int64(workload.flops))
        peers = [Contestant("the FMA peak", repeat, None)]
    with open_module(module, threads, [data], [output]) as ours:
        return race({module.name: ours}, peers, expected, seconds, BLOCK_SECONDS)


def compare(
    workload: Workload, threads: int, budget: float, options: argparse.Namespace
) -> dict[str, Any]:
    if not options.onednn.exists():
        raise BenchError(f"{options.onednn} does not exist: see bench/README.md, or pass --onednn")
    loomtune, module = build_module(workload, threads, budget, options)
    # NumPy loads the system's C++ library, which may be older than the one oneDNN comes with.
    bundled = options.onednn.absolute().with_name("libstdc++.so.6")
    arguments = (workload, threads, module, options.onednn, options.timing / 5)
    preload = bundled if bundled.exists() else None
    result = in_fresh_process(threads, time_module, *arguments, preload=preload)
    return result | {"tuning": loomtune.spent()}


def compare_with_peak(
    workload: Workload, budget: float, options: argparse.Namespace
) -> dict[str, Any]:
    loomtune, module = build_module(workload, 1, budget, options)
    result = in_fresh_process(1, time_module, workload, 1, module, None, options.timing / 2)
    return result | {"tuning": loomtune.spent()}
