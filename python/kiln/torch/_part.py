"""Cuts a graph into stretches that each become one Kiln program, with torch's ops between them."""

from collections.abc import Iterator

import torch
from torch.fx import Graph, Node

from kiln.torch._layouts import Layout
from kiln.torch._lowering import NUMBERS, Lowering, aten, value_of
from kiln.torch._sizes import symbols_in
from kiln.torch._writer import Writer, tensor_type


class Part:
    """Its program takes `tensors`, `scalars`, and an empty tensor for each of `symbols`."""

    def __init__(self, lowering: Lowering) -> None:
        self._lowering = lowering
        # In order, with the views that they read. These dicts are ordered sets.
        self.nodes: dict[Node, None] = {}
        self.numbers: dict[Node, None] = {}
        self.tensors: dict[Node, Layout] = {}
        # For each tensor that it overwrites, the node that does.
        self.updates: dict[Node, Node] = {}
        self.results: dict[Node, Layout] = {}

    def can_add(self, node: Node) -> bool:
        """A program's updates come last, so nothing in it can read one."""
        return not any(self._lowering.base(x) in self.updates for x in node.all_input_nodes)

    def add(self, node: Node) -> None:
        for operand in node.all_input_nodes:
            views = []
            while operand in self._lowering.bases and operand not in self.nodes:
                views.append(operand)
                operand = operand.args[0]
            for view in reversed(views):
                self._append(view)
        self._append(node)
        if node.target is aten.copy_.default:
            self.updates[node.args[0]] = node

    def _append(self, node: Node) -> None:
        for x in node.all_input_nodes:
            if isinstance(value_of(x), NUMBERS):
                self.numbers[x] = None
            elif x not in self.nodes and x not in self.tensors:
                self.tensors[x] = Layout.of_operand(value_of(x), self._lowering.symbols)
        self.nodes[node] = None

    @property
    def scalars(self) -> dict[Node, torch.dtype]:
        """The numbers that kernels read. The others are sizes."""
        read = {name: t for w in self._writers() for name, t in w.scalars.items()}
        names = self._lowering.names
        return {node: read[names[node]] for node in self.numbers if names[node] in read}

    @property
    def symbols(self) -> list[str]:
        layouts = [*self.tensors.values(), *self.results.values()]
        of_layouts = symbols_in(size for layout in layouts for size in layout.sizes)
        return sorted(of_layouts.union(*(w.symbols for w in self._writers())))

    def _writers(self) -> Iterator[Writer]:
        return (self._lowering.writers[node] for node in self.nodes)

    def lines(self) -> list[tuple[str, Node | None]]:
        """The program's text, with the node that each line is for."""
        names, w = self._lowering.names, Writer("", self._lowering.symbols)
        inputs = [f"{names[x]}b: {tensor_type(t.dtype, t.buffer)}" for x, t in self.tensors.items()]
        inputs += [f"{names[x]}: {tensor_type(dtype, [])}" for x, dtype in self.scalars.items()]
        inputs += [f"size_{symbol}: bool[{symbol},0]" for symbol in self.symbols]
        lines: list[tuple[str, Node | None]] = [(f"graph torch({', '.join(inputs)}) {{", None)]
        for x, layout in self.tensors.items():
            lines.append((f"{names[x]} = {layout.from_buffer(w, names[x] + 'b')}", None))
        for x in self.nodes:
            lines += [(line, x) for line in self._lowering.writers[x].lines]
        for x, copy in self.updates.items():
            lines.append(
                (f"update {names[x]}b = {self.tensors[x].to_buffer(w, names[copy])}", copy)
            )
        results = ", ".join(layout.to_buffer(w, names[x]) for x, layout in self.results.items())
        return [*lines, (f"return {results} }}", None)]


def cut(graph: Graph, lowering: Lowering) -> tuple[list[Part | Node], list[Node]]:
    """The steps in order, and the nodes whose results would leave a part in a layout with gaps."""
    steps: list[Part | Node] = []
    owners: dict[Node, Part] = {}
    for node in graph.nodes:
        if node in lowering.in_torch or node.op == "output":
            steps.append(node)
        elif node in lowering.writers and node not in lowering.bases:
            part = steps[-1] if steps else None
            if not isinstance(part, Part) or not part.can_add(node):
                steps.append(part := Part(lowering))
            part.add(node)
            owners[node] = part

    misfits = []
    for node in _crossing(steps):
        base = lowering.base(node)
        if base in owners and base not in owners[base].results:
            if layout := Layout.of_result(value_of(base), lowering.symbols):
                owners[base].results[base] = layout
            else:
                misfits.append(base)
    return steps, misfits


def _crossing(steps: list[Part | Node]) -> Iterator[Node]:
    """The values that must exist in torch."""
    for step in steps:
        yield from step.tensors if isinstance(step, Part) else step.all_input_nodes
