"""ONNX's own node cases, in the form that a compiler needs."""

import warnings

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

# The inputs that decide a shape, which the cases feed at run time.
SHAPE_INPUTS = {
    "ConstantOfShape": [0],
    "Dropout": [1, 2],
    "Pad": [1, 3],
    "Range": [0, 1, 2],
    "Slice": [1, 2, 3, 4],
    "If": [0],
    **{f"{name}Window": [0] for name in ("Blackman", "Hamming", "Hann")},
    **dict.fromkeys(["CumSum", "Expand", "OneHot", "Reshape", "Split", "Tile"], (1,)),
    **dict.fromkeys(["Squeeze", "Unsqueeze", "Reduce", "CenterCropPad", "AffineGrid"], (1,)),
}


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def shape_inputs(graph):
    """The values from which any shape follows."""
    names = set()
    for node in reversed(graph.node):
        op = "Reduce" if node.op_type.startswith("Reduce") else node.op_type
        names |= {name for i, name in enumerate(node.input) if i in SHAPE_INPUTS.get(op, [])}
        if names & set(node.output) and op not in ("Shape", "Size"):
            names |= set(node.input[:1] if op == "CastLike" else node.input)
        names.discard("")
    return names


def with_constant_shapes(case):
    """The model, with the inputs that decide a shape as initializers, and the other inputs."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    values, _ = case.data_sets[0]
    feeds = {i.name: as_array(value) for i, value in zip(model.graph.input, values, strict=False)}
    for name in shape_inputs(model.graph) & set(feeds):
        if isinstance(feeds[name], np.ndarray | np.generic):
            model.graph.initializer.append(
                numpy_helper.from_array(np.asarray(feeds.pop(name)), name)
            )
    return model, feeds


def all_cases():
    with warnings.catch_warnings(action="ignore"):
        return collect_testcases()
