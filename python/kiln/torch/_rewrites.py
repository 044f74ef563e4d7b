"""Changes to ATen graphs that keep their meaning and move less memory."""

from typing import Any

import torch
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.fx import Graph, GraphModule, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq

from kiln.torch._layouts import Layout
from kiln.torch._lowering import aten, value_of

# Below this many elements, an op of torch's costs more than it saves.
_LARGE_TABLE = 1 << 22
_TRANSPOSES = (aten.t.default, aten.transpose.int, aten.permute.default)


def partition(joint: GraphModule, inputs: Any, **options: Any) -> tuple[GraphModule, GraphModule]:
    """Splits a step into its forward and its backward."""
    forward, backward = min_cut_rematerialization_partition(joint, inputs, **options)
    if len(_calls(forward.graph, aten.convolution.default)) > 1:
        _save_channels_last(forward.graph, backward.graph, options["num_fwd_outputs"])
    return forward, backward


def rewrite(graph: Graph) -> None:
    # Tracing has already checked these.
    for node in _calls(graph, aten._assert_tensor_metadata.default):
        graph.erase_node(node)
    for node in _calls(graph, aten.add.Tensor):
        _add_rows_in_place(graph, node)


def _calls(graph: Graph, op: Any) -> list[Node]:
    return list(graph.find_nodes(op="call_function", target=op))


def _clone(graph: Graph, node: Node, layout: torch.memory_format, value: torch.Tensor) -> Node:
    clone = graph.call_function(aten.clone.default, (node,), {"memory_format": layout})
    clone.meta["val"] = value
    return clone


def _save_channels_last(forward: Graph, backward: Graph, user_outputs: int) -> None:
    """Kiln convolves images channels-last, and only the backward sees those that are saved.

    Within a program, a clone costs nothing.
    """
    output = forward.output_node()
    results = list(output.args[0])
    readers = {node.name: node for node in backward.find_nodes(op="placeholder")}
    for i in range(user_outputs, len(results)):
        saved, reader = results[i], readers.get(results[i].name)
        if reader is None or saved.target not in (aten.convolution.default, aten.relu.default):
            continue
        image = value_of(saved)
        layout = Layout.dense(image)
        if image.dim() != 4 or layout is None or list(layout.order) != sorted(layout.order):
            continue
        with image.fake_mode:
            twin = torch.empty_like(image, memory_format=torch.channels_last)
        with forward.inserting_after(saved):
            results[i] = _clone(forward, saved, torch.channels_last, twin)
        with backward.inserting_before(min(reader.users, default=backward.output_node())):
            restored = _clone(backward, reader, torch.contiguous_format, image)
        for user in [user for user in reader.users if user is not restored]:
            user.replace_input_with(reader, restored)
        reader.meta["val"] = twin
    output.args = (tuple(results),)


def _add_rows_in_place(graph: Graph, total: Node) -> None:
    """An embedding that is tied to the output layer adds a few rows to that layer's gradient.

    Written as a sum, that takes two more tables of the vocabulary's size.
    """
    if total.kwargs or len(total.all_input_nodes) != 2:
        return
    dense, sparse = sorted(total.all_input_nodes, key=lambda x: x.target is aten.index_put.default)
    if sparse.target is not aten.index_put.default or sparse.args[3:] != (True,):
        return
    zeros = sparse.args[0]
    if zeros.target is not aten.full.default or zeros.args[1] != 0 or len(sparse.users) > 1:
        return
    owner = dense
    while owner.target in _TRANSPOSES and len(owner.users) == 1:
        owner = owner.args[0]
    if owner.target is not aten.mm.default or len(owner.users) > 1:
        return
    table = value_of(total)
    if not statically_known_true(table.numel() >= _LARGE_TABLE) or not all(
        x.dtype == table.dtype
        and statically_known_true(sym_eq((*x.shape, *x.stride()), (*table.shape, *table.stride())))
        for x in map(value_of, (dense, sparse))
    ):
        return
    total.target, total.args = aten.index_put_.default, (dense, *sparse.args[1:])
    graph.erase_node(sparse)
