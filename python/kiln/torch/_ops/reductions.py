"""Reductions, running sums and softmax."""

import math
from functools import partial
from typing import Any

import torch

from kiln.torch._ops.table import lowers
from kiln.torch._sizes import Unsupported
from kiln.torch._writer import Tensor, Writer, wide


def _axes(x: Tensor, dims: int | list[int] | None) -> list[int]:
    """No dimensions at all stand for every one."""
    listed = [dims] if isinstance(dims, int) else dims
    return [dim % x.rank for dim in listed] if listed and x.rank else list(range(x.rank))


def _reduce(op: str, w: Writer, x: Tensor, dims: Any = None, *_: Any) -> str:
    operand = w.cast(x, w.out.dtype)
    return w.reshape(w.op(op, operand, axis=_axes(x, dims), keep_dims=True), w.out.shape)


lowers("sum.dim_IntList")(partial(_reduce, "ReduceSum"))
lowers("mean.dim")(partial(_reduce, "ReduceMean"))
lowers("prod.dim_int")(partial(_reduce, "ReduceProd"))
lowers("amax max")(partial(_reduce, "ReduceMax"))
lowers("amin min")(partial(_reduce, "ReduceMin"))
lowers("sum")(lambda w, x, dtype: _reduce("ReduceSum", w, x))
lowers("mean")(lambda w, x, dtype: _reduce("ReduceMean", w, x))
lowers("prod")(lambda w, x, dtype: _reduce("ReduceProd", w, x))


@lowers("any any.dim any.dims")
def _any(w: Writer, x: Tensor, dims: Any = None, *_: Any) -> str:
    truth = w.cast(x, torch.bool)
    if dims != []:
        truth = w.op("ReduceAny", truth, axis=_axes(x, dims))
    return w.reshape(w.cast(Tensor(truth, torch.bool, ()), w.out.dtype), w.out.shape)


@lowers("var.correction var_mean.correction")
def _variance(w: Writer, x: Tensor, dims: Any, correction: Any, keepdim: bool) -> Any:
    axes, dtype = _axes(x, dims), wide(x.dtype)
    values = w.cast(x, dtype)
    mean = w.let(w.op("ReduceMean", values, axis=axes, keep_dims=True))
    squares = w.op("ReduceSumSquare", w.op("Sub", values, mean), axis=axes, keep_dims=True)
    count = w.count(math.prod(x.shape[axis] for axis in axes), dtype)
    freedom = w.op("Sub", count, w.cast(1 if correction is None else correction, dtype))
    variance = w.op("Div", squares, w.op("Maximum", freedom, 0))
    return [w.reshape(w.rounded(r), w.out.shape) for r in (variance, mean)][: len(w.results)]


def _extreme(op: str, w: Writer, x: Tensor, dim: int | None, keepdim: bool) -> list[str]:
    """The value, if it is asked for, and its position."""
    rows = w.reshape(x, [math.prod(x.shape)]) if dim is None or not x.rank else x
    index, value = w.unpack(w.op(op, rows, axis=dim or 0), 2)
    index = w.op("Cast", index, dst_type=torch.int64)
    return [w.reshape(r, w.out.shape) for r in (value, index)][-len(w.results) :]


lowers("max.dim argmax")(partial(_extreme, "ArgMaxWithValue"))
lowers("min.dim argmin")(partial(_extreme, "ArgMinWithValue"))


@lowers("cumsum")
def _cumsum(w: Writer, x: Tensor, dim: int, dtype: Any) -> str:
    values = w.cast(x, w.out.dtype)
    return w.op("CumSum", values, axis=dim) if x.rank else values


def _along(op: str, w: Writer, dim: int, *operands: Tensor) -> str:
    if not w.out.rank:
        raise Unsupported("of a scalar")
    return w.rounded(w.op(op, *(w.cast(x, wide(w.out.dtype)) for x in operands), axis=dim))


lowers("_softmax")(lambda w, x, dim, _: _along("Softmax", w, dim, x))
lowers("_log_softmax")(lambda w, x, dim, _: _along("LogSoftmax", w, dim, x))
lowers("_softmax_backward_data")(lambda w, dy, y, dim, _: _along("SoftmaxBackward", w, dim, dy, y))
lowers("_log_softmax_backward_data")(
    lambda w, dy, y, dim, _: _along("LogSoftmaxGrad", w, dim, y, dy)
)
