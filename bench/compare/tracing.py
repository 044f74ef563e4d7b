"""Records a function of primitive ops once, to be replayed in any compiler's terms."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import numpy.typing as npt

type Array = npt.NDArray[Any]
type Shape = tuple[int, ...]
type Operand = Value | float
# How one compiler spells each op. Operands are its own tensors, or plain numbers.
type Dialect = Mapping[str, Callable[..., Any]]


@dataclass(eq=False)
class Value:
    """A tensor in a trace. It is float32, but for conditions, labels and positions."""

    trace: Trace
    shape: Shape
    op: str = "input"
    operands: tuple[Operand, ...] = ()

    def apply(self, op: str, *operands: Operand) -> Value:
        shapes = (operand.shape for operand in operands if isinstance(operand, Value))
        return self.trace.add(op, np.broadcast_shapes(*shapes), *operands)

    def reduce(self, op: str, axis: int) -> Value:
        """Reduces rows (-1) or columns (-2), keeping the axis."""
        shape = list(self.shape)
        shape[axis] = 1
        return self.trace.add(op, tuple(shape), self, axis)

    def __add__(self, other: Operand) -> Value:
        return self.apply("add", self, other)

    def __sub__(self, other: Operand) -> Value:
        return self.apply("sub", self, other)

    def __mul__(self, other: Operand) -> Value:
        return self.apply("mul", self, other)

    def __truediv__(self, other: Operand) -> Value:
        return self.apply("div", self, other)

    def map(self, op: str) -> Value:
        return self.apply(op, self)

    def equals(self, other: Value) -> Value:
        return self.apply("equal", self, other)

    def select(self, if_true: Operand, if_false: Operand) -> Value:
        return self.apply("select", self, if_true, if_false)

    def sum(self, axis: int = -1) -> Value:
        return self.reduce("sum", axis)

    def mean(self) -> Value:
        return self.reduce("mean", -1)

    def max(self) -> Value:
        return self.reduce("max", -1)


@dataclass
class Input:
    value: Value
    dtype: str
    # Makes test data out of numbers that are uniform in [0, 1).
    fill: Callable[[Array], Array]


@dataclass
class Trace:
    inputs: list[Input] = field(default_factory=list)
    nodes: list[Value] = field(default_factory=list)
    results: Sequence[Value] = ()
    # If set, result i overwrites input i.
    in_place: bool = False

    def input(self, *shape: int, dtype: str = "float32", low: float = -2, high: float = 2) -> Value:
        """Adds an input, whose test data is uniform in [low, high)."""
        self.inputs.append(Input(Value(self, shape), dtype, lambda u: u * (high - low) + low))
        return self.inputs[-1].value

    def attention_mask(self, *shape: int) -> Value:
        """Adds an input of zeros, of which a quarter are replaced by minus infinity."""
        self.inputs.append(
            Input(Value(self, shape), "float32", lambda u: np.where(u < 0.25, -np.inf, 0))
        )
        return self.inputs[-1].value

    def positions(self, length: int) -> Value:
        """The int32 vector 0, 1, ..., length - 1."""
        return self.add("iota", (length,), length)

    def add(self, op: str, shape: Shape, *operands: Operand) -> Value:
        self.nodes.append(Value(self, shape, op, operands))
        return self.nodes[-1]

    def replay[T](self, dialect: Dialect, inputs: Sequence[T]) -> list[T]:
        known = {entry.value: given for entry, given in zip(self.inputs, inputs, strict=True)}
        for node in self.nodes:
            operands = (known[x] if isinstance(x, Value) else x for x in node.operands)
            known[node] = dialect[node.op](*operands)
        return [known[result] for result in self.results]

    def random_inputs(self) -> list[Array]:
        """The same data in every process."""
        random = np.random.default_rng(0)
        arrays = []
        for entry in self.inputs:
            array = aligned_empty(entry.value.shape, entry.dtype)
            array[...] = entry.fill(random.random(entry.value.shape, dtype=np.float32))
            arrays.append(array)
        return arrays

    def result_buffers(self, inputs: Sequence[Array]) -> list[Array]:
        if self.in_place:
            return list(inputs[: len(self.results)])
        return [aligned_empty(result.shape, "float32") for result in self.results]


def aligned_empty(shape: Shape, dtype: str) -> Array:
    """An array on a cache line's boundary, where the peers' own allocators put theirs."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    block = np.empty(size + 64, np.uint8)
    start = -block.ctypes.data % 64
    return block[start : start + size].view(dtype).reshape(shape)
