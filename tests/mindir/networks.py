"""Small networks that between them use most of what the importer supports."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import mindspore as ms
import numpy as np
from mindspore import mint, nn, ops

random = np.random.default_rng(0)


def real(*shape):
    return random.standard_normal(shape).astype("float32")


def labels(count, *shape):
    return random.integers(0, count, shape).astype("int32")


@dataclass
class Case:
    make: Callable[[], nn.Cell]
    inputs: Sequence[np.ndarray]
    trains: bool = False
    unknown_axes: Sequence[int] = ()
    other_inputs: Sequence[np.ndarray] = ()
    external: bool = False


class Function(nn.Cell):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def construct(self, *x):
        return self.function(*x)


class WithGradients(nn.Cell):
    def __init__(self, make):
        super().__init__()
        self.net = make()
        self.weights = ms.ParameterTuple(self.net.trainable_params())
        self.grad = ops.GradOperation(get_all=True, get_by_list=len(self.weights) > 0)

    def loss(self, x):
        return ops.sin(self.net(x)).sum()

    def construct(self, x):
        if len(self.weights):
            return self.net(x), self.grad(self.loss, self.weights)(x)
        return self.net(x), self.grad(self.loss)(x)


class Decoder(nn.Cell):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(11, 8), nn.Embedding(16, 8)
        self.norm, self.out = nn.LayerNorm((8,)), nn.Dense(8, 11)
        self.qkv = nn.Dense(8, 24, has_bias=False)

    def construct(self, ids):
        batch, length = ids.shape
        x = self.words(ids) + self.places(ops.arange(length))
        parts = ops.split(self.qkv(self.norm(x)), 8, -1)
        q, k, v = [part.reshape(batch, length, 2, 4).swapaxes(1, 2) for part in parts]
        future = ops.tril(ops.ones((length, length), ms.float32)) == 0
        weights = ops.softmax((q @ k.swapaxes(-1, -2) / 2.0).masked_fill(future, -1e9), -1)
        mixed = (weights @ v).swapaxes(1, 2).reshape(batch, length, 8)
        return self.out(x + mixed).reshape(batch * length, -1)


def mlp():
    return nn.SequentialCell(nn.Dense(8, 16), nn.Tanh(), nn.Dense(16, 4))


def conv_net():
    return nn.SequentialCell(
        nn.Conv2d(4, 4, 3, stride=2), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2, 2)
    )


def classifier():
    return nn.SequentialCell(conv_net(), nn.Flatten(), nn.Dense(16, 4))


def encoder():
    return nn.TransformerEncoderLayer(8, 2, 16, dropout=0.0, batch_first=True)


def step(make, loss, optimiser):
    net = make()
    return nn.TrainOneStepCell(nn.WithLossCell(net, loss()), optimiser(net.trainable_params()))


def rotary(x):
    turned = ops.cat((-x[..., 3:], x[..., :3]), -1)
    return turned * ops.sin(x) + x * ops.cos(x) * ops.rsqrt(x.pow(2).mean(-1, keep_dims=True) + 1)


def indexing(x):
    picked = ops.gather_elements(x, 1, ops.argmax(x, 1, True)).squeeze(1)
    hot = ops.one_hot(x.argmin(2)[:, 0], 6)
    return picked + hot + x[:, ms.Tensor([0, 2])].sum(1) + x[:, -1] + x[0, 1:, ::2].sum()


def joining(x):
    stacked = ops.stack(ops.unstack(x, 1)[1:], 1)
    padded = ops.pad(stacked, (0, 0, 1, 0), value=1.5)
    return padded + ops.cumsum(x, 1) + ops.flip(x, (0, 2)) + ops.repeat_interleave(x[:, :2], 2, 1)


def filling(x):
    tiled = ops.broadcast_to(x[:, :1], (3, 4, 6)) + x.tile((1, 2, 1))[:, :4]
    return tiled + ops.ones_like(x) + ops.full((6,), 2.0) + ops.eye(4, 6) + ops.triu(x)


def arithmetic(x):
    clipped = ops.clamp(x, min=0.1) + ops.where(x > 0, x, 2 * x) + ops.minimum(x, x * x)
    rounded = ops.floor(x) + x % 2 + x // 2 + ops.round(x)
    curved = ops.log1p(x.abs()) + ops.erfc(x) + ops.atan(x) + ops.tan(x / 4) + ops.sinh(x) + 2**x
    return (clipped + rounded + curved + ops.reciprocal(x * x + 1)) / 8


def statistics(x):
    spread = ops.var(x, 1) + ops.std(x, 1) + ops.logsumexp(x, 1) + ops.norm(x, dim=1)
    return spread + ops.amax(x, 1) + ops.min(x, 1)[0] + ops.L2Normalize(-1)(x).sum(1)


def products(x):
    return (ops.bmm(x, x.transpose(0, 2, 1)) + x @ x[0].T + ops.dense(x, x[0], x[0, :, 0])) / 8


def in_place(x):
    y = x * 2
    y += x
    y *= 0.5
    y[:, 0] = 1.0
    return y


def mint_views(x):
    flat = mint.permute(x, (0, 2, 1)).reshape(3, -1) + mint.transpose(x, 1, 2).reshape(3, 24)
    cut = mint.narrow(x, 1, 1, 2) + mint.chunk(x, 2, 1)[0]
    return flat + mint.flatten(x, 1) + mint.unsqueeze(cut.sum((1, 2)), 1)


def mint_arithmetic(x):
    y = mint.add(x, 2) + mint.sub(x, x * x, alpha=2) + mint.clamp(x, -1, 1) + mint.arange(6)
    y = mint.nn.functional.log_softmax(y, -1) + mint.where(mint.gt(x, 0), x, 0.0)
    return mint.mean(y, 1) + mint.max(x, 1)[0] + mint.min(x, 1)[0]


def sizes(x):
    batch, length, _ = x.shape
    rows = x.reshape(batch * length, -1).sum(0) / batch
    return rows, x[:, -1], x[:, : length // 2], ops.ones((batch, 2)), x[:, 1:] - x[:, :-1]


def mixed_types(x, n):
    truths = x > n, n == 1, ops.logical_and(x > 0, n > 0), (n > 0).sum()
    return truths, x + n, n / 2, n * 1.5, x.astype(ms.float16) * x, n // 2, (x > 0) * x, n**2


sparse_loss = partial(nn.SoftmaxCrossEntropyWithLogits, sparse=True, reduction="mean")
momentum = partial(nn.Momentum, learning_rate=0.1, momentum=0.9)
adam = partial(nn.Adam, learning_rate=0.05, eps=1e-4)

OPTIMISERS = {
    "sgd": partial(nn.SGD, learning_rate=0.1),
    "sgd-nesterov": partial(nn.SGD, momentum=0.9, weight_decay=0.01, nesterov=True),
    "sgd-dampened": partial(nn.SGD, momentum=0.9, dampening=0.3),
    "momentum-nesterov": partial(momentum, use_nesterov=True),
    "momentum-listed-rates": partial(momentum, learning_rate=[0.1, 0.05, 0.02]),
    "adam-nesterov": partial(adam, use_nesterov=True, weight_decay=0.1),
    "amsgrad": partial(adam, use_amsgrad=True),
    "adamw-cosine": lambda weights: nn.AdamWeightDecay(weights, nn.CosineDecayLR(0.001, 0.1, 4)),
    "rmsprop": partial(nn.RMSProp, learning_rate=0.01, momentum=0.5),
    "rmsprop-centred": partial(nn.RMSProp, learning_rate=0.01, centered=True),
    "adagrad": partial(nn.Adagrad, learning_rate=0.1),
    "adadelta": nn.Adadelta,
    "adamax": partial(nn.AdaMax, learning_rate=0.05),
}
LOSSES = {
    "l1": (nn.L1Loss, real(6, 4)),
    "smooth-l1": (partial(nn.SmoothL1Loss, reduction="mean"), real(6, 4)),
    "binary": (nn.BCEWithLogitsLoss, abs(real(6, 4)) / 4),
    "dense": (partial(nn.SoftmaxCrossEntropyWithLogits, reduction="mean"), abs(real(6, 4))),
    "smoothed": (partial(nn.CrossEntropyLoss, label_smoothing=0.1, ignore_index=1), labels(4, 6)),
}
LAYERS = {
    "group-norm": partial(nn.GroupNorm, 2, 4),
    "depthwise": partial(nn.Conv2d, 4, 4, 3, stride=2, group=4, has_bias=True),
    "transposed": partial(nn.Conv2dTranspose, 4, 2, 3, stride=2),
    "padded-max-pool": partial(nn.MaxPool2d, 3, 2, pad_mode="pad", padding=1),
    "average-pool": partial(nn.AvgPool2d, 3, 2, pad_mode="same"),
    "adaptive-pool": partial(nn.AdaptiveAvgPool2d, 2),
    "pad": partial(nn.Pad, ((0, 0), (0, 0), (1, 2), (0, 1))),
    "upsample": partial(nn.Upsample, size=(12, 18)),
    "exact-gelu": partial(nn.GELU, approximate=False),
    "linear": partial(mint.nn.Linear, 6, 3),
}
ACTIVATIONS = [nn.ReLU6, nn.LeakyReLU, nn.ELU, nn.SeLU, nn.HSigmoid, nn.HSwish, nn.PReLU]
FUNCTIONS = [rotary, indexing, joining, filling, arithmetic, statistics, products, in_place]

CASES = {
    "external-weights": Case(mlp, [real(6, 8)], external=True),
    "half": Case(lambda: encoder().to_float(ms.float16), [real(2, 5, 8)]),
    "mixed-types": Case(partial(Function, mixed_types), [real(3, 4), labels(5, 3, 4)]),
    "classifier-step": Case(
        partial(step, classifier, sparse_loss, momentum), [real(6, 4, 8, 8), labels(4, 6)], True
    ),
    "decoder-step": Case(
        partial(step, Decoder, nn.CrossEntropyLoss, adam),
        [labels(11, 2, 5), labels(11, 10)],
        trains=True,
        unknown_axes=[0],
        other_inputs=[labels(11, 3, 5), labels(11, 15)],
    ),
    "regression-step": Case(
        partial(step, mlp, nn.MSELoss, adam),
        [real(6, 8), real(6, 4)],
        trains=True,
        unknown_axes=[0],
        other_inputs=[real(1, 8), real(1, 4)],
    ),
}
for name, make, axes, first, second in [
    ("decoder", Decoder, [0, 1], labels(11, 2, 5), labels(11, 3, 7)),
    ("encoder", encoder, [0, 1], real(2, 5, 8), real(3, 7, 8)),
    ("conv-net", conv_net, [0, 2, 3], real(2, 4, 8, 8), real(3, 4, 11, 9)),
    ("sizes", partial(Function, sizes), [0, 1], real(3, 4, 6), real(2, 7, 6)),
]:
    CASES[name] = Case(make, [first], unknown_axes=axes, other_inputs=[second])
for name, optimiser in OPTIMISERS.items():
    CASES[name] = Case(partial(step, mlp, sparse_loss, optimiser), [real(6, 8), labels(4, 6)], True)
for name, (loss, targets) in LOSSES.items():
    CASES[f"{name}-loss"] = Case(partial(step, mlp, loss, momentum), [real(6, 8), targets], True)
for name, make in (LAYERS | {make.__name__: make for make in ACTIVATIONS}).items():
    CASES[name] = Case(partial(WithGradients, make), [3 * real(2, 4, 6, 6)])
for function in [*FUNCTIONS, mint_views, mint_arithmetic]:
    make = partial(WithGradients, partial(Function, function))
    CASES[function.__name__] = Case(make, [real(3, 4, 6)])

QUICK = [
    "external-weights",
    "half",
    "mixed-types",
    "classifier-step",
    "regression-step",
    "momentum-nesterov",
    "encoder",
    "conv-net",
    "in_place",
]
