"""Strided tensors as views of the dense, row-major buffers that a program takes."""

from __future__ import annotations

import itertools
from collections.abc import Container
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch.fx.experimental.symbolic_shapes import optimization_hint

from kiln.torch._sizes import Size, Unsupported, size_of, sizes_of, spell, symbols_in
from kiln.torch._writer import Writer


@dataclass(frozen=True)
class Layout:
    dtype: torch.dtype
    shape: tuple[Size, ...]
    strides: tuple[Size, ...]
    # The axes that move through memory, outermost first. The others have size 1 or stride 0.
    order: tuple[int, ...]
    # The buffer's shape. With gaps it is larger than the tensor, and has one more axis.
    buffer: tuple[Size, ...]
    # Where the tensor starts in a buffer with gaps.
    begin: tuple[int, ...] = ()

    @staticmethod
    def dense(value: torch.Tensor) -> Layout | None:
        """For a tensor that fills its memory, in any order of its axes."""
        shape, strides = sizes_of(value.shape), sizes_of(value.stride())
        order = _order(shape, strides) if 0 not in shape else tuple(range(len(shape)))
        buffer = tuple(shape[axis] for axis in order)
        if 0 in shape or _fills(buffer, [strides[axis] for axis in order]):
            return Layout(value.dtype, shape, strides, order, buffer)
        return None

    @staticmethod
    def of_result(value: torch.Tensor, symbols: Container[str]) -> Layout | None:
        layout = Layout.dense(value)
        fits = layout and size_of(value.storage_offset()) == 0 and layout._is_known(symbols)
        return layout if fits else None

    @staticmethod
    def of_operand(value: torch.Tensor, symbols: Container[str]) -> Layout:
        """The tensor's own layout if views can express it, or else the one to copy it to."""
        layout = Layout.dense(value) or Layout._strided(value)
        if layout is not None and layout._is_known(symbols):
            return layout
        shape, strides = sizes_of(value.shape), [1]
        for size in reversed(shape):
            strides.insert(0, strides[0] * size)
        return Layout(value.dtype, shape, tuple(strides[1:]), tuple(range(len(shape))), shape)

    @staticmethod
    def _strided(value: torch.Tensor) -> Layout | None:
        shape, strides = sizes_of(value.shape), sizes_of(value.stride())
        order = tuple(axis for axis in _order(shape, strides) if strides[axis] != 0)
        sizes, steps = tuple(shape[axis] for axis in order), [strides[axis] for axis in order]
        if _fills(sizes, steps):
            return Layout(value.dtype, shape, strides, order, sizes)
        # Such as the windows of an unfold.
        if any(
            optimization_hint(value.stride(outer) - value.stride(inner) * value.size(inner)) < 0
            for outer, inner in itertools.pairwise(order)
        ):
            return None
        buffer = [sizes[0]]
        for outer, inner in itertools.pairwise([*steps, 1]):
            ratio = size_of(sympy.cancel(sympy.sympify(outer) / inner))
            if not isinstance(ratio, int) and sympy.denom(ratio) != 1:
                return None
            buffer.append(ratio)
        begin = _begin(size_of(value.storage_offset()), buffer, [*sizes, 1])
        return Layout(value.dtype, shape, strides, order, tuple(buffer), begin)

    @property
    def sizes(self) -> tuple[Size, ...]:
        return (*self.shape, *self.strides, *self.buffer)

    def _is_known(self, symbols: Container[str]) -> bool:
        try:
            for size in self.sizes:
                spell(size)
        except Unsupported:
            return False
        return all(symbol in symbols for symbol in symbols_in(self.sizes))

    def from_buffer(self, w: Writer, buffer: str) -> str:
        sizes = [self.shape[axis] for axis in self.order]
        if self.begin:
            buffer = w.reshape(w.op("Slice", buffer, begin=self.begin, size=[*sizes, 1]), sizes)
        if list(self.order) != sorted(self.order):
            back = [self.order.index(axis) for axis in sorted(self.order)]
            buffer = w.op("Transpose", buffer, perm=back)
        moving = tuple(size if axis in self.order else 1 for axis, size in enumerate(self.shape))
        tensor = w.reshape(buffer, moving)
        return tensor if moving == self.shape else w.broadcast(tensor, self.shape)

    def to_buffer(self, w: Writer, tensor: str) -> str:
        if list(self.order) != sorted(self.order):
            still = [axis for axis in range(len(self.shape)) if axis not in self.order]
            tensor = w.op("Transpose", tensor, perm=[*still, *self.order])
        return w.reshape(tensor, self.buffer)


def _order(shape: tuple[Size, ...], strides: tuple[Size, ...]) -> tuple[int, ...]:
    """A guess where strides are symbolic. Whoever uses it checks them."""

    def typical(stride: Any) -> Any:
        if isinstance(stride, int):
            return stride
        return stride.xreplace(dict.fromkeys(stride.free_symbols, sympy.Integer(1 << 20)))

    axes = [axis for axis, size in enumerate(shape) if size != 1]
    return tuple(sorted(axes, key=lambda axis: -typical(strides[axis])))


def _fills(sizes: tuple[Size, ...], strides: list[Size]) -> bool:
    expected = 1
    for size, stride in zip(reversed(sizes), reversed(strides), strict=True):
        if stride != expected and (isinstance(stride, int) or _plain(stride - expected) != 0):
            return False
        expected *= size
    return True


def _plain(size: Any) -> Any:
    """Torch's strides hold max(1, n), which is n in any tensor that has elements."""
    is_floor = lambda x: type(x).__name__ == "Max" and len(x.args) == 2 and x.args[0] == 1  # noqa: E731
    return sympy.expand(size.replace(is_floor, lambda x: x.args[1]))


def _begin(offset: Size, buffer: list[Size], sizes: list[Size]) -> tuple[int, ...]:
    """Where a slice was when traced, so that its buffer lies within the tensor that it cuts."""
    begin = [0] * len(buffer)
    for axis in range(len(buffer) - 1, 0, -1):
        if not all(isinstance(size, int) for size in (offset, buffer[axis], sizes[axis])):
            break
        offset, place = divmod(offset, buffer[axis])
        begin[axis] = min(place, buffer[axis] - sizes[axis])
    return tuple(begin)
