"""Torch's fused attention and its gradient, with the same log-sum-exp between them.

The scores exist only in a launch's workspace, and the backward computes them again.
"""

import math
from typing import Any

import torch
from torch.utils._sympy.functions import FloorDiv

from kiln.torch._ops.layers import need_library
from kiln.torch._ops.table import lowers
from kiln.torch._sizes import Unsupported, size_of
from kiln.torch._writer import Tensor, Writer


class _Attention:
    """Over [batch, heads, length, width], in float32."""

    def __init__(self, w: Writer, q: Tensor, k: Tensor, v: Tensor, dropout: float) -> None:
        need_library(q, k, v)
        if dropout:
            raise Unsupported("with dropout")
        self._w, self._q = w, q
        # The heads that share a key are rows of one product.
        sharers = size_of(FloorDiv(q.shape[1], k.shape[1]))
        self._rows = (*k.shape[:2], sharers * q.shape[2])
        self._keys = k.shape[2]
        self.q = self.by_key(q)
        self.k, self.v = w.cast(k, torch.float32), w.cast(v, torch.float32)

    def by_key(self, x: Tensor) -> str:
        return self._w.reshape(self._w.cast(x, torch.float32), (*self._rows, *(x.shape[3:] or [1])))

    def scaled(self, x: str, scale: float | None) -> str:
        w = self._w
        if scale is None:
            return w.op("Mul", x, w.op("Rsqrt", w.count(self._q.shape[3], torch.float32)))
        return w.op("Mul", x, w.cast(scale, torch.float32))

    def scores(self, causal: bool, mask: Tensor | None, scale: float | None) -> str:
        w, shape = self._w, (*self._q.shape[:3], self._keys)
        dots = w.op("MatMul", self.q, self.k, transpose_b=True)
        scores = self.scaled(w.reshape(dots, shape), scale)
        if mask is not None:
            if not mask.dtype.is_floating_point:
                raise Unsupported(f"with a mask of {mask.dtype}")
            scores = w.op("Add", scores, w.cast(mask, torch.float32))
        if causal:
            query, key = (w.op("Iota", shape=shape[2:], axis=axis) for axis in (0, 1))
            scores = w.op("Select", w.op("LessEqual", key, query), scores, -math.inf)
        return w.let(w.reshape(scores, (*self._rows, self._keys)))


def _results(w: Writer, *values: str) -> list[str]:
    return [w.rounded(w.reshape(x, r.shape), r) for x, r in zip(values, w.results, strict=True)]


@lowers("_scaled_dot_product_flash_attention_for_cpu")
def _forward(w: Writer, q: Tensor, k: Tensor, v: Tensor, dropout: float, *masks: Any) -> list[str]:
    attention = _Attention(w, q, k, v, dropout)
    scores = attention.scores(*masks)
    # A query with no key gives zeros.
    peak = w.let(w.op("ReduceMax", scores, axis=-1, keep_dims=True))
    shift = w.let(f"Select(Equal({peak}, -inf), 0, {peak})")
    powers = w.let(f"Exp(Sub({scores}, {shift}))")
    total = w.let(f"Select(Equal({peak}, -inf), 1, ReduceSum({powers}, axis=-1, keep_dims=true))")
    y = f"MatMul(Mul({powers}, Reciprocal({total})), {attention.v})"
    return _results(w, y, f"Add({shift}, Log({total}))")


@lowers("_scaled_dot_product_flash_attention_for_cpu_backward")
def _backward(w: Writer, dy: Tensor, q: Tensor, k: Tensor, v: Tensor, *rest: Any) -> list[str]:
    y, log_total, dropout, causal, mask, scale = rest
    attention = _Attention(w, q, k, v, dropout)
    scores, d_rows = attention.scores(causal, mask, scale), w.let(attention.by_key(dy))
    weights = w.let(f"Exp(Sub({scores}, {attention.by_key(log_total)}))")
    d_weights = w.op("MatMul", d_rows, attention.v, transpose_b=True)
    expected = f"ReduceSum(Mul({d_rows}, {attention.by_key(y)}), axis=-1, keep_dims=true)"
    d_dots = w.let(attention.scaled(f"Mul({weights}, Sub({d_weights}, {expected}))", scale))
    return _results(
        w,
        w.op("MatMul", d_dots, attention.k),
        w.op("MatMul", d_dots, attention.q, transpose_a=True),
        w.op("MatMul", weights, d_rows, transpose_a=True),
    )
