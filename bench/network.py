"""Checks and times a network's modules beside ONNX Runtime and OpenVINO."""

import argparse
import contextlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from export_models import Input, Inputs
from guest import compare_start
from models import BUILT_IN, make_inputs, shape_flags
from native import Array, BenchError, blank, in_fresh_process
from peers import (
    Problem,
    Transformer,
    Variants,
    fuse_transformer,
    onnxruntime_variants,
    open_session,
    openvino_variants,
    versions,
)
from product import Loomtune, open_module
from timing import Contestant, check, fastest, race

BLOCK_SECONDS = 0.05


@dataclass(frozen=True)
class Network:
    name: str
    source: str  # a built-in network, or the stem of a file from export_models.py
    batch: int = 1
    transformer: Transformer | None = None


NETWORKS = (
    Network("resnet_50", "resnet_50"),
    Network("mobilenet_v2", "mobilenet_v2"),
    Network("bert", "bert", transformer=Transformer("bert", 12, 768)),
)
UNSEEN_NETWORKS = (
    Network("vit_base", "vit_base", transformer=Transformer("vit", 12, 768)),
    Network("minilm", "all_minilm_l6_v2", transformer=Transformer("bert", 12, 384)),
    Network("resnet_50_batch_8", "resnet_50", batch=8),
)


@dataclass(frozen=True)
class Files:
    model: Path
    fused: Path | None
    ports: Inputs


def find_model(network: Network, options: argparse.Namespace) -> tuple[Path, Inputs]:
    if network.source not in BUILT_IN:
        model = options.exports / f"{network.source}.onnx"
        if not model.is_file():
            raise BenchError(f"{model} does not exist: run export_models.py, or pass --exports")
        ports = json.loads(model.with_suffix(".json").read_text())["inputs"]
        return model, tuple(Input(**port) for port in ports)
    model = options.work / "models" / f"{network.name}.onnx"
    if not model.exists():
        flags = ["--network", network.source, "--batch-size", str(network.batch)]
        Loomtune(options.loomtune, 1, model.parent).call("tasks", *flags, "--export", model)
    return model, BUILT_IN[network.source]


def prepare(network: Network, options: argparse.Namespace) -> Files:
    model, ports = find_model(network, options)
    if not network.transformer:
        return Files(model, None, ports)
    fused = options.work / "models" / f"{network.name}.fused.onnx"
    if not fused.exists():
        fused.parent.mkdir(exist_ok=True)
        try:
            in_fresh_process(1, fuse_transformer, model, network.transformer, fused)
        except BenchError as error:
            print(f"  note: ONNX Runtime's transformer optimiser failed: {error}")
            return Files(model, None, ports)
    return Files(model, fused, ports)


def enter(variants: Variants, expected: Sequence[Array], winners: list[str]) -> list[Contestant]:
    """The recommended variant always runs, so that an unlucky heat cannot weaken the library."""
    recommended, *others = variants
    known = [name for name in variants if name in winners]
    contestants = [variants[recommended]()]
    for name in [name for name in others if name in known or not known]:
        try:
            contestant = variants[name]()
            check(contestant, expected)
            contestants.append(contestant)
        except Exception as error:  # each library has exceptions of its own
            print(f"  note: {name} is left out: {error}")
    if known:
        return contestants
    winner = fastest(contestants, BLOCK_SECONDS)
    winners.append(winner.name)
    return contestants[:1] if winner is contestants[0] else [contestants[0], winner]


def time_modules(
    files: Files, batch: int, threads: int, modules: Sequence[Path], seconds: float
) -> dict[str, Any]:
    inputs = make_inputs(files.ports, batch)
    expected = open_session(files.model).run(None, inputs)
    problem = Problem(files.model, threads, inputs, [blank(array.shape) for array in expected])
    heats = modules[0].with_name(f"peers-{'-'.join(versions().values())}.json")
    winners = json.loads(heats.read_text()) if heats.exists() else []
    peers = enter(onnxruntime_variants(problem, files.fused), expected, winners)
    peers += enter(openvino_variants(problem), expected, winners)
    heats.write_text(json.dumps(winners))
    ports = json.loads((modules[0] / "manifest.json").read_text())["inputs"]
    arrays = [inputs[port["name"]] for port in ports]
    with contextlib.ExitStack() as stack:
        ours = {
            module.name: stack.enter_context(open_module(module, threads, arrays, problem.outputs))
            for module in modules
        }
        return race(ours, peers, expected, seconds, BLOCK_SECONDS)


def build(
    network: Network, files: Files, threads: int, budget: float, options: argparse.Namespace
) -> tuple[Loomtune, list[Path]]:
    """Returns the untuned module, and then the tuned one if there is any."""
    loomtune = Loomtune(options.loomtune, threads, options.work / f"{network.name}-t{threads}")
    source = ["--model", str(files.model), *shape_flags(files.ports, network.batch)]
    if network.source not in BUILT_IN:
        source += ["--batch-size", str(network.batch)]
    modules = [loomtune.untuned_module(source), loomtune.tuned_module(source, budget)]
    return loomtune, [module for module in modules if module]


def compare(
    network: Network, threads: int, budget: float, options: argparse.Namespace
) -> dict[str, Any]:
    files = prepare(network, options)
    loomtune, modules = build(network, files, threads, budget, options)
    arguments = (files, network.batch, threads, modules, options.timing)
    return in_fresh_process(threads, time_modules, *arguments) | {"tuning": loomtune.spent()}


def compare_starts(network: Network, threads: int, options: argparse.Namespace) -> dict[str, Any]:
    model, ports = find_model(network, options)
    loomtune, modules = build(network, Files(model, None, ports), threads, 0, options)
    return {"start": compare_start(modules[-1], model, threads), "tuning": loomtune.spent()}
