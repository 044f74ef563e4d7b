"""Times real kernels, from MindSpore's kernel-info files, beside a copy of the same bytes."""

import json
import math
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

import kiln
from bench.compare.candidates.copy import copier
from bench.compare.results import CorpusKernel
from bench.compare.tracing import Array, aligned_empty
from bench.turns import repeat_for

# Below this a launch is mostly its call; above, a whole run would take minutes.
BYTES_MOVED = range(64 << 10, 16 << 20)
SECONDS = 0.003
MIN_LAUNCHES = 4
# The speed of these is oneDNN's, and no bandwidth bounds it.
LIBRARY_OPS = ("MatMul", "Conv")
# A kernel is of the first kind that it has an op of, by a part of the op's name.
KINDS = {
    "gather or scatter": ("Gather", "Scatter", "Segment"),
    "transpose": ("Transpose", "TransData", "LayoutTransform"),
    "reduction": ("Reduce", "Argm", "ElemAny"),
    "transcendental": ("Exp", "Log", "Tanh", "Erf", "Pow", "Sin", "Cos", "tan"),
    "division or root": ("Div", "Sqrt", "Rsqrt", "Reciprocal", "Mod"),
}


def kind_of(ops: Sequence[dict[str, Any]]) -> str:
    names = {op["name"] for op in ops if not op["name"].startswith(("Expand", "Logical"))}
    for kind, parts in KINDS.items():
        if any(part in name for part in parts for name in names):
            return kind
    return "arithmetic"


def buffer_for(spec: kiln.TensorSpec) -> Array:
    """Real numbers are near 1, and integers are 0, which is an index into anything."""
    size = math.prod(map(int, spec.shape))
    words = aligned_empty((size * spec.dtype.itemsize // 4 + 1,), "int32")
    array = words.view(np.uint8)[: size * spec.dtype.itemsize].view(spec.dtype)
    period = np.zeros(1021) if spec.dtype.kind in "iu" else np.linspace(0.5, 1.5, 1021)
    array[:] = np.resize(period.astype(spec.dtype), size)
    return array


@cache
def copy_seconds(bytes_moved: int) -> float:
    return min(repeat_for(copier(bytes_moved), SECONDS, MIN_LAUNCHES))


def time_kernel(file: Path, program: kiln.Program) -> CorpusKernel | None:
    ops = json.loads(file.read_bytes())["op_desc"]
    specs = program.inputs + program.outputs
    is_symbolic = any(isinstance(size, str) for x in specs for size in x.shape)
    if is_symbolic or any(part in op["name"] for part in LIBRARY_OPS for op in ops):
        return None
    moved = sum(math.prod(map(int, x.shape)) * x.dtype.itemsize * (1 + x.updated) for x in specs)
    if moved not in BYTES_MOVED:
        return None
    buffers = [buffer_for(spec) for spec in specs]
    shapes = [tuple(map(int, x.shape)) for x in program.inputs]
    launcher = program.load(threads=1).prepare(shapes, threads=1)
    launch = partial(launcher.launch, *(x.ctypes.data for x in buffers))
    seconds = min(repeat_for(launch, SECONDS, MIN_LAUNCHES))
    return CorpusKernel(str(file), kind_of(ops), moved, seconds, copy_seconds(moved))


def distinct_programs(folders: Sequence[Path]) -> Iterator[tuple[Path, kiln.Program]]:
    seen: set[tuple[str, ...]] = set()
    with tempfile.TemporaryDirectory() as folder, kiln.Client(cache_dir=folder) as client:
        for file in sorted(x for top in folders for x in top.rglob("*.*") if x.is_file()):
            try:
                program = client.compile(file)
            except kiln.Error as error:
                print(f"left out: {error}", file=sys.stderr)
                continue
            keys = tuple(kernel.key for kernel in program.kernels)
            if keys not in seen:
                seen.add(keys)
                yield file, program


def time_corpus(folders: Sequence[Path]) -> list[CorpusKernel]:
    """The furthest from the bandwidth limit come first."""
    timed = (time_kernel(file, program) for file, program in distinct_programs(folders))
    return sorted(filter(None, timed), key=lambda kernel: -kernel.distance)
