"""Records a function of primitive ops once, to be replayed in any compiler's terms."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import ml_dtypes
import numpy as np
import numpy.typing as npt

type Array = npt.NDArray[Any]
type Shape = tuple[int, ...]
type Operand = Value | float | str
# How one compiler spells each op. Operands are its own tensors, numbers or types' names.
type Dialect = Mapping[str, Callable[..., Any]]

DTYPES: dict[str, np.dtype[Any]] = {
    "bfloat16": np.dtype(ml_dtypes.bfloat16),
    **{name: np.dtype(name) for name in ("float32", "float16", "int32")},
}
HALVES = ("float16", "bfloat16")


@dataclass(eq=False)
class Value:
    """A tensor in a trace. Arithmetic is in float32, whatever inputs and results are stored as."""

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

    def maximum(self, floor: float) -> Value:
        return self.apply("maximum", self, floor)

    def exceeds(self, other: Operand) -> Value:
        return self.apply("greater", self, other)

    def transposed(self) -> Value:
        return self.trace.add("transpose", self.shape[::-1], self)

    def equals(self, other: Value) -> Value:
        return self.apply("equal", self, other)

    def select(self, if_true: Operand, if_false: Operand) -> Value:
        return self.apply("select", self, if_true, if_false)

    def sum(self, axis: int = -1) -> Value:
        return self.reduce("sum", axis)

    def mean(self, axis: int = -1) -> Value:
        return self.reduce("mean", axis)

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
    # What activations and results are stored as.
    dtype: str = "float32"
    # Names for the sizes that Kiln learns only at launch.
    symbols: Mapping[int, str] = field(default_factory=dict)
    inputs: list[Input] = field(default_factory=list)
    nodes: list[Value] = field(default_factory=list)
    results: Sequence[Value] = ()
    # If set, result i overwrites input i.
    in_place: bool = False

    def input(self, *shape: int, dtype: str = "", low: float = -2, high: float = 2) -> Value:
        """Adds an input, whose test data is uniform in [low, high)."""
        return self.add_input(shape, dtype or self.dtype, lambda u: u * (high - low) + low)

    def attention_mask(self, *shape: int) -> Value:
        """Adds an input of zeros, of which a quarter are replaced by minus infinity."""
        return self.add_input(shape, self.dtype, lambda u: np.where(u < 0.25, -np.inf, 0))

    def add_input(self, shape: Shape, dtype: str, fill: Callable[[Array], Array]) -> Value:
        value = Value(self, shape)
        self.inputs.append(Input(value, dtype, fill))
        return value.apply("cast", value, "float32") if dtype in HALVES else value

    def finish(self, results: Sequence[Value]) -> None:
        narrows = self.result_dtype in HALVES
        self.results = [x.apply("cast", x, self.dtype) if narrows else x for x in results]

    @property
    def result_dtype(self) -> str:
        """An optimiser's state stays in float32."""
        return "float32" if self.in_place else self.dtype

    def bytes_moved(self) -> int:
        """By reading each input, and writing each result, once."""
        tensors = [(x.value, x.dtype) for x in self.inputs]
        tensors += [(x, self.result_dtype) for x in self.results]
        return sum(math.prod(x.shape) * DTYPES[dtype].itemsize for x, dtype in tensors)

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
        return [aligned_empty(result.shape, self.dtype) for result in self.results]


def aligned_empty(shape: Shape, dtype: str) -> Array:
    """An array on a cache line's boundary, where the peers' own allocators put theirs."""
    size = math.prod(shape) * DTYPES[dtype].itemsize
    block = np.empty(size + 64, np.uint8)
    start = -block.ctypes.data % 64
    return block[start : start + size].view(DTYPES[dtype]).reshape(shape)
