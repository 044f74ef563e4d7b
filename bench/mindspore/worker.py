"""The process that trains one model with one compiler."""

import os
from collections.abc import Callable
from statistics import median
from time import perf_counter

from bench.turns import repeat_for, serve
from examples.mindspore.train import trainer


class Worker:
    def __init__(self, name: str) -> None:
        self.step: Callable[[], float]

    def start(self, model: str, folder: str) -> float:
        """The seconds of the first step, with all compiling."""
        os.chdir(folder)
        self.step = trainer(model)
        start = perf_counter()
        self.step()
        return perf_counter() - start

    def losses(self, count: int) -> list[float]:
        return [self.step() for _ in range(count)]

    def time_steps(self, seconds: float) -> float:
        self.step()
        return median(repeat_for(self.step, seconds, 3))


if __name__ == "__main__":
    serve(Worker)
