"""Real architectures with random weights, through both of PyTorch's exporters."""

import torch
import transformers as hf

SMALL = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
TEXT = {**SMALL, "vocab_size": 99, "max_position_embeddings": 64, "use_cache": False}
RESNET_18 = {"layer_type": "basic", "depths": [2] * 4, "hidden_sizes": [64, 128, 256, 512]}

NETWORKS = {
    "resnet18": lambda: hf.ResNetForImageClassification(
        hf.ResNetConfig(num_labels=1000, **RESNET_18)
    ),
    "vit": lambda: hf.ViTModel(hf.ViTConfig(intermediate_size=48, patch_size=32, **SMALL)),
    "bert": lambda: hf.BertModel(hf.BertConfig(intermediate_size=48, **TEXT)),
    "gpt2": lambda: hf.GPT2LMHeadModel(hf.GPT2Config(bos_token_id=0, eos_token_id=0, **TEXT)),
    "llama": lambda: hf.LlamaForCausalLM(
        hf.LlamaConfig(intermediate_size=48, num_key_value_heads=2, **TEXT)
    ),
    "t5": lambda: hf.T5EncoderModel(
        hf.T5Config(d_kv=8, d_ff=48, attn_implementation="eager", **TEXT)
    ),
}


class FirstOutput(torch.nn.Module):
    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, x, mask=None):
        return (self.network(x) if mask is None else self.network(x, attention_mask=mask))[0]


def export(name, path, *, dynamo, opset=None):
    """Images have a dynamic batch, and texts a dynamic length too."""
    torch.manual_seed(0)
    network = NETWORKS[name]()
    for tensor in network.state_dict().values():
        # Fresh biases and statistics are all 0 or 1, which would hide mistakes.
        if tensor.ndim == 1 and tensor.is_floating_point():
            tensor += torch.rand_like(tensor) / 10
    if network.main_input_name == "pixel_values":
        inputs, axes = {"image": torch.randn(2, 3, 224, 224)}, {0: "batch"}
    else:
        mask = torch.arange(7) < torch.tensor([[7], [5]])
        inputs = {"input_ids": torch.randint(99, (2, 7)), "attention_mask": mask.long()}
        axes = {0: "batch", 1: "length"}
    dynamic = (
        {"dynamic_shapes": [dict.fromkeys(axes, torch.export.Dim.DYNAMIC)] * len(inputs)}
        if dynamo
        else {"dynamic_axes": dict.fromkeys(inputs, axes)}
    )
    torch.onnx.export(
        FirstOutput(network).eval(),
        tuple(inputs.values()),
        path,
        input_names=list(inputs),
        output_names=["output"],
        dynamo=dynamo,
        opset_version=opset,
        verbose=False,
        **dynamic,
    )


class Step(FirstOutput):
    def forward(self, ids, mask, past):
        cache = hf.DynamicCache([tuple(layer.unbind()) for layer in past.unbind()])
        logits = self.network(ids, attention_mask=mask, past_key_values=cache, use_cache=True)[0]
        return logits, cache.layers[-1].keys


def export_step(name, path, heads):
    """A decoder that takes the keys and values of earlier tokens."""
    torch.manual_seed(0)
    network = NETWORKS[name]()
    network.set_attn_implementation("eager")
    axes = {
        "input_ids": {0: "batch", 1: "length"},
        "attention_mask": {0: "batch", 1: "past + length"},
        "past": {2: "batch", 4: "past"},
    }
    inputs = torch.randint(99, (2, 3)), torch.ones(2, 8).long(), torch.randn(2, 2, 2, heads, 5, 8)
    step = Step(network).eval()
    torch.onnx.export(step, inputs, path, input_names=list(axes), dynamic_axes=axes, dynamo=False)
