"""An ordinary MindSpore script, which knows nothing of Kiln. It trains on made-up data."""

import argparse
from collections.abc import Callable
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import nn, ops


class Block(nn.Cell):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.scale = heads, (width // heads) ** -0.5
        self.norm1, self.norm2 = nn.LayerNorm((width,)), nn.LayerNorm((width,))
        self.query, self.key = nn.Dense(width, width), nn.Dense(width, width)
        self.value, self.mix = nn.Dense(width, width), nn.Dense(width, width)
        self.up, self.down = nn.Dense(width, 4 * width), nn.Dense(4 * width, width)
        self.gelu = nn.GELU()

    def by_head(self, x: Any) -> Any:
        return x.reshape(x.shape[0], x.shape[1], self.heads, -1).transpose(0, 2, 1, 3)

    def construct(self, x: Any, mask: Any) -> Any:
        h = self.norm1(x)
        q, k = self.by_head(self.query(h)), self.by_head(self.key(h))
        scores = ops.bmm(q, k.transpose(0, 1, 3, 2)) * self.scale + mask
        mixed = ops.bmm(ops.softmax(scores, -1), self.by_head(self.value(h)))
        x = x + self.mix(mixed.transpose(0, 2, 1, 3).reshape(x.shape))
        return x + self.down(self.gelu(self.up(self.norm2(x))))


class Transformer(nn.Cell):
    def __init__(self, layers: int, width: int, vocabulary: int, length: int) -> None:
        super().__init__()
        self.words = nn.Embedding(vocabulary, width)
        self.places = ms.Parameter(ms.Tensor(np.zeros((length, width), "float32")))
        self.mask = ms.Tensor(np.triu(np.full((length, length), -1e9, "float32"), 1))
        self.blocks = nn.CellList([Block(width, heads=4) for _ in range(layers)])
        self.norm, self.out = nn.LayerNorm((width,)), nn.Dense(width, vocabulary)

    def construct(self, tokens: Any) -> Any:
        x = self.words(tokens) + self.places
        for block in self.blocks:
            x = block(x, self.mask)
        return self.out(self.norm(x)).reshape(tokens.size, -1)


def transformer(layers: int = 2) -> tuple[Any, Any, Any, Any]:
    tokens = np.random.default_rng(0).integers(0, 512, (8, 65), "int32")
    net = Transformer(layers, width=128, vocabulary=512, length=64)
    return net, nn.Adam(net.trainable_params(), 1e-3), tokens[:, :-1], tokens[:, 1:].ravel()


def conv_net(layers: int = 2) -> tuple[Any, Any, Any, Any]:
    net = nn.SequentialCell()
    for i in range(layers):
        net.append(nn.Conv2d(16 if i else 3, 16, 3, has_bias=True))
        net.append(nn.SequentialCell(nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2, 2)))
    features = 16 * (32 >> layers) ** 2
    net.append(nn.SequentialCell(nn.Flatten(), nn.Dense(features, 64), nn.ReLU(), nn.Dense(64, 10)))
    random = np.random.default_rng(0)
    images, labels = random.standard_normal((16, 3, 32, 32), "float32"), random.integers(0, 10, 16)
    return net, nn.Momentum(net.trainable_params(), 0.003, 0.9), images, labels.astype("int32")


MODELS = {"transformer": transformer, "conv_net": conv_net}


def trainer(model: str, layers: int = 2) -> Callable[[], float]:
    """Each call of the result takes one step, and gives the loss."""
    ms.set_context(mode=ms.GRAPH_MODE)
    ms.set_seed(0)
    net, optimizer, inputs, labels = MODELS[model](layers)
    step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.CrossEntropyLoss()), optimizer).set_train()
    batch = ms.Tensor(np.ascontiguousarray(inputs)), ms.Tensor(labels)
    return lambda: float(step(*batch).asnumpy())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=MODELS, default="transformer")
    parser.add_argument("--steps", type=int, default=10)
    options = parser.parse_args()
    take_step = trainer(options.model)
    print("losses:", *(f"{take_step():.5f}" for _ in range(options.steps)))
