"""Kiln: compiled by a server with an empty cache, and launched in this process."""

import atexit
import ctypes
import os
import tempfile
from collections.abc import Callable
from functools import partial

from bench.compare.candidates import Loaded
from bench.compare.locations import BUILT
from bench.compare.tracing import Array, Dialect, Trace

VERSION = "this checkout"
SAME_OPERANDS = (
    "Add",
    "Sub",
    "Mul",
    "Div",
    "Equal",
    "Select",
    "Sqrt",
    "Rsqrt",
    "Exp",
    "Log",
    "Erf",
    "Sigmoid",
)


def to_text(trace: Trace) -> str:
    lines: list[str] = []

    def node(op: str, *operands: object) -> str:
        lines.append(f"t{len(lines)} = {op}({', '.join(map(str, operands))})")
        return f"t{len(lines) - 1}"

    def reduce(op: str, x: str, axis: int) -> str:
        return node(op, x, f"axis=[{axis + 2}]", "keep_dims=true")

    dialect: Dialect = {
        **{op.lower(): partial(node, op) for op in SAME_OPERANDS},
        **{op.lower(): partial(reduce, f"Reduce{op}") for op in ("Sum", "Mean", "Max")},
        "square": lambda x: node("Mul", x, x),
        "iota": lambda n: node("Cast", node("Iota", f"shape=[{n}]", "axis=0"), "dst_type=int32"),
    }
    names = [f"x{i}" for i in range(len(trace.inputs))]
    results = trace.replay(dialect, names)
    if trace.in_place:
        lines += [f"update x{i} = {result}" for i, result in enumerate(results)]
    else:
        lines.append(f"return {', '.join(results)}")
    inputs = (f"x{i}: {x.dtype}{list(x.value.shape)}" for i, x in enumerate(trace.inputs))
    return f"graph workload({', '.join(inputs)}) {{\n" + "".join(f"  {x}\n" for x in lines) + "}\n"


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
