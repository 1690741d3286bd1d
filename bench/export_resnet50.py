"""Exports ResNet-50, with trained weights from Hugging Face, as an ONNX file."""

import argparse
from pathlib import Path

import timm
import torch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the ONNX file to write")
    output = parser.parse_args().output
    output.parent.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        timm.create_model("resnet50.a1_in1k", pretrained=True).eval(),
        (torch.zeros(1, 3, 224, 224),),
        output,
        input_names=["data"],
        output_names=["logits"],
        opset_version=17,
        dynamo=False,
    )
    print(f"wrote {output}")


if __name__ == "__main__":
    main()
