"""Compiles real models and the built-in networks, and compares them with ONNX Runtime."""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from export_models import IMAGE, SEGMENTED_TEXT, Input, Inputs
from native import BenchError
from peers import open_session
from product import BUILD, counts, run_main
from timing import TOLERANCE, largest_error

BUILT_IN = {"resnet_50": IMAGE, "mobilenet_v2": IMAGE, "bert": SEGMENTED_TEXT}


@dataclass(frozen=True)
class Case:
    name: str
    inputs: Inputs
    source: tuple[str | Path, ...]
    file: Path  # that ONNX Runtime loads


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, nargs="?", help="written by export_models.py; else only built-in ones")
    add("--only", default="", help="a list of parts of names, such as bert,gpt2")
    add("--batches", type=counts, default=[1, 4], help="a list (1,4)")
    add("--loomtune", type=Path, default=BUILD / "bin/loomtune", help="the program to check")
    add("--target", default="llvm", help="such as 'aarch64 -mcpu=cortex-a72' (this machine)")
    add("--config", type=Path, help="names the runner that runs the modules (none)")
    return parser.parse_args()


def find_cases(folder: Path | None, export: Path) -> Iterator[Case]:
    descriptions = sorted(folder.glob("*.json")) if folder else []
    if folder and not descriptions:
        raise BenchError(f"{folder} has no models: run export_models.py on it")
    for description in descriptions:
        inputs = tuple(Input(**port) for port in json.loads(description.read_text())["inputs"])
        file = description.with_suffix(".onnx")
        yield Case(file.stem, inputs, ("--model", file), file)
    for name, inputs in BUILT_IN.items():
        yield Case(f"built-in {name}", inputs, ("--network", name, "--export", export), export)


def make_inputs(inputs: Inputs, batch: int) -> dict[str, NDArray[Any]]:
    """Each text has two segments and then padding, at places of its own."""
    random = np.random.default_rng(batch)
    length = inputs[0].shape[-1]
    ends = random.integers(length // 4, length, (batch, 1))
    is_token = np.arange(length) < ends
    arrays: dict[str, NDArray[Any]] = {}
    for port in inputs:
        shape = (batch, *port.shape)
        if port.kind == "noise":
            arrays[port.name] = random.standard_normal(shape, np.float32)
        elif port.kind == "tokens":
            arrays[port.name] = random.integers(0, port.limit, shape) * is_token
        elif port.kind == "segments":
            arrays[port.name] = (is_token & (np.arange(length) >= ends // 2)).astype(np.int64)
        else:
            arrays[port.name] = is_token.astype(np.int64)
    return arrays


def shape_flags(inputs: Inputs, batch: int) -> list[str]:
    """A text's length may be symbolic too."""
    texts = [port for port in inputs if port.kind == "tokens"]
    return [f"--shape={port.name}={batch}x{port.shape[0]}" for port in texts]


def call(program: Path, *arguments: str | Path) -> Any:
    done = subprocess.run(
        [program.absolute(), *arguments, "--json"], capture_output=True, text=True, errors="replace"
    )
    if done.returncode != 0:
        raise BenchError(f"{arguments[0]} ended with {done.returncode}: {done.stderr.strip()}")
    return json.loads(done.stdout)


def run_module(
    options: argparse.Namespace, module: Path, arrays: dict[str, NDArray[Any]]
) -> Sequence[NDArray[Any]]:
    flags = [f"--config={options.config}"] if options.config else []
    for index, (name, array) in enumerate(arrays.items()):
        path = module.with_name(f"input_{index}.npy")
        np.save(path, array)
        flags += ["--input", f"{name}={path}"]
    answer = call(options.loomtune, "run", module, *flags, "--output", module.with_name("outputs"))
    return [np.load(output["path"]) for output in answer["outputs"]]


def compare(options: argparse.Namespace, case: Case, batch: int, work: Path) -> tuple[str, float]:
    """Returns the table's figures, and the error over the largest output."""
    module = work / "module"
    flags = [*case.source, "--batch-size", str(batch), "--output", module]
    flags += ["--target", options.target]
    if case.source[0] == "--network":  # a folder with no logs, so schedules are the default ones
        flags += ["--logdir", work]
    flags += shape_flags(case.inputs, batch)
    start = time.perf_counter()
    answer = call(options.loomtune, "compile", *flags)
    seconds = time.perf_counter() - start
    arrays = make_inputs(case.inputs, batch)
    ours = run_module(options, module, arrays)
    theirs = open_session(case.file).run(None, arrays)
    forms = [[(array.dtype.name, array.shape) for array in side] for side in (ours, theirs)]
    if forms[0] != forms[1]:
        raise BenchError(f"the outputs are {forms[0]}, but should be {forms[1]}")
    error = largest_error(ours, theirs)
    return f"{answer['tasks']:6} {seconds:10.1f} {error:9.1e}", error


def check_case(options: argparse.Namespace, case: Case, batch: int, work: Path) -> bool:
    try:
        figures, error = compare(options, case, batch, work)
    except BenchError as failure:
        print(f"{case.name:22} {batch:5}  FAILED: {failure}")
        return False
    print(f"{case.name:22} {batch:5} {figures}  {'ok' if error <= TOLERANCE else 'WRONG'}")
    return error <= TOLERANCE


def main() -> None:
    options = parse_options()
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        cases = [
            case
            for case in find_cases(options.folder, work / "export.onnx")
            if any(part in case.name for part in options.only.split(","))
        ]
        if not cases:
            raise BenchError(f"--only {options.only} matches no model")
        print(f"{'model':22} batch  tasks  compile s     error")
        passed = [
            check_case(options, case, batch, work) for case in cases for batch in options.batches
        ]
    if not all(passed):
        raise BenchError(f"{passed.count(False)} of {len(passed)} cases failed")


if __name__ == "__main__":
    run_main(main)
