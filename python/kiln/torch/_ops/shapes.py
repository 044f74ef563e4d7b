"""Views, copies and new tensors. Layout plays no part here: a part's boundary has it."""

from typing import Any

import sympy
import torch

from kiln.torch._ops.table import lowers
from kiln.torch._sizes import Size, Unsupported, size_of
from kiln.torch._writer import Scalar, Tensor, Writer, position, wide


def _cut(w: Writer, x: Tensor, axis: int, begin: Size, size: Size, step: Any = 1) -> str:
    def along(value: Size, others: list[Size]) -> list[Size]:
        others[axis] = value
        return others

    return w.op(
        "Slice",
        x,
        begin=along(begin, [0] * x.rank),
        size=along(size, list(x.shape)),
        step=along(step, [1] * x.rank),
    )


def _start(start: int | Scalar | None, length: Size) -> Size:
    begin = 0 if start is None else position(start, length)
    return max(begin, 0) if isinstance(begin, int) else size_of(sympy.Max(begin, 0))


@lowers("view _unsafe_view unsqueeze squeeze squeeze.dim squeeze.dims alias detach", view=True)
def _reshape(w: Writer, x: Tensor, *_: Any) -> str:
    return w.reshape(x, w.out.shape)


@lowers("permute", view=True)
def _permute(w: Writer, x: Tensor, dims: list[int]) -> str:
    return w.op("Transpose", x, perm=dims) if dims else x.text


@lowers("transpose.int t", view=True)
def _transpose(w: Writer, x: Tensor, a: int = 0, b: int = -1) -> str:
    dims = list(range(x.rank))
    if dims:
        dims[a], dims[b] = dims[b], dims[a]
    return _permute(w, x, dims)


@lowers("expand", view=True)
def _expand(w: Writer, x: Tensor, *_: Any) -> str:
    return w.broadcast(x, w.out.shape)


@lowers("slice.Tensor", view=True)
def _slice(w: Writer, x: Tensor, dim: int, start: Any, end: Any, step: Any) -> str:
    return _cut(w, x, dim, _start(start, x.shape[dim]), w.out.shape[dim], step)


@lowers("select.int", view=True)
def _select(w: Writer, x: Tensor, dim: int, index: Any) -> str:
    return w.reshape(_cut(w, x, dim, position(index, x.shape[dim]), 1), w.out.shape)


@lowers("split_with_sizes split.Tensor", view=True)
def _split(w: Writer, x: Tensor, sizes: Any, dim: int) -> list[str]:
    pieces, begin = [], 0
    for result in w.results:
        pieces.append(_cut(w, x, dim, begin, result.shape[dim]))
        begin += result.shape[dim]
    return pieces


@lowers("clone lift_fresh_copy _to_copy prims.convert_element_type")
def _convert(w: Writer, x: Tensor, *_: Any) -> str:
    return w.cast(x, w.out.dtype)


@lowers("copy fill.Scalar fill.Tensor full full_like")
def _fill(w: Writer, like: Any, value: Any, *_: Any) -> str:
    return w.broadcast(w.cast(value, w.out.dtype), w.out.shape)


@lowers("scalar_tensor")
def _scalar(w: Writer, value: Any, *_: Any) -> str:
    return w.cast(value, w.out.dtype)


@lowers("empty.memory_format empty_strided empty_permuted")
def _empty(w: Writer, *_: Any) -> str:
    return _fill(w, None, 0)


@lowers("arange.start_step")
def _arange(w: Writer, start: Any, end: Any, step: Any, *_: Any) -> str:
    dtype = torch.float64 if w.out.dtype.is_floating_point else torch.int64
    if dtype == torch.int64 and (isinstance(start, float) or isinstance(step, float)):
        raise Unsupported("integers in fractional steps")
    values = w.cast(Tensor(w.op("Iota", shape=w.out.shape), torch.int64, ()), dtype)
    values = w.op("Add", w.op("Mul", values, w.cast(step, dtype)), w.cast(start, dtype))
    return w.rounded(w.cast(Tensor(values, dtype, ()), wide(w.out.dtype)))


@lowers("cat")
def _cat(w: Writer, tensors: list[Tensor], dim: int) -> str:
    # Torch lets a tensor of shape [0] join any other.
    pieces = [w.cast(x, w.out.dtype) for x in tensors if 0 not in x.shape]
    return w.op("Concat", *pieces, axis=dim) if pieces else _empty(w)


@lowers("repeat")
def _repeat(w: Writer, x: Tensor, repeats: list[Any]) -> str:
    return w.op("Tile", w.reshape(x, (1,) * (len(repeats) - x.rank) + x.shape), multiples=repeats)


@lowers("flip")
def _flip(w: Writer, x: Tensor, dims: list[int]) -> str:
    for dim in dims if x.rank else ():
        x = Tensor(_cut(w, x, dim, x.shape[dim] - 1, x.shape[dim], -1), x.dtype, x.shape)
    return x.text


@lowers("constant_pad_nd")
def _pad(w: Writer, x: Tensor, margins: list[Any], value: Any) -> str:
    margins = margins + [0] * (2 * x.rank - len(margins))
    return w.op("Pad", x, w.cast(value, x.dtype), head=margins[-2::-2], tail=margins[::-2])


@lowers("slice_scatter")
def _slice_scatter(
    w: Writer, x: Tensor, part: Tensor, dim: int, start: Any, end: Any, step: Any
) -> str:
    begin = _start(start, x.shape[dim])
    return w.op("SliceScatter", x, w.cast(part, x.dtype), axis=dim, begin=[begin], step=step)
