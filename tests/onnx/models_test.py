"""Whole models against ONNX Runtime. MiniLM is downloaded from Hugging Face."""

import numpy as np
import pytest
from exports import NETWORKS, export, export_step
from huggingface_hub import hf_hub_download

random = np.random.default_rng(0)


def text(batch, length, vocabulary):
    lengths = random.integers(1, length + 1, (batch, 1))
    return {
        "input_ids": random.integers(0, vocabulary, (batch, length)),
        "attention_mask": (np.arange(length) < lengths).astype("int64"),
    }


def test_minilm_at_any_batch_and_length(agree):
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    runs = [
        {**text(*shape, 30522), "token_type_ids": random.integers(0, 2, shape)}
        for shape in [(1, 1), (1, 16), (3, 37), (8, 128), (1, 512)]
    ]
    agree(path, *runs, tolerance=5e-5)


@pytest.mark.parametrize("exporter", ["torchscript", "dynamo"])
@pytest.mark.parametrize("name", NETWORKS)
def test_export(agree, tmp_path, name, exporter):
    path = tmp_path / "model.onnx"
    export(name, path, dynamo=exporter == "dynamo")
    if name in ("resnet18", "vit"):
        agree(
            path, *({"image": random.standard_normal((n, 3, 224, 224), "float32")} for n in (1, 3))
        )
    else:
        agree(path, text(1, 1, 99), text(2, 7, 99), text(3, 64, 99))


@pytest.mark.parametrize(("name", "heads"), [("gpt2", 4), ("llama", 2)])
def test_decoder_with_a_cache(agree, tmp_path, name, heads):
    export_step(name, tmp_path / "model.onnx", heads)
    runs = [
        {
            "input_ids": random.integers(0, 99, (batch, length)),
            "attention_mask": np.ones((batch, past + length), "int64"),
            "past": random.standard_normal((2, 2, batch, heads, past, 8), "float32"),
        }
        for batch, length, past in [(1, 6, 0), (1, 1, 6), (3, 4, 20)]
    ]
    agree(tmp_path / "model.onnx", *runs)
