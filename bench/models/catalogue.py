"""The models, and the sizes at which each is timed."""

import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Feeds = dict[str, NDArray[Any]]


class Model(NamedTuple):
    fetch: Callable[[], str]
    feeds: Callable[..., Feeds]
    sizes: list[tuple[int, ...]]


def minilm() -> str:
    hub = import_module("huggingface_hub")
    return str(hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))


def resnet18() -> str:
    path = Path(sys.prefix, "var/models/resnet18.onnx")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        import_module("tests.onnx.exports").export("resnet18", path, dynamo=False)
    return str(path)


def tokens(batch: int, length: int) -> Feeds:
    ids = np.random.default_rng(0).integers(0, 30522, (batch, length))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": ids * 0}


def images(batch: int) -> Feeds:
    return {"image": np.random.default_rng(0).standard_normal((batch, 3, 224, 224), np.float32)}


MODELS = {
    "minilm": Model(minilm, tokens, [(1, 16), (3, 50), (8, 128), (1, 512)]),
    "resnet18": Model(resnet18, images, [(1,), (8,)]),
}
