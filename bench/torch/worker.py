"""The process in which one backend trains one model."""

from collections import Counter
from functools import partial
from statistics import median
from time import perf_counter
from typing import Any

import torch
from bench.models.worker import memory_mib
from bench.torch.models import MODELS
from bench.turns import repeat_for, serve


def matmul_seconds(shapes: list[Any], fast: bool) -> float:
    """The time of those products in torch's BLAS, or in oneDNN through Kiln."""
    total = 0.0
    for (left, right), count in Counter(shapes).items():
        a, b = (torch.empty_strided(*layout).normal_() for layout in (left, right))
        torch.compiler.reset()
        product = torch.compile(lambda a, b: a @ b, backend="kiln" if fast else "eager")
        product(a, b)
        total += count * median(repeat_for(partial(product, a, b), 0.01, 3))
    return total


class Worker:
    def __init__(self, backend: str) -> None:
        self.backend = backend

    def start(self, name: str, symbolic: bool) -> dict[str, float]:
        torch.manual_seed(0)
        model = MODELS[name]
        module = model.build().train()
        self.batch = model.batch(*model.size)
        self.optimizer = torch.optim.AdamW(module.parameters(), lr=1e-5, fused=True)
        self.module = torch.compile(module, backend=self.backend, dynamic=symbolic)
        start = perf_counter()
        loss = self.step()
        return {"first_step_s": perf_counter() - start, "loss": loss}

    def step(self) -> float:
        loss = self.module(**self.batch).loss
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        return float(loss.detach())

    def time_steps(self, seconds: float) -> float:
        self.step()
        return median(repeat_for(self.step, seconds, 2))

    def peak_mib(self) -> float:
        return memory_mib("VmHWM")

    def matmul_gain(self) -> float:
        """The seconds that oneDNN would save on the products that a step asks of torch."""
        with torch.profiler.profile(record_shapes=True) as profile:
            self.step()
        first_operands = {"aten::mm": 0, "aten::bmm": 0, "aten::addmm": 1}
        shapes = []
        for event in profile.events():
            if (first := first_operands.get(event.name)) is not None:
                layouts = zip(event.input_shapes, event.structured_input_strides, strict=True)
                shapes.append(tuple((tuple(a), tuple(b)) for a, b in layouts)[first : first + 2])
        return matmul_seconds(shapes, fast=False) - matmul_seconds(shapes, fast=True)


if __name__ == "__main__":
    serve(Worker)
