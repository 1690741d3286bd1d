"""Tunes an ONNX network, then checks and times it beside ONNX Runtime."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime as ort

from native import Array, BenchError, aligned, blank
from product import Loomtune, add_work_options, make_parser, open_module, run_main
from timing import Contestant, check, time_in_turns

BLOCK_SECONDS = 0.2


def parse_options() -> argparse.Namespace:
    parser = make_parser(__doc__, time_budget="10m")
    add_work_options(parser)
    add = parser.add_argument
    add("model", type=Path, help="an ONNX file with float32 inputs and outputs")
    add("--input", action="append", default=[], metavar="NAME=FILE.npy", help="else seeded noise")
    add("--rounds", type=int, default=7, help="timed blocks for each library (%(default)s)")
    return parser.parse_args()


def open_session(model: Path, threads: int, optimize: bool) -> ort.InferenceSession:
    levels = ort.GraphOptimizationLevel
    settings = ort.SessionOptions()
    settings.graph_optimization_level = (
        levels.ORT_ENABLE_ALL if optimize else levels.ORT_DISABLE_ALL
    )
    settings.intra_op_num_threads = threads
    settings.add_session_config_entry("session.intra_op.allow_spinning", "1")
    if optimize:  # as a module does
        settings.add_session_config_entry("session.set_denormal_as_zero", "1")
    return ort.InferenceSession(str(model), settings, providers=["CPUExecutionProvider"])


def make_inputs(session: ort.InferenceSession, given: Sequence[str]) -> dict[str, Array]:
    """A symbolic dimension is 1, unless a file says otherwise."""
    random = np.random.default_rng(0)
    inputs = {}
    for port in session.get_inputs():
        shape = [extent if isinstance(extent, int) else 1 for extent in port.shape]
        inputs[port.name] = aligned(random.standard_normal(shape))
    for binding in given:
        name, _, path = binding.partition("=")
        if name not in inputs:
            raise BenchError(f"--input {binding}: the model's inputs are {', '.join(inputs)}")
        inputs[name] = aligned(np.load(path))
    return inputs


def compute_reference(model: Path, given: Sequence[str]) -> tuple[dict[str, Array], list[Array]]:
    session = open_session(model, threads=1, optimize=False)
    for port in session.get_inputs() + session.get_outputs():
        if port.type != "tensor(float)":
            raise BenchError(f"{model}: {port.name} is {port.type}, not float32")
    inputs = make_inputs(session, given)
    return inputs, session.run(None, inputs)


def make_peer(
    model: Path, threads: int, inputs: dict[str, Array], outputs: Sequence[Array]
) -> Contestant:
    """Binds the buffers ahead, so that a call neither copies nor allocates them."""
    session = open_session(model, threads, optimize=True)
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_input(name, "cpu", 0, np.float32, array.shape, array.ctypes.data)
    for port, array in zip(session.get_outputs(), outputs, strict=True):
        binding.bind_output(port.name, "cpu", 0, np.float32, array.shape, array.ctypes.data)

    def repeat(calls: int) -> None:
        for _ in range(calls):
            session.run_with_iobinding(binding)

    return Contestant.writing_to(f"ONNX Runtime {ort.__version__}", repeat, outputs)


def tune(loomtune: Loomtune, source: Sequence[str], seconds: float, module: Path) -> None:
    print(f"  tuning for {seconds:g} s; progress goes to {loomtune.folder / 'tune.txt'}")
    outcome = loomtune.tune(source, seconds, module)
    print(f"  {outcome.describe_tuning(seconds)}")
    reported_ms = outcome.report["latency_ms"]
    bench_ms = loomtune.call("bench", module).report["median_ms"]
    gap = reported_ms / bench_ms - 1
    print(f"  tune reports {reported_ms:.3f} ms, bench {bench_ms:.3f} ms: {gap:+.1%}")


def compare(
    inputs: dict[str, Array], expected: Sequence[Array], threads: int, options: argparse.Namespace
) -> None:
    folder = options.work / f"{options.model.stem}-t{threads}"
    untuned, tuned = folder / "untuned", folder / "tuned"
    loomtune = Loomtune(options.loomtune, threads, folder)
    source = ["--model", str(options.model)]
    for name, array in inputs.items():
        if array.ndim > 0:
            source += ["--shape", f"{name}={'x'.join(map(str, array.shape))}"]
    outputs = [blank(array.shape) for array in expected]

    outcome = loomtune.call("compile", *source, "--output", untuned)
    print(f"  compiled untuned in {outcome.wall_seconds:.1f} s")
    with open_module(untuned, threads, list(inputs.values()), outputs) as before:
        print(f"  untuned: error {check(before, expected):.1e} of the largest output")
        if options.no_tune:
            loomtune.compile_from_log(source, tuned)
        else:
            tune(loomtune, source, options.time_budget, tuned)
        with open_module(tuned, threads, list(inputs.values()), outputs) as after:
            print(f"  tuned: error {check(after, expected):.1e} of the largest output")
            peer = make_peer(options.model, threads, inputs, outputs)
            check(peer, expected)
            contestants = [peer, before, after]
            timings = time_in_turns(contestants, options.rounds, BLOCK_SECONDS)
    for contestant, timing in zip(contestants, timings, strict=True):
        print(f"  {timing} {timings[0].median_ms / timing.median_ms:7.3f}x  {contestant.name}")


def main() -> None:
    options = parse_options()
    if not options.model.is_file():
        raise BenchError(f"{options.model} is not a file")
    inputs, expected = compute_reference(options.model, options.input)
    for threads in options.threads:
        print(f"{options.model.name}, threads={threads}")
        compare(inputs, expected, threads, options)


if __name__ == "__main__":
    run_main(main)
