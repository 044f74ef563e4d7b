"""No compiler: the C library's copy, on every core, of as many bytes as a workload must move."""

import os
import platform
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from bench.compare.candidates import Loaded
from bench.compare.tracing import Trace, aligned_empty

VERSION = " ".join(platform.libc_ver())
THREADS = len(os.sched_getaffinity(0))

pool = ThreadPoolExecutor(THREADS)


def copier(bytes_moved: int) -> Callable[[], None]:
    """Half of the bytes are read, and half written."""
    source, target = (aligned_empty((bytes_moved // 8,), "int32") for _ in range(2))
    source[:] = 1
    return partial(np.copyto, target, source)


def load(trace: Trace) -> Loaded:
    own, *others = (copier(trace.bytes_moved() // THREADS) for _ in range(THREADS))

    def launch() -> None:
        pending = [pool.submit(other) for other in others]
        own()
        for future in pending:
            future.result()

    return Loaded(launch, results=list)
