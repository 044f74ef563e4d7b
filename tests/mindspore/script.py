"""A job that runs each case named on its standard input, and answers with a line of JSON."""

import json
import os
import sys
from functools import partial

import mindspore as ms
import numpy as np
from export import flatten
from mindspore import nn, ops
from networks import CASES, Case, Function, WithGradients, labels

from examples.mindspore.train import trainer


def real(*shape):
    return ms.Tensor(np.random.default_rng(shape).standard_normal(shape, "float32"))


def train(model, layers=1, steps=5):
    step = trainer(model, layers)
    return [step() for _ in range(steps)]


class Accumulate(nn.Cell):
    """Reads an assignment's result, and the parameter's value before it."""

    def __init__(self):
        super().__init__()
        self.total = ms.Parameter(real(4, 8))

    def construct(self, x):
        before = self.total * 3
        return before, ops.assign_add(self.total, x * 2)


def assignment():
    ms.set_context(mode=ms.GRAPH_MODE)
    net = Accumulate()
    return [[y.asnumpy().tolist() for y in net(real(4, 8))] for _ in range(2)] + [
        net.total.asnumpy().tolist()
    ]


def transposed_twice():
    """AKG leaves both results wrong."""

    @ms.jit
    def function(x):
        y = ops.transpose(x * 2, (0, 2, 1, 3))
        return y, y.reshape(6, -1)

    return [y.asnumpy().ravel().tolist() for y in function(real(2, 4, 3, 5))]


def scaled(factor):
    """A kernel that no other factor shares."""

    @ms.jit
    def function(x):
        return ops.tanh(x * factor) * x

    return function(real(3, 5)).asnumpy().tolist()


def product():
    @ms.jit
    def function(x, w):
        return ops.tanh(ops.MatMul()(x * 0.1, w)).sum(0)

    return function(real(200, 96), real(96, 160)).asnumpy().tolist()


def unknown_sizes():
    ms.set_context(mode=ms.GRAPH_MODE)
    net = nn.SequentialCell(nn.Tanh(), nn.GELU(), nn.Softmax())
    net.set_inputs(ms.Tensor(shape=[None, 5], dtype=ms.float32))
    return [net(real(rows, 5)).asnumpy().sum(0).tolist() for rows in (2, 7)]


def added_ops(x):
    """Those that Kiln has MindSpore hand over, in their less usual forms."""
    norm = ops.LayerNorm(1, 1, epsilon=0.1)(x, ops.ones((4, 6)) * 2, ops.ones((4, 6)))[0]
    curved = ops.silu(x) + ops.sigmoid(30 * x) + ops.rsqrt(x * x + 1) + ops.relu(x)
    spread = ops.softmax(x, 0) + ops.log_softmax(x, 1) + ops.SquaredDifference()(x, x[0])
    return (norm + curved + spread + ops.div(x, x * x + 1) + (x >= 0) * x + x.mean()) / 8


def divisions(x, n):
    signed = n - 2
    rounded = ops.round(x * 4) * 2
    quotients = ops.Div()(signed * 7, n + 1), ops.Div()(x, x * 0)
    return rounded, quotients, signed % 3, x % -2, ops.Mod()(signed * 7, n + 1), signed != 0


CASES["added-ops"] = Case(partial(WithGradients, partial(Function, added_ops)), [real(3, 4, 6)])
CASES["divisions"] = Case(partial(Function, divisions), [real(3, 4), labels(5, 3, 4)])


def network(name):
    """Two calls of one of the importer's networks, and then its weights."""
    ms.set_context(mode=ms.GRAPH_MODE)
    ms.set_seed(1)
    case = CASES[name]
    net = case.make().set_train(case.trains)
    results = [net(*map(ms.Tensor, case.inputs)) for _ in range(2)], list(net.get_parameters())
    return [array.astype(float).tolist() for array in flatten(results)]


def network_names():
    return list(CASES)


def join_cluster():
    ms.communication.init("mccl")


def set_context(**settings):
    ms.set_context(**settings)


def set_variable(name, value):
    os.environ[name] = value


if __name__ == "__main__":
    for line in sys.argv[1:] or sys.stdin:
        case, keywords = json.loads(line)
        print("result", json.dumps(globals()[case](**keywords)), flush=True)
