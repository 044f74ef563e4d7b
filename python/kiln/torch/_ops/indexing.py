"""Gathers and scatters. An index that torch refuses must fail the launch too."""

import math
from typing import Any, NamedTuple

import torch

from kiln.torch._ops.table import lowers
from kiln.torch._sizes import Size, Unsupported
from kiln.torch._writer import Tensor, Writer


def _checked(w: Writer, index: str, length: Size) -> str:
    """Looking an index up among an axis's positions checks its range."""
    return w.op("Gather", w.op("Iota", shape=[length]), index)


def _not_negative(w: Writer, index: Tensor, length: Size) -> str:
    """For the ops of Kiln's that would count a negative index from the end."""
    return w.op("Select", w.op("Less", index, 0), w.count(length), w.cast(index, torch.int64))


def _need_axes(*tensors: Tensor) -> None:
    if not all(x.rank for x in tensors):
        raise Unsupported("of a scalar")


@lowers("embedding")
def _embedding(w: Writer, table: Tensor, index: Tensor, *_: Any) -> str:
    return w.op("Gather", table, index)


@lowers("index_select")
def _index_select(w: Writer, x: Tensor, dim: int, index: Tensor) -> str:
    _need_axes(x)
    return w.reshape(w.op("Gather", x, index, axis=dim), w.out.shape)


@lowers("gather")
def _gather(w: Writer, x: Tensor, dim: int, index: Tensor, sparse_grad: bool) -> str:
    _need_axes(x, index)
    return w.op("GatherD", x, _not_negative(w, index, x.shape[dim]), axis=dim)


@lowers("scatter.src")
def _scatter(
    w: Writer, x: Tensor, dim: int, index: Tensor, updates: Any, reduction: str = "overwrite"
) -> str:
    _need_axes(x, index)
    places = _not_negative(w, index, x.shape[dim])
    return w.op("ScatterElements", x, places, updates, axis=dim, reduction=reduction)


@lowers("scatter_add")
def _scatter_add(w: Writer, x: Tensor, dim: int, index: Tensor, updates: Tensor) -> str:
    return _scatter(w, x, dim, index, updates, "add")


@lowers("scatter_reduce.two")
def _scatter_reduce(
    w: Writer, x: Tensor, dim: int, index: Tensor, updates: Tensor, kind: str, include_self: bool
) -> str:
    reductions = {"sum": "add", "prod": "mul", "amax": "max", "amin": "min"}
    if not include_self or kind not in reductions:
        raise Unsupported("as a mean, or without include_self")
    return _scatter(w, x, dim, index, updates, reductions[kind])


@lowers("scatter.value")
def _scatter_value(w: Writer, x: Tensor, dim: int, index: Tensor, value: Any) -> str:
    _need_axes(x, index)
    dim, filler = dim % x.rank, w.cast(value, x.dtype)
    if index.shape != (*x.shape[:dim], 1, *x.shape[dim + 1 :]):
        return _scatter(w, x, dim, index, w.broadcast(filler, index.shape))
    # One place in each row, as in the gradient of a cross entropy. A comparison fuses.
    place = _checked(w, index.text, x.shape[dim])
    return w.op("Select", w.op("Equal", w.op("Iota", shape=x.shape, axis=dim), place), filler, x)


class _Rows(NamedTuple):
    """A tensor whose indexed axes are merged into one, and the positions on that axis."""

    table: str
    axis: int
    positions: str
    # The tensor's axes, in the table's order.
    order: list[int]


def _rows(w: Writer, x: Tensor, indices: list[Tensor | None]) -> _Rows:
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    if any(index.dtype not in (torch.int32, torch.int64) for index in given.values()):
        raise Unsupported("with a mask")
    axes = list(given)
    # As in NumPy, the indices' shape comes first unless they are neighbours.
    first = axes[0] if axes[-1] - axes[0] < len(axes) else 0
    others = [axis for axis in range(x.rank) if axis not in given]
    order = others[:first] + axes + others[first:]
    positions = ""
    for axis, index in given.items():
        length = x.shape[axis]
        place = w.op("WrapIndices", index, size=[length])
        place = _checked(w, place, length) if len(axes) > 1 else place
        earlier = positions and w.op("Mul", positions, w.count(length))
        positions = w.op("Add", earlier, place) if earlier else place
    shape = [x.shape[axis] for axis in others]
    shape.insert(first, math.prod(x.shape[axis] for axis in axes))
    return _Rows(w.reshape(w.op("Transpose", x, perm=order), shape), first, positions, order)


@lowers("index.Tensor _unsafe_index.Tensor")
def _index(w: Writer, x: Tensor, indices: list[Tensor | None]) -> str:
    rows = _rows(w, x, indices)
    return w.op("Gather", rows.table, rows.positions, axis=rows.axis)


@lowers("index_put")
def _index_put(w: Writer, x: Tensor, indices: list[Any], values: Tensor, accumulate: bool) -> str:
    updates, mask = w.cast(values, x.dtype), indices[0]
    if len(indices) == 1 and mask.dtype == torch.bool and not values.rank and not accumulate:
        spread = w.reshape(mask, mask.shape + (1,) * (x.rank - mask.rank))
        return w.op("Select", spread, updates, x)
    rows = _rows(w, x, indices)
    shapes = [index.shape for index in indices if index is not None]
    rank = max(map(len, shapes))
    aligned = zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True)
    picked = [next((size for size in sizes if size != 1), 1) for sizes in aligned]
    moved = [x.shape[axis] for axis in rows.order]
    updates = w.broadcast(updates, moved[: rows.axis] + picked + moved[rows.axis + len(shapes) :])
    reduction = "add" if accumulate else "overwrite"
    table = w.op(
        "Scatter", rows.table, rows.positions, updates, axis=rows.axis, reduction=reduction
    )
    back = [rows.order.index(axis) for axis in range(x.rank)]
    return w.op("Transpose", w.reshape(table, moved), perm=back)
