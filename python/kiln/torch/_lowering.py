"""Decides where each node of an ATen graph runs, and writes the IR of those that Kiln takes."""

import operator
from typing import Any

import sympy
import torch
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import guard_or_false
from torch.fx.node import map_arg

from kiln.torch._layouts import Layout
from kiln.torch._ops import RULES, VIEWS
from kiln.torch._sizes import Unsupported, size_of, spell, symbols_in
from kiln.torch._writer import Scalar, Tensor, Writer, tensor_type

aten = torch.ops.aten

NUMBERS = (torch.SymInt, torch.SymFloat, torch.SymBool, int, float)
SIZE_QUERIES = (aten.sym_size.int, aten.sym_numel.default)
# Torch's attention works in blocks, and needs no memory for the scores.
_MAX_ATTENTION_SCORES = 1 << 23


def value_of(node: Node) -> Any:
    return node.meta.get("val")


class Lowering:
    """Each call is a view, a number, computed by Kiln, or left to torch.

    Views and numbers have no place in the order. Whoever needs one works it out, in Kiln or torch.
    """

    def __init__(self, graph: Graph, refused: dict[Node, str]) -> None:
        self.names = {node: f"v{i}" for i, node in enumerate(graph.nodes)}
        self.writers: dict[Node, Writer] = {}
        # For each view, the tensor that owns its memory.
        self.bases: dict[Node, Node] = {}
        self.numbers: set[Node] = set()
        self.in_torch: dict[Node, str] = {}
        # The node that is each symbol, or the op and arguments that read it from a tensor.
        self.symbols: dict[str, Node | tuple[Any, Node, int]] = {}
        self._refused = refused
        for node in graph.nodes:
            if node.op.startswith("call_"):
                self._place(node)
            if node.op == "placeholder" or node in self.in_torch:
                self._bind_symbols(node)

    def base(self, node: Node) -> Node:
        return self.bases.get(node, node)

    def is_known_size(self, node: Node) -> bool:
        """Whether a number follows from the symbols, without the tensor that it was asked of."""
        if node.target not in SIZE_QUERIES:
            return False
        size = size_of(value_of(node))
        try:
            spell(size)
        except Unsupported:
            return False
        return symbols_in([size]) <= self.symbols.keys()

    def _place(self, node: Node) -> None:
        inputs = node.all_input_nodes
        of_numbers = all(isinstance(value_of(x), NUMBERS) for x in inputs)
        if isinstance(value_of(node), NUMBERS) and (of_numbers or self.is_known_size(node)):
            self.numbers.add(node)
        elif node.target is operator.getitem and inputs[0] in self.writers:
            self.names[node] = f"{self.names[inputs[0]]}_{node.args[1]}"
            self.writers[node] = Writer(self.names[node], self.symbols)
            if inputs[0] in self.bases:
                self.bases[node] = self.bases[inputs[0]]
        else:
            try:
                self.writers[node] = self._write(node)
            except Unsupported as reason:
                self.in_torch[node] = str(reason)
                return
            if str(node.target) in VIEWS:
                self.bases[node] = self.base(node.args[0])

    def _write(self, node: Node) -> Writer:
        if node in self._refused:
            raise Unsupported(self._refused[node])
        overwrites = node.target is aten.copy_.default
        rule = RULES.get("aten.copy.default" if overwrites else str(node.target))
        if rule is None:
            is_random = torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
            raise Unsupported("draws torch's random numbers" if is_random else "Kiln lacks it")
        _check_limits(node)
        w, value = Writer(self.names[node], self.symbols), value_of(node)
        several = isinstance(value, list | tuple)
        for i, result in enumerate(value if several else [value]):
            name = f"{w.name}_{i}" if several else w.name
            w.results.append(None if several and result is None else _tensor(w, name, result))
        try:
            texts = rule(w, *map_arg(_arguments(node), lambda x: self._operand(w, x)))
        except TypeError as error:
            raise Unsupported("an attribute is symbolic") from error
        for result, text in zip(
            w.results, [texts] if isinstance(texts, str) else texts, strict=True
        ):
            if result is not None:
                # Kiln may spell a symbolic size differently. It then checks at each new shape.
                text = w.reshape(text, result.shape) if symbols_in(result.shape) else text
                w.lines.append(f"{result}: {tensor_type(result.dtype, result.shape)} = {text}")
        return w

    def _operand(self, w: Writer, node: Node) -> Any:
        value = value_of(node)
        if not isinstance(value, NUMBERS):
            return _tensor(w, self.names[node], value)
        if isinstance(value, int | float) or isinstance(size_of(value), int):
            return size_of(value)
        return Scalar(self.names[node], value)

    def _bind_symbols(self, node: Node) -> None:
        value = value_of(node)
        sources: list[tuple[Any, Any]] = [(value, node)]
        if isinstance(value, torch.Tensor) and value.layout == torch.strided:
            for op, sizes in (
                (aten.sym_size.int, value.shape),
                (aten.sym_stride.int, value.stride()),
            ):
                sources += [(size, (op, node, axis)) for axis, size in enumerate(sizes)]
        for size, source in sources:
            if isinstance(size, torch.SymInt) and isinstance(size_of(size), sympy.Symbol):
                self.symbols.setdefault(size_of(size).name, source)


def _tensor(w: Writer, name: str, value: Any) -> Tensor:
    tensor = Tensor.like(name, value)
    w.need(tensor.shape)
    return tensor


def _arguments(node: Node) -> list[Any]:
    rest = node.target._schema.arguments[len(node.args) :]
    return [*node.args, *(node.kwargs.get(a.name, a.default_value) for a in rest)]


def _check_limits(node: Node) -> None:
    if node.kwargs.get("pin_memory"):
        raise Unsupported("into pinned memory")
    if node.target is aten.copy_.default:
        target = node.args[0]
        if target.op != "placeholder" or Layout.dense(value_of(target)) is None:
            raise Unsupported("into a tensor with gaps")
    elif "flash_attention" in str(node.target):
        q, k = node.args[1:3] if "backward" in str(node.target) else node.args[:2]
        batch, heads, queries, _ = value_of(q).shape
        if not guard_or_false(
            batch * heads * queries * value_of(k).shape[2] <= _MAX_ATTENTION_SCORES
        ):
            raise Unsupported(f"has more than {_MAX_ATTENTION_SCORES} scores")
