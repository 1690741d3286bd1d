"""Fetches or exports real networks as ONNX files, each with a JSON file that describes its inputs.

Weights come from Hugging Face. A model that is already in the folder is left as it is.
"""

import argparse
import inspect
import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

LENGTH = 128


@dataclass(frozen=True)
class Input:
    name: str
    shape: tuple[int, ...]  # without the batch axis
    kind: str = "noise"  # or "tokens", "mask" or "segments", which are int64
    limit: int = 0  # tokens stay below it


IMAGE = (Input("data", (3, 224, 224)),)
PIXELS = (Input("pixel_values", (3, 224, 224)),)
SPECTROGRAM = (Input("input_features", (80, 3000)),)
MASK = Input("attention_mask", (LENGTH,), "mask")
TEXT = (Input("input_ids", (LENGTH,), "tokens", 30522), MASK)
SEGMENTED_TEXT = (*TEXT, Input("token_type_ids", (LENGTH,), "segments"))
GPT2_TEXT = (Input("input_ids", (LENGTH,), "tokens", 50257), MASK)

Inputs = tuple[Input, ...]


def export_torch(model: Any, inputs: Inputs, outputs: list[str], path: Path, opset: int) -> None:
    """With TorchScript at `opset`, or with dynamo at its own opset where that is 0."""
    import torch

    # An example batch of 1 would be taken for a fixed size.
    example = tuple(
        torch.ones(2, *port.shape, dtype=torch.float32 if port.kind == "noise" else torch.int64)
        for port in inputs
    )
    names = [port.name for port in inputs]
    options: dict[str, Any]
    if opset:
        axes = {name: {0: "batch"} for name in names + outputs}
        options = {"dynamo": False, "opset_version": opset, "dynamic_axes": axes}
    else:
        named = tuple({0: "batch"} for _ in example)
        is_variadic = inspect.getfullargspec(model.forward).varargs is not None
        options = {"dynamo": True, "external_data": True}
        options["dynamic_shapes"] = (named,) if is_variadic else named
    with torch.no_grad():
        torch.onnx.export(
            model.eval(), example, path, input_names=names, output_names=outputs, **options
        )


def from_timm(name: str, opset: int, inputs: Inputs, path: Path) -> None:
    import timm
    import torch

    try:
        model = timm.create_model(name, pretrained=True)
    except OSError as error:
        print(f"warning: {name} gets seeded weights: {error}", file=sys.stderr)
        torch.manual_seed(0)
        model = timm.create_model(name)
        # With their initial statistics, the batch norms would let the signal die out.
        torch.optim.swa_utils.update_bn([torch.randn(8, *inputs[0].shape)], model)
    export_torch(model, inputs, ["logits"], path, opset)


def from_keras(inputs: Inputs, path: Path) -> None:
    """A narrow MobileNet-v2 with seeded weights, for the transposes that tf2onnx writes."""
    import keras
    import tensorflow as tf
    import tf2onnx

    keras.utils.set_random_seed(0)
    (port,) = inputs
    model = keras.applications.MobileNetV2(
        port.shape, alpha=0.35, weights=None, classifier_activation=None
    )
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0  # so that one batch sets the statistics
    model(tf.random.normal((8, *port.shape)), training=True)
    signature = [tf.TensorSpec((None, *port.shape), tf.float32, name=port.name)]
    function = tf.function(lambda images: model(images, training=False))
    tf2onnx.convert.from_function(function, signature, opset=15, output_path=str(path))


def from_transformers(
    auto_class: str,
    name: str,
    outputs: list[str],
    opset: int,
    inputs: Inputs,
    path: Path,
    attention: str = "sdpa",
) -> None:
    import torch
    import transformers

    model = getattr(transformers, auto_class).from_pretrained(name, attn_implementation=attention)
    model.config.use_cache = False

    class Positional(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = model.get_encoder() if model.config.is_encoder_decoder else model

        def forward(self, *tensors: Any) -> tuple[Any, ...]:
            result = self.model(**{p.name: t for p, t in zip(inputs, tensors, strict=True)})
            return tuple(result[output] for output in outputs)

    export_torch(Positional(), inputs, outputs, path, opset)


def from_hub(name: str, inputs: Inputs, path: Path) -> None:
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download(name, "onnx/model.onnx"), path)


@dataclass(frozen=True)
class Model:
    inputs: Inputs
    write: Callable[[Inputs, Path], None]
    on_request: bool = False  # it needs packages of its own


DYNAMO = 0
STATE, POOLED, LOGITS = ["last_hidden_state"], ["pooler_output"], ["logits"]
encoder = partial(from_transformers, "AutoModel")
BERT = "google-bert/bert-base-uncased"
MODELS = {
    "bert_base": Model(
        SEGMENTED_TEXT, partial(encoder, BERT, STATE + POOLED, 14, attention="eager")
    ),
    "bert_base_dynamo": Model(SEGMENTED_TEXT, partial(encoder, BERT, STATE + POOLED, DYNAMO)),
    "all_minilm_l6_v2": Model(SEGMENTED_TEXT, partial(from_hub, "Xenova/all-MiniLM-L6-v2")),
    "distilbert": Model(TEXT, partial(encoder, "distilbert/distilbert-base-uncased", STATE, 17)),
    "whisper_encoder": Model(SPECTROGRAM, partial(encoder, "openai/whisper-tiny", STATE, 17)),
    "gpt2": Model(
        GPT2_TEXT,
        partial(from_transformers, "AutoModelForCausalLM", "openai-community/gpt2", LOGITS, DYNAMO),
    ),
    "vit_base": Model(
        PIXELS,
        partial(
            from_transformers,
            "AutoModelForImageClassification",
            "google/vit-base-patch16-224",
            LOGITS,
            17,
        ),
    ),
    "resnet_50": Model(IMAGE, partial(from_timm, "resnet50.a1_in1k", 17)),
    "mobilenet_v2": Model(IMAGE, partial(from_timm, "mobilenetv2_100.ra_in1k", DYNAMO)),
    "mobilenet_v2_keras": Model((Input("images", (96, 96, 3)),), from_keras, on_request=True),
}


def export(name: str, folder: Path) -> None:
    model = MODELS[name]
    model.write(model.inputs, folder / f"{name}.onnx")
    # Written last, so that it marks a finished export.
    description = {"inputs": [asdict(port) for port in model.inputs]}
    (folder / f"{name}.json").write_text(json.dumps(description) + "\n")
    print(f"wrote {folder / name}.onnx", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the files go")
    parser.add_argument("names", nargs="*", help=f"of {', '.join(MODELS)} (all but Keras's)")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in MODELS]:
        parser.error(f"no model is named {unknown[0]!r}; choose from {', '.join(MODELS)}")
    folder: Path = options.folder
    folder.mkdir(parents=True, exist_ok=True)
    names = options.names or [name for name, model in MODELS.items() if not model.on_request]
    missing = [name for name in names if not (folder / f"{name}.json").exists()]
    if len(missing) == 1:
        export(missing[0], folder)
        return
    # A process for each gives its memory back, and one failure does not end the rest.
    command = [sys.executable, __file__, "--", str(folder)]
    if failed := [name for name in missing if subprocess.run([*command, name]).returncode != 0]:
        sys.exit(f"error: could not export {', '.join(failed)}")


if __name__ == "__main__":
    main()
