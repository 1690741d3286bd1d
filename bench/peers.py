"""ONNX Runtime and OpenVINO as peers, with the float32 settings that may make each fastest."""

import contextlib
import functools
import importlib.metadata
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from native import Array, BenchError, confined_to
from timing import Contestant

# Both libraries would report their use over the network. OpenVINO does so when its model converter
# is imported, which it skips if that fails.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]

Tensors = dict[str, NDArray[Any]]
Variants = dict[str, Callable[[], Contestant]]  # the first is what the library recommends


@dataclass(frozen=True)
class Problem:
    model: Path
    threads: int
    inputs: Tensors
    outputs: Sequence[Array]


def versions() -> dict[str, str]:
    return {name: importlib.metadata.version(name) for name in ("onnxruntime", "openvino")}


def session_options(threads: int, level: str) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # As a module does. For the calling thread, a process's first session decides.
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    return options


def open_session(model: Path, options: Any = None) -> Any:
    """With no options, the session is the reference: one thread, and no optimisation."""
    import onnxruntime

    options = options or session_options(1, "ORT_DISABLE_ALL")
    return onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])


@dataclass(frozen=True)
class Transformer:
    """What ONNX Runtime's offline optimiser asks to know of a model."""

    kind: str
    heads: int
    hidden: int


def fuse_transformer(model: Path, about: Transformer, fused: Path) -> None:
    """Writes the model as ONNX Runtime's offline optimiser rewrites it."""
    from onnxruntime.transformers.optimizer import optimize_model

    draft = fused.with_suffix(".draft")
    rewritten = optimize_model(str(model), about.kind, about.heads, about.hidden, opt_level=0)
    rewritten.save_model_to_file(str(draft))
    draft.rename(fused)


def _fix_dimensions(options: Any, model: Path, inputs: Tensors) -> None:
    for name, extents in _symbolic_dimensions(model).items():
        for axis, symbol in extents:
            options.add_free_dimension_override_by_name(symbol, inputs[name].shape[axis])


@functools.cache
def _symbolic_dimensions(model: Path) -> dict[str, list[tuple[int, str]]]:
    return {
        port.name: [(axis, each) for axis, each in enumerate(port.shape) if isinstance(each, str)]
        for port in open_session(model).get_inputs()
    }


def _onnxruntime(
    problem: Problem,
    name: str,
    *,
    level: str = "ORT_ENABLE_ALL",
    spin: bool = True,
    pin: bool = False,
    bind: bool = True,
    rewritten: Path | None = None,
) -> Contestant:
    cores = sorted(os.sched_getaffinity(0))
    options = session_options(problem.threads, level)
    options.add_session_config_entry("session.intra_op.allow_spinning", str(int(spin)))
    if pin:  # it counts cores from 1, and leaves the calling thread to us
        others = (cores[thread % len(cores)] + 1 for thread in range(1, problem.threads))
        places = ";".join(map(str, others))
        options.add_session_config_entry("session.intra_op_thread_affinities", places)
    _fix_dimensions(options, problem.model, problem.inputs)
    session = open_session(rewritten or problem.model, options)
    inputs = {  # the offline optimiser narrows tokens to int32
        port.name: problem.inputs[port.name].astype("int32")
        if port.type == "tensor(int32)"
        else problem.inputs[port.name]
        for port in session.get_inputs()
    }
    binding = session.io_binding()
    for port, array in inputs.items():
        binding.bind_input(port, "cpu", 0, array.dtype.type, array.shape, array.ctypes.data)
    for port, array in zip(session.get_outputs(), problem.outputs, strict=True):
        binding.bind_output(port.name, "cpu", 0, array.dtype.type, array.shape, array.ctypes.data)

    def repeat(calls: int) -> None:
        with confined_to(cores[:1]) if pin else contextlib.nullcontext():
            for _ in range(calls):
                if bind:
                    session.run_with_iobinding(binding)
                else:
                    session.run(None, inputs)

    if bind:
        return Contestant.writing_to(name, repeat, problem.outputs)
    return Contestant(name, repeat, lambda: session.run(None, inputs))


def _openvino(problem: Problem, name: str, *, pin: bool, hint: str = "LATENCY") -> Contestant:
    import openvino

    core = openvino.Core()
    model = core.read_model(problem.model)
    model.reshape({port: list(array.shape) for port, array in problem.inputs.items()})
    settings = {
        "PERFORMANCE_HINT": hint,
        "NUM_STREAMS": "1",
        "INFERENCE_PRECISION_HINT": "f32",  # else it takes bfloat16 where the CPU has that
        "INFERENCE_NUM_THREADS": problem.threads,
        "ENABLE_HYPER_THREADING": True,  # else it may take fewer threads than it is given
        "ENABLE_CPU_PINNING": pin,
        "CPU_DENORMALS_OPTIMIZATION": True,
    }
    compiled = core.compile_model(model, "CPU", settings)
    if (threads := compiled.get_property("INFERENCE_NUM_THREADS")) != problem.threads:
        raise BenchError(f"{name} takes {threads} threads, not {problem.threads}")
    request = compiled.create_infer_request()
    for port, array in problem.inputs.items():
        request.set_tensor(port, openvino.Tensor(array, shared_memory=True))
    for index, array in enumerate(problem.outputs):
        request.set_output_tensor(index, openvino.Tensor(array, shared_memory=True))

    def repeat(calls: int) -> None:
        for _ in range(calls):
            request.infer(share_outputs=True)

    return Contestant.writing_to(name, repeat, problem.outputs)


def _variants(
    library: str, make: Callable[..., Contestant], problem: Problem, rows: dict[str, dict[str, Any]]
) -> Variants:
    names = {f"{library}, {label}": settings for label, settings in rows.items()}
    return {name: functools.partial(make, problem, name, **each) for name, each in names.items()}


def onnxruntime_variants(problem: Problem, fused: Path | None) -> Variants:
    rows: dict[str, dict[str, Any]] = {
        "all optimisations": {},
        "no layout optimisations": {"level": "ORT_ENABLE_EXTENDED"},
        "no IO binding": {"bind": False},
    }
    if fused:
        rows["transformer optimiser"] = {"rewritten": fused}
    if problem.threads > 1:
        rows |= {"no spinning": {"spin": False}, "pinned": {"pin": True}}
        if fused:
            rows["transformer optimiser, pinned"] = {"rewritten": fused, "pin": True}
    return _variants("ONNX Runtime", _onnxruntime, problem, rows)


def openvino_variants(problem: Problem) -> Variants:
    rows: dict[str, dict[str, Any]] = {"latency hint, pinned": {"pin": True}}
    if problem.threads > 1:
        rows["latency hint"] = {"pin": False}
        rows["throughput hint, one stream, pinned"] = {"pin": True, "hint": "THROUGHPUT"}
    return _variants("OpenVINO", _openvino, problem, rows)
