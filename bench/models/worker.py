"""The process that holds one runtime's copy of a model."""

import os
import re
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

from bench.models.catalogue import Feeds
from bench.turns import repeat_for, serve


def memory_mib(field: str) -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


class Worker:
    def __init__(self, runtime: str) -> None:
        self.runtime = import_module(runtime)
        self.run: Callable[[Feeds], list[Any]]

    def _load(self, path: str, server: str) -> Callable[[Feeds], list[Any]]:
        if self.runtime.__name__ == "kiln":
            loaded = self.runtime.Client(server).compile(path).load()
            return lambda feeds: list(loaded.run(feeds).values())
        options = self.runtime.SessionOptions()
        options.intra_op_num_threads = len(os.sched_getaffinity(0))
        return partial(self.runtime.InferenceSession(path, options).run, None)

    def start(self, path: str, server: str, feeds: Feeds) -> dict[str, float]:
        """From the file to the first result."""
        before, start = memory_mib("VmRSS"), perf_counter()
        self.run = self._load(path, server)
        self.run(feeds)
        return {
            "ready_ms": (perf_counter() - start) * 1e3,
            "held_mib": memory_mib("VmRSS") - before,
            "peak_mib": memory_mib("VmHWM") - before,
        }

    def first_output(self, feeds: Feeds) -> Any:
        return self.run(feeds)[0]

    def time_runs(self, feeds: Feeds, seconds: float) -> float:
        self.run(feeds)
        return median(repeat_for(partial(self.run, feeds), seconds, 3))


if __name__ == "__main__":
    serve(Worker)
