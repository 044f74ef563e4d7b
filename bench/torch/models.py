"""The models that are trained, each with a batch of a given size."""

from collections.abc import Callable
from typing import Any, NamedTuple

import transformers

import torch


class Model(NamedTuple):
    build: Callable[[], Any]
    # The keyword arguments of a call that returns a loss.
    batch: Callable[..., dict[str, Any]]
    size: tuple[int, int]


def distilgpt2() -> Any:
    dropouts = dict.fromkeys(["attn_pdrop", "embd_pdrop", "resid_pdrop"], 0.0)
    return transformers.GPT2LMHeadModel.from_pretrained(
        "distilbert/distilgpt2", use_cache=False, **dropouts
    )


def llama(width: int = 256, layers: int = 2) -> Any:
    config = transformers.LlamaConfig(
        vocab_size=4096,
        hidden_size=width,
        intermediate_size=width * 11 // 4,
        num_hidden_layers=layers,
        num_attention_heads=4,
        num_key_value_heads=2,
        use_cache=False,
    )
    return transformers.LlamaForCausalLM(config)


def bert(width: int = 256, layers: int = 2, dropout: float = 0.0) -> Any:
    config = transformers.BertConfig(
        vocab_size=4096,
        hidden_size=width,
        intermediate_size=4 * width,
        num_hidden_layers=layers,
        num_attention_heads=4,
        hidden_dropout_prob=dropout,
        attention_probs_dropout_prob=dropout,
    )
    return transformers.BertForMaskedLM(config)


def resnet(width: int = 32) -> Any:
    config = transformers.ResNetConfig(
        embedding_size=width,
        hidden_sizes=[width, 2 * width, 4 * width, 8 * width],
        depths=[1] * 4,
        layer_type="basic",
        num_labels=10,
    )
    return transformers.ResNetForImageClassification(config)


def tokens(batch: int, length: int) -> dict[str, Any]:
    ids = torch.randint(4096, (batch, length))
    return {"input_ids": ids, "labels": ids.clone()}


def images(batch: int, side: int) -> dict[str, Any]:
    return {
        "pixel_values": torch.randn(batch, 3, side, side),
        "labels": torch.randint(10, (batch,)),
    }


MODELS = {
    "llama": Model(llama, tokens, (4, 128)),
    "bert": Model(bert, tokens, (4, 128)),
    "resnet": Model(resnet, images, (16, 96)),
    "distilgpt2": Model(distilgpt2, tokens, (2, 64)),
}
