"""The process that holds one candidate, and times it on request."""

import gc
import importlib
import resource
import statistics
from time import perf_counter

from bench.compare.candidates import Loaded
from bench.compare.cases import Case
from bench.compare.tracing import Array
from bench.turns import repeat_for, serve

MIN_LAUNCHES = 3


class Worker:
    def __init__(self, candidate: str) -> None:
        self.module = importlib.import_module(f"bench.compare.candidates.{candidate}")
        self.loaded: Loaded

    def version(self) -> str:
        return str(self.module.VERSION)

    def load(self, case: Case) -> None:
        self.loaded = self.module.load(case.trace())
        gc.collect()

    def results(self) -> list[Array]:
        return self.loaded.results()

    def time_launches(self, seconds: float) -> tuple[float, float]:
        """The median seconds, and the mean page faults, of a launch once all is warm."""
        repeat_for(self.loaded.launch, seconds / 3, 1)
        faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        times = repeat_for(self.loaded.launch, seconds, MIN_LAUNCHES)
        faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt - faults
        return statistics.median(times), faults / len(times)

    def time_compiles(self, cases: list[Case]) -> list[float]:
        times = []
        for case in cases:
            compile_case = self.module.lower(case.trace())
            start = perf_counter()
            compile_case()
            times.append(perf_counter() - start)
        return times


if __name__ == "__main__":
    serve(Worker)
