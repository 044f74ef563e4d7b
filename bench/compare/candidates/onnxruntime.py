"""ONNX Runtime, with bound buffers and every graph optimisation.

It fuses only the patterns that exporters write, so the graph is spelled their way: a normalisation
or a GELU divides where the workload multiplies.
"""

import math
import os
from functools import partial
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnx.helper import np_dtype_to_tensor_dtype as element_type

from bench.compare.candidates import Loaded
from bench.compare.tracing import DTYPES, Array, Dialect, Trace

VERSION = f"onnxruntime {onnxruntime.__version__}"
SAME_OPERANDS = (
    "Add",
    "Sub",
    "Div",
    "Equal",
    "Sqrt",
    "Exp",
    "Log",
    "Erf",
    "Sigmoid",
    "Greater",
    "Abs",
    "Tanh",
)


class GraphWriter:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        # Square roots that stand for their reciprocals.
        self.divisors: set[str] = set()

    def constant(self, array: Array) -> str:
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return str(self.constants[-1].name)

    def node(self, op: str, *operands: str | float, **attributes: Any) -> str:
        names = [x if isinstance(x, str) else self.constant(np.array(x, "f")) for x in operands]
        result = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, names, [result], **attributes))
        return result

    def rsqrt(self, x: str) -> str:
        root = self.node("Sqrt", x)
        self.divisors.add(root)
        return root

    def mul(self, x: str, y: str | float) -> str:
        if y == math.sqrt(0.5):
            return self.node("Div", x, math.sqrt(2))
        return self.node("Div" if y in self.divisors else "Mul", x, y)

    def dialect(self) -> Dialect:
        return {
            **{op.lower(): partial(self.node, op) for op in SAME_OPERANDS},
            "mul": self.mul,
            "rsqrt": self.rsqrt,
            "maximum": lambda x, floor: (
                self.node("Max", x, floor) if floor else self.node("Relu", x)
            ),
            "log1p": lambda x: self.node("Log", self.node("Add", x, 1)),
            "transpose": partial(self.node, "Transpose"),
            "cast": lambda x, dtype: self.node("Cast", x, to=element_type(DTYPES[dtype])),
            "select": partial(self.node, "Where"),
            "square": lambda x: self.node("Pow", x, 2),
            "iota": lambda length: self.constant(np.arange(length, dtype=np.int32)),
            "sum": lambda x, axis: self.node("ReduceSum", x, self.constant(np.array([axis]))),
            "mean": lambda x, axis: self.node("ReduceMean", x, axes=[axis]),
            "max": lambda x, axis: self.node("ReduceMax", x, axes=[axis]),
        }


def describe(buffers: dict[str, Array]) -> list[onnx.ValueInfoProto]:
    return [
        helper.make_tensor_value_info(name, element_type(x.dtype), x.shape)
        for name, x in buffers.items()
    ]


def load(trace: Trace) -> Loaded:
    arrays = trace.random_inputs()
    buffers = trace.result_buffers(arrays)
    writer = GraphWriter()
    inputs = {f"x{i}": array for i, array in enumerate(arrays)}
    outputs = dict(zip(trace.replay(writer.dialect(), list(inputs)), buffers, strict=True))
    graph = helper.make_graph(
        writer.nodes, "workload", describe(inputs), describe(outputs), writer.constants
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    binding = session.io_binding()
    for bind, named in ((binding.bind_input, inputs), (binding.bind_output, outputs)):
        for name, x in named.items():
            bind(name, "cpu", 0, element_type(x.dtype), x.shape, x.ctypes.data)
    launch = partial(session.run_with_iobinding, binding)

    def results() -> list[Array]:
        launch()
        return buffers

    return Loaded(launch, results, keep_alive=arrays)
