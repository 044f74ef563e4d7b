"""PyTorch's Inductor, called without Dynamo so that a launch pays for no guards."""

from functools import partial

import numpy as np
import torch
from torch._inductor import config, cpu_vec_isa
from torch.fx.experimental.proxy_tensor import make_fx

from bench.compare.candidates import Loaded
from bench.compare.reference import array_dialect
from bench.compare.tracing import DTYPES, Array, Trace

VERSION = f"torch {torch.__version__}, {cpu_vec_isa.pick_vec_isa()}"
DIALECT = array_dialect(
    torch,
    rsqrt=torch.rsqrt,
    erf=torch.erf,
    sigmoid=torch.sigmoid,
    cast=lambda x, dtype: x.to(getattr(torch, dtype)),
)

if not cpu_vec_isa.pick_vec_isa():
    raise RuntimeError("Inductor has found no vector instructions, and would write scalar code")
config.size_asserts = False
config.compile_threads = 1
torch.set_grad_enabled(False)


def load(trace: Trace) -> Loaded:
    def function(*inputs: torch.Tensor) -> list[torch.Tensor]:
        results = trace.replay(DIALECT, inputs)
        if not trace.in_place:
            return [result.contiguous() for result in results]
        for target, result in zip(inputs, results, strict=False):
            target.copy_(result)
        return []

    # NumPy's bfloat16 is not PyTorch's, so arrays cross as bytes.
    inputs = [
        torch.from_numpy(array.view(np.uint8)).view(getattr(torch, array.dtype.name))
        for array in trace.random_inputs()
    ]
    graph = make_fx(function, tracing_mode="fake")(*inputs)
    compiled = torch._inductor.compile(graph, inputs)

    def results() -> list[Array]:
        tensors = compiled(*inputs) or inputs[: len(trace.results)]
        return [
            x.flatten().view(torch.uint8).numpy().view(DTYPES[trace.result_dtype]).reshape(x.shape)
            for x in tensors
        ]

    return Loaded(partial(compiled, *inputs), results)
