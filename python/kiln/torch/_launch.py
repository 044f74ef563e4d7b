"""Runs a compiled part on torch's tensors."""

import functools
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch._C._dynamo.guards import assert_size_stride
from torch.fx.node import map_arg

import kiln
from kiln.torch._layouts import Layout
from kiln.torch._memory import allocate, realign
from kiln.torch._part import Part
from kiln.torch._sizes import evaluate

_PREPARED_SHAPES = 64


class _Buffer(NamedTuple):
    """A Layout, in numbers."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype
    bytes: int
    # The bytes before the tensor's first element, if the buffer has gaps.
    lead: int | None
    dense_shape: tuple[int, ...]

    @staticmethod
    def of(layout: Layout, symbols: dict[str, int]) -> "_Buffer":
        shape, strides, dense = (
            tuple(evaluate(size, symbols) for size in sizes)
            for sizes in (layout.shape, layout.strides, layout.buffer)
        )
        width = layout.dtype.itemsize
        lead = (
            sum(place * math.prod(dense[i + 1 :]) for i, place in enumerate(layout.begin)) * width
        )
        size = math.prod(dense) * width
        return _Buffer(shape, strides, layout.dtype, size, lead if layout.begin else None, dense)

    def holds(self, tensor: torch.Tensor) -> bool:
        """Whether a buffer with gaps lies within the tensor's storage. Torch guards no offset."""
        start = tensor.storage_offset() * tensor.element_size() - (self.lead or 0)
        return bool(0 <= start <= tensor.untyped_storage().nbytes() - self.bytes)

    def copy_of(self, tensor: torch.Tensor) -> torch.Tensor:
        if tensor.shape != self.shape or tensor.dtype != self.dtype:
            found, traced = (f"{x.dtype}{list(x.shape)}" for x in (tensor, self))
            raise kiln.Error(f"a tensor is {found}, but was traced as {traced}")
        width = self.dtype.itemsize
        memory = torch.empty(self.bytes // width, dtype=self.dtype, device="cpu")
        copy = memory.as_strided(self.shape, self.strides, (self.lead or 0) // width)
        once = tuple(slice(None if stride else 1) for stride in self.strides)
        copy[once].copy_(tensor[once])
        return copy


class _Prepared(NamedTuple):
    launch: Callable[..., None]
    operands: list[_Buffer]
    results: list[_Buffer]


class PartRunner:
    """Takes the part's tensors, numbers and symbols, and returns its results."""

    def __init__(self, part: Part, program: kiln.LoadedProgram) -> None:
        self._part = part
        self._program = program
        self._symbols = part.symbols
        self._first_symbol = len(part.tensors) + len(part.numbers)
        places = {node: i for i, node in enumerate([*part.tensors, *part.numbers])}
        self._scalars = [(places[node], dtype) for node, dtype in part.scalars.items()]
        self._updated = [places[node] for node in part.updates]
        self._prepared = functools.lru_cache(_PREPARED_SHAPES)(self._prepare)
        self._warned = False

    def __call__(self, *arguments: Any) -> Sequence[torch.Tensor]:
        try:
            prepared = self._prepared(torch.get_num_threads(), *arguments[self._first_symbol :])
        except kiln.Error as error:
            return self._run_in_torch(arguments, error)
        try:
            return self._launch(prepared, arguments)
        except kiln.Error as error:
            # Overlaps are found before any kernel runs. After a bad index, updates may have begun.
            if self._updated and " overlaps " not in str(error):
                raise
            return self._run_in_torch(arguments, error)

    def _prepare(self, threads: int, *values: int) -> _Prepared:
        symbols = dict(zip(self._symbols, values, strict=True))
        operands = [_Buffer.of(layout, symbols) for layout in self._part.tensors.values()]
        results = [_Buffer.of(layout, symbols) for layout in self._part.results.values()]
        shapes = [buffer.dense_shape for buffer in operands]
        shapes += [()] * len(self._scalars) + [(value, 0) for value in values]
        return _Prepared(self._program.prepare(shapes, threads=threads).launch, operands, results)

    def _launch(self, prepared: _Prepared, arguments: Sequence[Any]) -> list[torch.Tensor]:
        addresses: list[int] = []
        copies = {}
        for tensor, buffer in zip(arguments, prepared.operands, strict=False):
            shape, strides, dtype, _, lead, _ = buffer
            # Dynamo guards the graph's inputs, but not what hooks and torch's own ops return.
            try:
                assert_size_stride(tensor, shape, strides)
                fits = tensor.dtype is dtype and (lead is None or buffer.holds(tensor))
            except AssertionError:
                fits = False
            if not fits or (tensor.data_ptr() % dtype.itemsize and not realign(tensor)):
                tensor = copies[len(addresses)] = buffer.copy_of(tensor)
            addresses.append(tensor.data_ptr() - lead if lead else tensor.data_ptr())
        scalars = [torch.full((), arguments[i], dtype=t, device="cpu") for i, t in self._scalars]
        results = [allocate(*buffer[:4]) for buffer in prepared.results]
        address = torch.Tensor.data_ptr
        sizes = [0] * len(self._symbols)
        prepared.launch(*addresses, *map(address, scalars), *sizes, *map(address, results))
        for place in copies.keys() & self._updated if copies else ():
            arguments[place].copy_(copies[place])
        return results

    def _run_in_torch(self, arguments: Sequence[Any], error: kiln.Error) -> list[torch.Tensor]:
        """If the fault is the caller's, such as an index out of range, torch raises its error."""
        part = self._part
        values = dict(zip([*part.tensors, *part.numbers], arguments, strict=False))
        for node in part.nodes:
            args, kwargs = map_arg((node.args, node.kwargs), values.__getitem__)
            values[node] = node.target(*args, **kwargs)
        if not self._warned:
            self._warned = True
            warnings.warn(f"kiln: a call ran in torch, because {error}", stacklevel=2)
        return [values[node] for node in part.results]
