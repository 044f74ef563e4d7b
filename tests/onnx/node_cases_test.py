"""ONNX's own node cases, in one process and on one server."""

import re

import numpy as np
import onnx
import pytest
from node_cases import all_cases, as_array, with_constant_shapes

import kiln

DOCUMENTED_REFUSAL = re.compile("no random numbers|count_include_pad are ambiguous")


def run(client, case):
    model, feeds = with_constant_shapes(case)
    loaded = client.compile(model).load()
    return list(loaded.run({name: np.asarray(value) for name, value in feeds.items()}).values())


def compare(case, outputs):
    for got, wanted in zip(outputs, map(as_array, case.data_sets[0][1]), strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if got.dtype.kind in "biu":
            np.testing.assert_array_equal(got, wanted)
            continue
        # Two last places for half types, as ONNX's runner gives bfloat16: NumPy rounds each step.
        rtol = max(case.rtol, {"bfloat16": 2**-6, "float16": 2**-9}.get(got.dtype.name, 0))
        np.testing.assert_allclose(got.astype(float), wanted.astype(float), rtol, case.atol)


def is_owed(case, ops):
    """Whether docs/onnx.md promises all that the case uses."""
    graph = case.model.graph
    types = {v.type.tensor_type.elem_type for v in [*graph.input, *graph.output]}
    ordinary = {*range(1, 14), onnx.TensorProto.BFLOAT16} - {onnx.TensorProto.STRING}
    return types <= ordinary and all(node.op_type in ops for node in graph.node)


@pytest.fixture(scope="module")
def documented_ops():
    with open("docs/onnx.md") as page:
        table = page.read().split("## Ops")[1].split("\n\n")[1]
    return set(table.replace("`", " ").split())


def test_node_cases(client, documented_ops):
    cases = all_cases()
    faults, passed = [], []
    for case in cases:
        try:
            compare(case, run(client, case))
            passed.append(case)
        except AssertionError as error:
            faults.append(f"WRONG {case.name}: {str(error)[:300]}")
        except kiln.Error as error:
            if is_owed(case, documented_ops) and not DOCUMENTED_REFUSAL.search(str(error)):
                faults.append(f"REFUSED {case.name}: {error}")
    owed, kept = (sum(is_owed(c, documented_ops) for c in some) for some in (cases, passed))
    print(f"{kept} of {owed} cases of the listed ops pass, and {len(passed) - kept} others")
    assert not faults, "\n".join(faults)
    assert kept > 1400
