"""The process that holds one candidate, and times it on request."""

import gc
import importlib
import resource
import statistics
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from time import perf_counter

from bench.compare.candidates import Loaded
from bench.compare.tracing import Array
from bench.compare.workloads import Case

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

    def launch_for(self, seconds: float, at_least: int) -> list[float]:
        launch = self.loaded.launch
        times: list[float] = []
        deadline = perf_counter() + seconds
        while len(times) < at_least or perf_counter() < deadline:
            start = perf_counter()
            launch()
            times.append(perf_counter() - start)
        return times

    def time_launches(self, seconds: float) -> tuple[float, float]:
        """The median seconds, and the mean page faults, of a launch once all is warm."""
        self.launch_for(seconds / 3, 1)
        faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        times = self.launch_for(seconds, MIN_LAUNCHES)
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


def serve(candidate: str, driver: Connection) -> None:
    worker = Worker(candidate)
    gc.disable()
    with suppress(EOFError):
        while True:
            method, arguments = driver.recv()
            driver.send(getattr(worker, method)(*arguments))


if __name__ == "__main__":
    serve(sys.argv[1], Connection(int(sys.argv[2])))
