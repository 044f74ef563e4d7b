"""Writes one ATen node as IR text. Only names that are made up here reach that text."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from kiln.torch._sizes import Size, Unsupported, size_of, sizes_of, spell, symbols_in

_TYPE_NAMES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64"
_TYPES = {getattr(torch, name): name for name in _TYPE_NAMES.split()}


def type_name(dtype: torch.dtype) -> str:
    if dtype not in _TYPES:
        raise Unsupported(f"of {dtype}")
    return _TYPES[dtype]


def tensor_type(dtype: torch.dtype, shape: Iterable[Size]) -> str:
    return f"{type_name(dtype)}[{','.join(map(spell, shape))}]"


def wide(dtype: torch.dtype) -> torch.dtype:
    """The type in which torch does arithmetic on `dtype`."""
    return torch.float32 if dtype in (torch.float16, torch.bfloat16) else dtype


@dataclass(frozen=True)
class Tensor:
    """A value of the IR, by its name or as an expression."""

    text: str
    dtype: torch.dtype
    shape: tuple[Size, ...]

    @staticmethod
    def like(text: str, value: Any) -> Tensor:
        if not isinstance(value, torch.Tensor):
            raise Unsupported("of a value that is not a tensor")
        if value.layout != torch.strided or value.is_nested or value.device.type != "cpu":
            raise Unsupported("of a tensor that is not dense, on the CPU")
        if value.is_neg() or value._is_zerotensor():
            raise Unsupported("of a lazy tensor")
        type_name(value.dtype)
        return Tensor(text, value.dtype, sizes_of(value.shape))

    @property
    def rank(self) -> int:
        return len(self.shape)

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, eq=False)
class Scalar:
    """A Python number that each call brings: a size, or a launch argument."""

    name: str
    value: torch.SymInt | torch.SymFloat | torch.SymBool

    @property
    def dtype(self) -> torch.dtype:
        types = {torch.SymInt: torch.int64, torch.SymFloat: torch.float64}
        return types.get(type(self.value), torch.bool)

    def __bool__(self) -> bool:
        raise Unsupported("an attribute is symbolic")


class Writer:
    """The statements of one node, and what they need from the part around them."""

    def __init__(self, name: str, known_symbols: Container[str]) -> None:
        self.name = name
        self.lines: list[str] = []
        self.symbols: set[str] = set()
        self.scalars: dict[str, torch.dtype] = {}
        # The types that torch gives the node's results. None for one that is left out.
        self.results: list[Any] = []
        self._known_symbols = known_symbols

    @property
    def out(self) -> Tensor:
        return next(result for result in self.results if isinstance(result, Tensor))

    def need(self, sizes: Sequence[Size]) -> None:
        symbols = symbols_in(sizes)
        if not all(symbol in self._known_symbols for symbol in symbols):
            raise Unsupported("no input gives one of its sizes")
        for size in sizes:
            spell(size)
        self.symbols |= symbols

    def op(self, name: str, *operands: object, **attributes: object) -> str:
        pairs = (f"{key}={self._attribute(value)}" for key, value in attributes.items())
        return f"{name}({', '.join([*map(str, operands), *pairs])})"

    def let(self, expression: str) -> str:
        """Names an expression that is used more than once."""
        name = f"{self.name}t{len(self.lines)}"
        self.lines.append(f"{name} = {expression}")
        return name

    def unpack(self, expression: str, count: int) -> list[str]:
        name = self.let(expression)
        return [self.op("TupleGetItem", name, index=i) for i in range(count)]

    def cast(self, x: Any, dtype: torch.dtype) -> str:
        """A tensor or a number, as `dtype`."""
        if isinstance(x, Scalar):
            self.scalars[x.name] = x.dtype
            x = Tensor(x.name, x.dtype, ())
        if not isinstance(x, Tensor):
            return _literal(x, dtype)
        text = x.text
        if x.dtype.is_floating_point and dtype in (torch.uint8, torch.int8, torch.int16):
            # Torch wraps around here, where Kiln would saturate.
            text = self.op("Cast", text, dst_type=torch.int64)
        return text if x.dtype == dtype else self.op("Cast", text, dst_type=dtype)

    def rounded(self, expression: str, result: Tensor | None = None) -> str:
        """From the wide type of a result to its own."""
        dtype = (result or self.out).dtype
        return self.cast(Tensor(expression, wide(dtype), ()), dtype)

    def reshape(self, x: object, shape: Sequence[Size]) -> str:
        return self.op("Reshape", x, shape=shape)

    def broadcast(self, x: object, shape: Sequence[Size]) -> str:
        return self.op("BroadcastTo", x, shape=shape)

    def count(self, size: Size, dtype: torch.dtype = torch.int64) -> str:
        """A size as a scalar."""
        if isinstance(size, int):
            return self.cast(size, dtype)
        return self.cast(Tensor(self.op("DimValue", value=[size]), torch.int64, ()), dtype)

    def _attribute(self, value: object) -> str:
        if isinstance(value, list | tuple):
            return f"[{','.join(map(self._attribute, value))}]"
        if isinstance(value, bool | float):
            return repr(value).lower()
        if isinstance(value, str):
            return f'"{value}"'
        if isinstance(value, torch.dtype):
            return type_name(value)
        size = size_of(value.value) if isinstance(value, Scalar) else value
        text = spell(size)
        self.need([size])
        return text


def position(index: int | Scalar, length: Size) -> Size:
    """An index that may count from the end, as one that does not."""
    value = index.value if isinstance(index, Scalar) else index
    if statically_known_true(value >= 0):
        return size_of(value)
    if statically_known_true(value < 0):
        return size_of(length + size_of(value))
    raise Unsupported("the sign of an index is unknown")


def _literal(number: object, dtype: torch.dtype) -> str:
    if not isinstance(number, int | float):
        raise Unsupported(f"an operand is {type(number).__name__}")
    if dtype == torch.bool:
        return "bool(true)" if number else "bool(false)"
    if dtype.is_floating_point:
        return f"{type_name(dtype)}({float(number)!r})"
    if not torch.iinfo(dtype).min <= number <= torch.iinfo(dtype).max:
        raise Unsupported("a number is outside its type's range")
    return f"{type_name(dtype)}({int(number)})"
