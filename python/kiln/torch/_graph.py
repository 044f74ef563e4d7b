"""Turns an ATen graph into straight-line Python: Kiln's launches, and torch's ops between them."""

import operator
import re
from collections.abc import Callable
from typing import Any

from torch.fx import Graph, GraphModule, Node
from torch.fx.graph import _BoxedCodeGen

import kiln
from kiln.torch._launch import PartRunner
from kiln.torch._lowering import Lowering, value_of
from kiln.torch._part import Part, cut
from kiln.torch._report import Report, record
from kiln.torch._sizes import evaluate, size_of, symbols_in

Compile = Callable[[str], kiln.Program]


def compile_graph(module: GraphModule, compile_text: Compile) -> Callable[[list[Any]], Any]:
    """The result takes a list of the inputs, and empties it to free each once it is read."""
    refused: dict[Node, str] = {}
    report = Report(graphs=1)
    while True:
        lowering = Lowering(module.graph, refused)
        steps, misfits = cut(module.graph, lowering)
        if misfits:
            _refuse(refused, misfits, "its result has gaps")
            continue
        parts = [
            step for step in steps if isinstance(step, Part) and (step.results or step.updates)
        ]
        runners = {part: _compile(part, compile_text, refused, report) for part in parts}
        if all(runners.values()):
            break

    report.parts = len(parts)
    report.compiled_nodes = sum(node.target is not operator.getitem for node in lowering.writers)
    for node, reason in lowering.in_torch.items():
        if node.target is not operator.getitem:
            report.in_torch[str(node.target), reason] += 1
    record(report)

    forward = GraphModule(
        module, _Assembler(module.graph, lowering).assemble(steps, runners)
    ).forward

    def run(inputs: list[Any]) -> Any:
        return forward(inputs)

    run._boxed_call = True  # type: ignore[attr-defined]
    return run


def _refuse(refused: dict[Node, str], nodes: list[Node], reason: str) -> None:
    for node in nodes:
        refused[node.args[0] if node.target is operator.getitem else node] = reason


def _compile(
    part: Part, compile_text: Compile, refused: dict[Node, str], report: Report
) -> PartRunner | None:
    """If Kiln rejects the part, adds the node that it blames to `refused`, or else all of them."""
    lines = part.lines()
    try:
        program = compile_text("\n".join(text for text, _ in lines))
    except kiln.Error as error:
        if error.code not in ("INVALID_ARGUMENT", "UNIMPLEMENTED"):
            raise
        place = re.match(r"\D*(\d+)\D+\d+: (.*)", str(error))
        culprit = lines[int(place[1]) - 1][1] if place and int(place[1]) <= len(lines) else None
        reason = f"Kiln rejects it: {place[2] if place and culprit else error}"
        _refuse(refused, [culprit] if culprit else list(part.nodes), reason)
        return None
    misses = sum(kernel.cache == "miss" for kernel in program.kernels)
    report.compiles += misses
    report.hits += len(program.kernels) - misses
    return PartRunner(part, program.load())


class _Assembler:
    def __init__(self, source: Graph, lowering: Lowering) -> None:
        self._lowering = lowering
        self._graph = Graph()
        self._graph.set_codegen(_BoxedCodeGen())
        self._values: dict[Node, Node] = {}
        self._symbols: dict[str, Node] = {}
        for node in source.find_nodes(op="placeholder"):
            self._values[node] = self._graph.placeholder(lowering.names[node])

    def assemble(self, steps: list[Part | Node], runners: dict[Part, Any]) -> Graph:
        for step in steps:
            if isinstance(step, Node):
                self._value(step)
            elif step in runners:
                self._launch(step, runners[step])
        return self._graph

    def _launch(self, part: Part, runner: PartRunner) -> None:
        def launch(*arguments: Any) -> Any:
            return runner(*arguments)

        inputs = [
            *map(self._value, [*part.tensors, *part.numbers]),
            *map(self._symbol, part.symbols),
        ]
        results = self._graph.call_function(launch, tuple(inputs))
        for i, node in enumerate(part.results):
            self._values[node] = self._graph.call_function(operator.getitem, (results, i))

    def _value(self, node: Node) -> Node:
        """Views, numbers and constants are made when they are first needed."""
        pending = [node]
        while pending:
            last = pending.pop()
            if last in self._values:
                continue
            if last in self._lowering.numbers and self._lowering.is_known_size(last):
                self._values[last] = self._size(size_of(value_of(last)))
            elif missing := [x for x in last.all_input_nodes if x not in self._values]:
                pending += [last, *reversed(missing)]
            else:
                self._values[last] = self._graph.node_copy(last, self._values.__getitem__)
        return self._values[node]

    def _size(self, size: Any) -> Node:
        names = sorted(symbols_in([size]))

        def compute_size(*values: int) -> int:
            return evaluate(size, dict(zip(names, values, strict=True)))

        return self._graph.call_function(compute_size, tuple(map(self._symbol, names)))

    def _symbol(self, name: str) -> Node:
        if name not in self._symbols:
            source = self._lowering.symbols[name]
            if isinstance(source, Node):
                self._symbols[name] = self._value(source)
            else:
                op, tensor, axis = source
                self._symbols[name] = self._graph.call_function(op, (self._value(tensor), axis))
        return self._symbols[name]
