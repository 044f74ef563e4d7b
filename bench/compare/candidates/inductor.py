"""PyTorch's Inductor, called without Dynamo so that a launch pays for no guards."""

from functools import partial

import torch
from torch._inductor import config, cpu_vec_isa
from torch._inductor.utils import run_and_get_code
from torch.fx.experimental.proxy_tensor import make_fx

from bench.compare.candidates import Loaded
from bench.compare.reference import array_dialect
from bench.compare.tracing import Array, Trace

VERSION = f"torch {torch.__version__}, {cpu_vec_isa.pick_vec_isa()}"
DIALECT = array_dialect(torch, rsqrt=torch.rsqrt, erf=torch.erf, sigmoid=torch.sigmoid)

config.size_asserts = False
config.compile_threads = 1
torch.set_grad_enabled(False)


def load(trace: Trace) -> Loaded:
    def function(*inputs: torch.Tensor) -> list[torch.Tensor]:
        results = trace.replay(DIALECT, inputs)
        if not trace.in_place:
            return results
        for target, result in zip(inputs, results, strict=False):
            target.copy_(result)
        return []

    inputs = [torch.from_numpy(array) for array in trace.random_inputs()]
    graph = make_fx(function, tracing_mode="fake")(*inputs)
    compiled, sources = run_and_get_code(torch._inductor.compile, graph, inputs)
    if not any("at::vec::Vectorized" in source for source in sources):
        raise RuntimeError(f"Inductor's code is not vectorised ({VERSION})")

    def results() -> list[Array]:
        tensors = compiled(*inputs) or inputs[: len(trace.results)]
        return [tensor.numpy() for tensor in tensors]

    return Loaded(partial(compiled, *inputs), results)
