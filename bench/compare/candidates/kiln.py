"""Kiln's Python package: compiled by a server with an empty cache, and launched in this process."""

import os
import tempfile
from collections.abc import Callable
from functools import partial

import kiln
from bench.compare.candidates import Loaded
from bench.compare.kiln_text import to_text
from bench.compare.tracing import Array, Trace

VERSION = f"kiln {kiln.__version__}"
TARGET = os.environ.get("KILN_BENCH_TARGET", "cpu")

cache = tempfile.TemporaryDirectory(prefix="kiln-bench-")
os.environ.pop("KILN_SERVER", None)
client = kiln.Client(cache_dir=cache.name)


def lower(trace: Trace) -> Callable[[], None]:
    text = to_text(trace)

    def compile_cold() -> None:
        if any(kernel.cache != "miss" for kernel in client.compile(text, TARGET).kernels):
            raise RuntimeError("a compile that should be cold met the cache")

    return compile_cold


def load(trace: Trace) -> Loaded:
    inputs = trace.random_inputs()
    outputs = trace.result_buffers(inputs)
    buffers = inputs if trace.in_place else inputs + outputs
    launcher = client.compile(to_text(trace), TARGET).load().prepare(x.shape for x in inputs)
    launch = partial(launcher.launch, *(x.ctypes.data for x in buffers))

    def results() -> list[Array]:
        launch()
        return outputs

    return Loaded(launch, results, keep_alive=buffers)
