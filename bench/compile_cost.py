"""Measures the time and memory of an untuned `compile`, for BERT-base and for deep graphs."""

import argparse
import math
import os
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from native import BenchError
from product import BUILD, run_main

MOST_SECONDS = 20
MOST_MEMORY_RATIO = 3
MOST_DEPTH_RATIO = 15  # for ten times the layers


@dataclass(frozen=True)
class Size:
    layers: int
    width: int = 768
    heads: int = 12
    words: int = 30522
    length: int = 128


class Encoder:
    """BERT as the older of PyTorch's exporters writes it: decomposed, with long, similar names."""

    def __init__(self, size: Size) -> None:
        self.size = size
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []
        self.random = np.random.default_rng(0)

    def node(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"/bert/encoder/layer/{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [f"{name}_output"], name, **attributes))
        return f"{name}_output"

    def constant(self, value: float | list[int]) -> str:
        array = np.array(value, np.float32 if isinstance(value, float) else np.int64)
        return self.node("Constant", value=numpy_helper.from_array(array))

    def weight(self, *shape: int) -> str:
        name = f"bert.encoder.layer.weight.{len(self.weights)}"
        values = (self.random.random(shape, np.float32) - 0.5) / 16
        self.weights.append(numpy_helper.from_array(values, name))
        return name

    def dense(self, x: str, inputs: int, outputs: int) -> str:
        matrix = self.node("Transpose", self.weight(outputs, inputs), perm=[1, 0])
        return self.node("Add", self.node("MatMul", x, matrix), self.weight(outputs))

    def norm(self, x: str) -> str:
        centred = self.node("Sub", x, self.node("ReduceMean", x, axes=[-1]))
        variance = self.node("ReduceMean", self.node("Pow", centred, self.constant(2.0)), axes=[-1])
        spread = self.node("Sqrt", self.node("Add", variance, self.constant(1e-12)))
        scaled = self.node("Mul", self.node("Div", centred, spread), self.weight(self.size.width))
        return self.node("Add", scaled, self.weight(self.size.width))

    def heads(self, x: str, order: list[int]) -> str:
        leading = self.node("Gather", self.node("Shape", x), self.constant([0, 1]))
        shape = self.node("Concat", leading, self.constant([self.size.heads, -1]), axis=0)
        split = self.node("Reshape", self.dense(x, self.size.width, self.size.width), shape)
        return self.node("Transpose", split, perm=order)

    def attention(self, x: str) -> str:
        scores = self.node("MatMul", self.heads(x, [0, 2, 1, 3]), self.heads(x, [0, 2, 3, 1]))
        scale = self.constant(math.sqrt(self.size.width / self.size.heads))
        shares = self.node("Softmax", self.node("Div", scores, scale))
        mixed = self.node("MatMul", shares, self.heads(x, [0, 2, 1, 3]))
        joined = self.node("Transpose", mixed, perm=[0, 2, 1, 3])
        flat = self.node("Reshape", joined, self.node("Shape", x))
        return self.dense(flat, self.size.width, self.size.width)

    def feed_forward(self, x: str) -> str:
        wide = self.dense(x, self.size.width, 4 * self.size.width)
        curve = self.node("Erf", self.node("Div", wide, self.constant(math.sqrt(2))))
        gated = self.node("Mul", wide, self.node("Add", curve, self.constant(1.0)))
        halved = self.node("Mul", gated, self.constant(0.5))
        return self.dense(halved, 4 * self.size.width, self.size.width)


def write_model(size: Size, path: Path) -> int:
    """Returns the size of the weights in bytes."""
    encoder = Encoder(size)
    x = encoder.norm(encoder.node("Gather", encoder.weight(size.words, size.width), "ids"))
    for _ in range(size.layers):
        x = encoder.norm(encoder.node("Add", x, encoder.attention(x)))
        x = encoder.norm(encoder.node("Add", x, encoder.feed_forward(x)))
    ids = helper.make_tensor_value_info("ids", TensorProto.INT64, [1, size.length])
    output = helper.make_tensor_value_info(x, TensorProto.FLOAT, None)
    graph = helper.make_graph(encoder.nodes, "encoder", [ids], [output], encoder.weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)]), path)
    return sum(len(weight.raw_data) for weight in encoder.weights)


@dataclass(frozen=True)
class Cost:
    wall_seconds: float
    cpu_seconds: float
    memory_ratio: float  # the peak resident size over the weights' size


def measure(program: Path, size: Size, folder: Path) -> Cost:
    model = folder / f"encoder-{size.layers}x{size.width}.onnx"
    # A child's peak counts its parent's, so the weights must never be in this process.
    with ProcessPoolExecutor(1) as pool:
        weight_bytes = pool.submit(write_model, size, model).result()
    command = [str(program.absolute()), "compile", f"--model={model}", f"--output={folder}/module"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise BenchError(f"{program} could not compile {model}")
    peak_bytes = usage.ru_maxrss * 1024
    cost = Cost(
        time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak_bytes / weight_bytes
    )
    print(
        f"{size.layers} layers of width {size.width}, {weight_bytes / 1e6:.0f} MB of weights: "
        f"{cost.wall_seconds:.1f} s ({cost.cpu_seconds:.1f} s of CPU), "
        f"peak {peak_bytes / 1e6:.0f} MB"
    )
    return cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--loomtune", type=Path, default=BUILD / "bin/loomtune", help="the program to measure")
    add("--layers", type=int, default=100, help="of the shallower narrow model (%(default)s)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        base = measure(options.loomtune, Size(12), Path(name))
        shallow, deep = (
            measure(options.loomtune, Size(layers, 32, 2, 100, 16), Path(name))
            for layers in (options.layers, 10 * options.layers)
        )
    claims = [
        ("BERT-base, seconds", base.wall_seconds, MOST_SECONDS),
        ("BERT-base, peak memory over weights", base.memory_ratio, MOST_MEMORY_RATIO),
        ("ten times as deep, CPU time", deep.cpu_seconds / shallow.cpu_seconds, MOST_DEPTH_RATIO),
    ]
    for claim, value, most in claims:
        print(f"{claim}: {value:.2f} (at most {most})")
    if any(value > most for _, value, most in claims):
        raise BenchError("a limit is exceeded")


if __name__ == "__main__":
    run_main(main)
