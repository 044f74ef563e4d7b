"""What torch.compile calls with each graph that dynamo captures."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._guards import TracingContext
from torch.fx import GraphModule

import kiln
from kiln.torch._decompositions import decompositions
from kiln.torch._graph import compile_graph
from kiln.torch._rewrites import partition, rewrite


@functools.cache
def _default_client() -> kiln.Client:
    """A job does not die of its server's absence, unless $KILN_FALLBACK says so."""
    return kiln.Client(fallback=None if os.environ.get("KILN_FALLBACK") else "local")


def backend(
    module: GraphModule,
    inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """The options are `client`, a kiln.Client, and `flags`. Inductor's `mode` is ignored."""
    settings = dict(options or {})
    client, flags = settings.pop("client", None), settings.pop("flags", "")
    if settings:
        raise kiln.Error(f"there is no option {next(iter(settings))!r}, only 'client' and 'flags'")
    _check_devices(module, inputs)
    compile_text = functools.partial((client or _default_client()).compile, flags=flags)
    mutates = False

    def compile_backward(graph: GraphModule, _: Sequence[Any]) -> Any:
        rewrite(graph.graph)
        return compile_graph(graph, compile_text)

    def compile_forward(graph: GraphModule, examples: Sequence[Any]) -> Any:
        nonlocal mutates
        mutates = any(x.mutates_data for x in TracingContext.get().fw_metadata.input_info)
        return compile_backward(graph, examples)

    compiled: Callable[..., Any] = aot_autograd(
        fw_compiler=compile_forward,
        bw_compiler=compile_backward,
        decompositions=decompositions(),
        partition_fn=partition,
        keep_inference_input_mutations=True,
    )(module, inputs)
    return _guard_aliases(compiled, module, inputs) if mutates else compiled


def _check_devices(module: GraphModule, inputs: Sequence[Any]) -> None:
    for node, value in zip(module.graph.find_nodes(op="placeholder"), inputs, strict=False):
        if isinstance(value, torch.Tensor) and value.device.type != "cpu":
            raise kiln.Error(
                f"the kiln backend runs only on the CPU, and {node.name} is on {value.device}"
            )


def _guard_aliases(
    compiled: Callable[..., Any], module: GraphModule, examples: Sequence[Any]
) -> Callable[..., Any]:
    """Runs a call eagerly if inputs share memory that did not when traced, which torch ignores.

    The traced graph does its writes last, so it would read stale values through the alias.
    """
    places = [i for i, x in enumerate(examples) if type(x) in _PLAIN and x.layout == torch.strided]

    def first_sharers(inputs: Sequence[Any]) -> list[int]:
        first: dict[int, int] = {}
        return [first.setdefault(torch._C._storage_id(inputs[i]), i) for i in places]

    traced = first_sharers(examples)

    def run(*inputs: Any) -> Any:
        return (compiled if first_sharers(inputs) in (places, traced) else module)(*inputs)

    guarded: Callable[..., Any] = torch.compiler.disable(run)
    return guarded


_PLAIN = (torch.Tensor, torch.nn.Parameter, torch._subclasses.FakeTensor)
