"""oneDNN 3 as a peer, through its C API. Handles live until the process ends."""

import ctypes
from collections.abc import Callable, Sequence
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_uint, c_void_p
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from native import Array, BenchError, address, blank, repeater
from timing import Contestant
from workloads import Matmul, Workload

# From dnnl_types.h; fixed within a major version.
ENGINE_CPU = 1
STREAM_IN_ORDER = 1
RUNTIME_OPENMP = 2
F32 = 3
FORMAT_ANY = 1
FORWARD_INFERENCE = 96
CONVOLUTION_AUTO = 3
QUERY_IMPLEMENTATION = 8
QUERY_ARGUMENT_LAYOUT = 255
SOURCE, WEIGHTS, DESTINATION = 1, 33, 17
MAX_DIMENSIONS = 12


class _Version(ctypes.Structure):
    _fields_ = (
        ("major", c_int),
        ("minor", c_int),
        ("patch", c_int),
        ("hash", c_char_p),
        ("cpu_runtime", c_uint),
    )


class _Argument(ctypes.Structure):
    _fields_ = (("role", c_int), ("memory", c_void_p))


@dataclass(frozen=True)
class _Memory:
    layout: c_void_p
    handle: c_void_p
    buffer: Array


def _dimensions(values: Sequence[int]) -> ctypes.Array[c_int64]:
    return (c_int64 * MAX_DIMENSIONS)(*values)


class OneDnn:
    def __init__(self, path: Path) -> None:
        self._library = library = ctypes.CDLL(str(path))
        library.dnnl_version.restype = ctypes.POINTER(_Version)
        self._version = library.dnnl_version().contents
        if (self._version.major, self._version.cpu_runtime) != (3, RUNTIME_OPENMP):
            raise BenchError(f"{path} is not oneDNN 3 built for OpenMP")
        library.dnnl_primitive_desc_query_md.restype = c_void_p
        library.dnnl_memory_desc_get_size.restype = c_size_t
        self._engine = self._create("engine_create", ENGINE_CPU, c_size_t(0))
        self._stream = self._create("stream_create", self._engine, STREAM_IN_ORDER)

    def __str__(self) -> str:
        return f"oneDNN {self._version.major}.{self._version.minor}.{self._version.patch} OpenMP"

    def variants(
        self, workload: Workload, threads: int, data: Array, weights: Array, output: Array
    ) -> list[Contestant]:
        """With the layouts that oneDNN chooses, and with those given."""
        self._library.omp_set_num_threads(threads)
        choices: dict[str, tuple[int, ...]] = {"any layout": (SOURCE, WEIGHTS, DESTINATION)}
        if isinstance(workload, Matmul):
            views = {SOURCE: data, WEIGHTS: weights, DESTINATION: output}
            choices["plain weights"] = ()
        else:  # oneDNN orders dimensions as NCHW and OIHW, whatever their strides
            views = {
                SOURCE: data.transpose(0, 3, 1, 2),
                WEIGHTS: weights.transpose(3, 2, 0, 1),
                DESTINATION: output.transpose(0, 3, 1, 2),
            }
            choices["channels last"] = (WEIGHTS,)
        given = {role: self._wrap(view) for role, view in views.items()}
        variants = []
        for label, free in choices.items():
            layouts = {
                role: self._any_layout(memory.buffer.shape) if role in free else memory.layout
                for role, memory in given.items()
            }
            plan = self._plan(workload, layouts)
            variants.append(self._contestant(label, plan, given, output))
            # oneDNN takes the first kernel that applies, which is not always its fastest.
            rival = self._plan(workload, layouts)
            while SOURCE in free and self._library.dnnl_primitive_desc_next_impl(rival) == 0:
                if "jit" in self._kernel_name(rival):
                    variants.append(self._contestant(label, rival, given, output))
                    break
        return variants

    def _create(self, function: str, *arguments: object) -> c_void_p:
        handle = c_void_p()
        if status := self._library[f"dnnl_{function}"](ctypes.byref(handle), *arguments):
            raise BenchError(f"dnnl_{function} failed with status {status}")
        return handle

    def _any_layout(self, shape: Sequence[int]) -> c_void_p:
        return self._create(
            "memory_desc_create_with_tag", len(shape), _dimensions(shape), F32, FORMAT_ANY
        )

    def _memory(self, layout: c_void_p, buffer: Array) -> _Memory:
        handle = self._create("memory_create", layout, self._engine, address(buffer))
        return _Memory(layout, handle, buffer)

    def _wrap(self, view: Array) -> _Memory:
        strides = _dimensions([stride // view.itemsize for stride in view.strides])
        layout = self._create(
            "memory_desc_create_with_strides", view.ndim, _dimensions(view.shape), F32, strides
        )
        return self._memory(layout, view)

    def _plan(self, workload: Workload, layouts: dict[int, c_void_p]) -> c_void_p:
        tensors = (layouts[SOURCE], layouts[WEIGHTS], None, layouts[DESTINATION])
        if isinstance(workload, Matmul):
            return self._create("matmul_primitive_desc_create", self._engine, *tensors, None)
        strides, pads = _dimensions([workload.stride] * 2), _dimensions([workload.pad] * 2)
        method = (self._engine, FORWARD_INFERENCE, CONVOLUTION_AUTO)
        window = (strides, _dimensions([0, 0]), pads, pads)
        return self._create(
            "convolution_forward_primitive_desc_create", *method, *tensors, *window, None
        )

    def _repeater(self, plan: c_void_p, memories: dict[int, _Memory]) -> Callable[[int], None]:
        arguments = (_Argument * len(memories))(
            *(_Argument(role, memory.handle) for role, memory in memories.items())
        )
        functions = (self._library.dnnl_primitive_execute, self._library.dnnl_stream_wait)
        primitive = self._create("primitive_create", plan)
        return repeater(
            "repeat_primitive", *functions, primitive, self._stream, len(memories), arguments
        )

    def _reorder(self, source: _Memory, destination: _Memory) -> None:
        if source is not destination:
            ends = (source.layout, self._engine, destination.layout, self._engine)
            plan = self._create("reorder_primitive_desc_create", *ends, None)
            self._repeater(plan, {SOURCE: source, DESTINATION: destination})(1)

    def _as_planned(self, plan: c_void_p, role: int, given: _Memory) -> _Memory:
        library = self._library
        layout = c_void_p(library.dnnl_primitive_desc_query_md(plan, QUERY_ARGUMENT_LAYOUT, role))
        if library.dnnl_memory_desc_equal(layout, given.layout):
            return given
        return self._memory(layout, blank([(library.dnnl_memory_desc_get_size(layout) + 3) // 4]))

    def _contestant(
        self, label: str, plan: c_void_p, given: dict[int, _Memory], output: Array
    ) -> Contestant:
        planned = {role: self._as_planned(plan, role, memory) for role, memory in given.items()}
        for role in (SOURCE, WEIGHTS):
            self._reorder(given[role], planned[role])
        repeat = self._repeater(plan, planned)

        def outputs() -> list[Array]:
            output.fill(np.nan)
            repeat(1)
            self._reorder(planned[DESTINATION], given[DESTINATION])
            return [output]

        return Contestant(f"oneDNN, {self._kernel_name(plan)}, {label}", repeat, outputs)

    def _kernel_name(self, plan: c_void_p) -> str:
        name = c_char_p()
        self._library.dnnl_primitive_desc_query(plan, QUERY_IMPLEMENTATION, 0, ctypes.byref(name))
        return (name.value or b"unknown").decode()
