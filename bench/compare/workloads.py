"""The workloads, each written once from primitive ops."""

import math
from collections.abc import Callable

from bench.compare.tracing import Trace, Value

EPSILON = 1e-5


def state(t: Trace, rows: int, columns: int, low: float = -2) -> Value:
    """An input that an optimiser overwrites."""
    t.in_place = True
    return t.input(rows, columns, dtype="float32", low=low)


def softmax(x: Value) -> Value:
    weights = (x - x.max()).map("exp")
    return weights / weights.sum()


def bias_gelu(t: Trace, rows: int, columns: int) -> list[Value]:
    x = t.input(rows, columns) + t.input(columns)
    return [x * ((x * math.sqrt(0.5)).map("erf") + 1.0) * 0.5]


def residual_layernorm(t: Trace, rows: int, columns: int) -> list[Value]:
    x = t.input(rows, columns) + t.input(rows, columns)
    centred = x - x.mean()
    variance = centred.map("square").mean()
    return [centred * (variance + EPSILON).map("rsqrt") * t.input(columns) + t.input(columns)]


def rmsnorm(t: Trace, rows: int, columns: int) -> list[Value]:
    x = t.input(rows, columns)
    return [x * (x.map("square").mean() + EPSILON).map("rsqrt") * t.input(columns)]


def masked_softmax(t: Trace, rows: int, columns: int) -> list[Value]:
    x = t.input(rows, columns, low=-40, high=40) * 0.125 + t.attention_mask(rows, columns)
    return [softmax(x)]


def swiglu(t: Trace, rows: int, columns: int) -> list[Value]:
    gate = t.input(rows, columns)
    return [gate * gate.map("sigmoid") * t.input(rows, columns)]


def adamw(t: Trace, rows: int, columns: int) -> list[Value]:
    weight, mean, square = (
        state(t, rows, columns),
        state(t, rows, columns),
        state(t, rows, columns, low=0.1),
    )
    gradient = t.input(rows, columns)
    rate = t.input(1, low=0.01, high=0.02)
    mean_correction, square_correction = t.input(1, low=1), t.input(1, low=1)
    mean = mean * 0.9 + gradient * 0.1
    square = square * 0.999 + gradient * gradient * 0.001
    direction = mean * mean_correction / ((square * square_correction).map("sqrt") + 1e-8)
    return [weight - (direction + weight * 0.01) * rate, mean, square]


def layernorm_grad(t: Trace, rows: int, columns: int) -> list[Value]:
    x, dy, scale = t.input(rows, columns), t.input(rows, columns), t.input(columns)
    mean, inverse_deviation = t.input(rows, 1), t.input(rows, 1, low=0.5)
    normalised = (x - mean) * inverse_deviation
    scaled = dy * scale
    dx = (scaled - scaled.mean() - normalised * (scaled * normalised).mean()) * inverse_deviation
    return [dx, (dy * normalised).sum(-2), dy.sum(-2)]


def cross_entropy(t: Trace, rows: int, columns: int) -> list[Value]:
    """Each row's loss, and the gradient of their mean."""
    logits = t.input(rows, columns, low=-5, high=5)
    is_label = t.positions(columns).equals(t.input(rows, 1, dtype="int32", low=0, high=columns))
    shifted = logits - logits.max()
    weights = shifted.map("exp")
    total = weights.sum()
    loss = total.map("log") - is_label.select(shifted, 0.0).sum()
    probability = weights / total
    return [loss, is_label.select(probability - 1.0, probability) * (1 / rows)]


def gelu_grad(t: Trace, rows: int, columns: int) -> list[Value]:
    """Of the tanh form."""
    x, dy = t.input(rows, columns), t.input(rows, columns)
    scale, square = math.sqrt(2 / math.pi), x * x
    tanh = (x * (square * 0.044715 + 1.0) * scale).map("tanh")
    slope = (square * (3 * 0.044715) + 1.0) * scale
    return [dy * (tanh + 1.0 - x * (tanh * tanh - 1.0) * slope) * 0.5]


def softmax_grad(t: Trace, rows: int, columns: int) -> list[Value]:
    y, dy = t.input(rows, columns, low=0, high=2 / columns), t.input(rows, columns)
    return [y * (dy - (y * dy).sum()) * 0.125]


def log_softmax(t: Trace, rows: int, columns: int) -> list[Value]:
    x = t.input(rows, columns, low=-5, high=5)
    shifted = x - x.max()
    return [shifted - shifted.map("exp").sum().map("log")]


def batchnorm_relu(t: Trace, rows: int, columns: int) -> list[Value]:
    """In training, with channels last."""
    x = t.input(rows, columns, low=-1)
    mean = x.mean(-2)
    centred = x - mean
    variance = centred.map("square").mean(-2)
    y = centred * (variance + EPSILON).map("rsqrt") * t.input(columns) + t.input(columns)
    return [y.maximum(0.0), mean, variance]


