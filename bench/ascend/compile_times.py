"""Times a cold compile through a server beside Huawei's compiler alone, on the same MLIR."""

import contextlib
import math
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from bench.ascend import KILN, TARGET

MODULE_SEPARATOR = "\n// -----\n"
VENDOR_FLAGS = [
    f"--target={TARGET}",
    *(f"--enable-{stage}-compile=true" for stage in ("hfusion", "triton-kernel", "hivm")),
]


class Times(NamedTuple):
    """The least seconds of any round. Kiln's include its runs of the vendor's compiler."""

    kiln: float = math.inf
    vendor: float = math.inf


def seconds(*command: str | Path) -> float:
    start = time.perf_counter()
    subprocess.run(command, capture_output=True, check=True)
    return time.perf_counter() - start


@contextlib.contextmanager
def empty_server() -> Iterator[str]:
    """Yields the option that names it. It has already read the toolchain, as a server does once."""
    with tempfile.TemporaryDirectory() as cache:
        command = [
            str(KILN),
            "serve",
            "--listen=127.0.0.1:0",
            "--workers=1",
            f"--cache-dir={cache}",
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                option = f"--server={server.stdout.readline().split()[-1]}"
                first = Path(cache) / "first.kiln"
                first.write_text("graph(x: float32[8]) { return Neg(x) }")
                seconds(KILN, "compile", first, option, f"--target={TARGET}")
                yield option
            finally:
                server.terminate()


def time_vendor(graph: Path) -> float:
    out = graph.with_suffix("")
    seconds(KILN, "compile", graph, f"--target={TARGET}", "--emit=source", f"--out={out}")
    module, total = out / "module.txt", 0.0
    for source in out.rglob("*.mlir"):
        for text in source.read_text().split(MODULE_SEPARATOR):
            module.write_text(text)
            total += seconds("bishengir-compile", module, "-o", out / "kernel.o", *VENDOR_FLAGS)
    return total


def time_compiles(graphs: Sequence[Path], rounds: int) -> list[Times]:
    best = [Times()] * len(graphs)
    for _ in range(rounds):
        with empty_server() as server:
            # Starting the command and connecting are no part of a compile.
            start_up = min(seconds(KILN, "stats", server) for _ in range(5))
            for i, graph in enumerate(graphs):
                kiln = seconds(KILN, "compile", graph, server, f"--target={TARGET}") - start_up
                best[i] = Times(min(best[i].kiln, kiln), min(best[i].vendor, time_vendor(graph)))
    return best
