"""The workloads, each written once from primitive ops."""

import math
from collections.abc import Callable
from typing import NamedTuple

from bench.compare.tracing import Trace, Value

EPSILON = 1e-5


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
    weights = (x - x.max()).map("exp")
    return [weights / weights.sum()]


def swiglu(t: Trace, rows: int, columns: int) -> list[Value]:
    gate = t.input(rows, columns)
    return [gate * gate.map("sigmoid") * t.input(rows, columns)]


def adamw(t: Trace, rows: int, columns: int) -> list[Value]:
    t.in_place = True
    weight, mean = t.input(rows, columns), t.input(rows, columns)
    square = t.input(rows, columns, low=0.1)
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


WORKLOADS: dict[str, Callable[[Trace, int, int], list[Value]]] = {
    workload.__name__: workload
    for workload in (
        bias_gelu,
        residual_layernorm,
        rmsnorm,
        masked_softmax,
        swiglu,
        adamw,
        layernorm_grad,
        cross_entropy,
    )
}
SIZES = ["64x768", "1024x1024", "8192x4096"]


class Case(NamedTuple):
    workload: str
    rows: int
    columns: int

    def __str__(self) -> str:
        return f"{self.workload} {self.rows}x{self.columns}"

    def trace(self) -> Trace:
        trace = Trace()
        trace.results = WORKLOADS[self.workload](trace, self.rows, self.columns)
        return trace