def bias_relu_grad(t: Trace, rows: int, columns: int) -> list[Value]:
    dx = t.input(rows, columns).exceeds(0.0).select(t.input(rows, columns), 0.0)
    return [dx, dx.sum(-2)]


def transposed_add(t: Trace, rows: int, columns: int) -> list[Value]:
    return [t.input(rows, columns) + t.input(columns, rows).transposed() * 0.5]


def gradient_norm(t: Trace, rows: int, columns: int) -> list[Value]:
    return [(t.input(rows, columns).map("square").sum().sum(-2) + EPSILON).map("sqrt")]


def sgd_momentum(t: Trace, rows: int, columns: int) -> list[Value]:
    weight, velocity = state(t, rows, columns), state(t, rows, columns)
    velocity = velocity * 0.9 + t.input(rows, columns) + weight * 1e-4
    return [weight - velocity * t.input(1, low=0.01, high=0.02), velocity]


def rmsnorm_grad(t: Trace, rows: int, columns: int) -> list[Value]:
    x, dy, inverse = t.input(rows, columns), t.input(rows, columns), t.input(rows, 1, low=0.5)
    normalised, scaled = x * inverse, dy * t.input(columns)
    dx = (scaled - normalised * (scaled * normalised).mean()) * inverse
    return [dx, (dy * normalised).sum(-2)]


def swiglu_grad(t: Trace, rows: int, columns: int) -> list[Value]:
    gate, up, dy = t.input(rows, columns), t.input(rows, columns), t.input(rows, columns)
    sigmoid = gate.map("sigmoid")
    silu = gate * sigmoid
    return [dy * up * (sigmoid + silu - silu * sigmoid), dy * silu]


def batchnorm_grad(t: Trace, rows: int, columns: int) -> list[Value]:
    x, dy, inverse = t.input(rows, columns), t.input(rows, columns), t.input(columns, low=0.5)
    normalised = (x - t.input(columns)) * inverse
    bias, scale = dy.sum(-2), (dy * normalised).sum(-2)
    dx = (dy - (bias + normalised * scale) * (1 / rows)) * (inverse * t.input(columns))
    return [dx, scale, bias]


def rmsprop(t: Trace, rows: int, columns: int) -> list[Value]:
    weight, square = state(t, rows, columns), state(t, rows, columns, low=0.1)
    gradient = t.input(rows, columns)
    square = square * 0.99 + gradient * gradient * 0.01
    return [weight - gradient / (square.map("sqrt") + 1e-8) * 0.01, square]


def mish(t: Trace, rows: int, columns: int) -> list[Value]:
    x = t.input(rows, columns)
    return [x * x.map("exp").map("log1p").map("tanh")]


def binary_cross_entropy(t: Trace, rows: int, columns: int) -> list[Value]:
    """Each row's mean loss, from logits."""
    x, target = t.input(rows, columns, low=-5, high=5), t.input(rows, columns, low=0, high=1)
    return [(x.maximum(0.0) - x * target + (x.map("abs") * -1.0).map("exp").map("log1p")).mean()]


def softcap_softmax(t: Trace, rows: int, columns: int) -> list[Value]:
    return [softmax((t.input(rows, columns, low=-20, high=20) * 0.1).map("tanh") * 10.0)]


def transposed_cosine(t: Trace, rows: int, columns: int) -> list[Value]:
    """Between each row of one matrix and the same column of another."""
    x, y = t.input(rows, columns), t.input(columns, rows).transposed()
    norms = x.map("square").sum() * y.map("square").sum()
    return [(x * y).sum() * (norms + EPSILON).map("rsqrt")]


type Workload = Callable[[Trace, int, int], list[Value]]

TUNED: tuple[Workload, ...] = (
    bias_gelu,
    residual_layernorm,
    rmsnorm,
    masked_softmax,
    swiglu,
    adamw,
    layernorm_grad,
    cross_entropy,
    gelu_grad,
    softmax_grad,
    log_softmax,
    batchnorm_relu,
    bias_relu_grad,
    transposed_add,
    gradient_norm,
    sgd_momentum,
)
# Nobody tunes on these, so they show whether gains carry over to other kernels.
HELD_OUT: tuple[Workload, ...] = (
    rmsnorm_grad,
    swiglu_grad,
    batchnorm_grad,
    rmsprop,
    mish,
    binary_cross_entropy,
    softcap_softmax,
    transposed_cosine,
)
WORKLOADS = {workload.__name__: workload for workload in TUNED + HELD_OUT}
