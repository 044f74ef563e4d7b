"""Kiln: compiled by a server with an empty cache, and launched in this process."""

import atexit
import ctypes
import os
import tempfile
from collections.abc import Callable

from bench.compare.candidates import Loaded
from bench.compare.kiln_text import to_text
from bench.compare.locations import BUILT
from bench.compare.tracing import Array, Trace

VERSION = "this checkout"

library = ctypes.CDLL(str(BUILT / "bench/compare/libkiln_bench.so"))


def bind(name: str) -> Callable[..., None]:
    """Wraps a function of bridge.cc, each of which returns an error message or null."""
    function = library[name]
    function.restype = ctypes.c_char_p

    def call(*arguments: object) -> None:
        if error := function(*arguments):
            raise RuntimeError(error.decode())

    return call


cache = tempfile.TemporaryDirectory(prefix="kiln-bench-")
bind("KilnConnect")(os.fsencode(BUILT / "kiln-server"), os.fsencode(cache.name))
atexit.register(bind("KilnDisconnect"))


def lower(trace: Trace) -> Callable[[], None]:
    bind("KilnParse")(to_text(trace).encode())
    return bind("KilnCompile")


def load(trace: Trace) -> Loaded:
    lower(trace)()
    inputs = trace.random_inputs()
    outputs = trace.result_buffers(inputs)
    buffers = inputs if trace.in_place else inputs + outputs
    addresses = (ctypes.c_void_p * len(buffers))(*(x.ctypes.data for x in buffers))
    bind("KilnPrepare")(addresses, len(buffers))
    launch = bind("KilnLaunch")

    def results() -> list[Array]:
        launch()
        return outputs

    return Loaded(launch, results, keep_alive=buffers)
