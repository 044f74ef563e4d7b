"""The environment in which each candidate runs."""

import os

from bench.compare.locations import PEERS, TOOLCHAIN
from bench.turns import Candidate

# malloc keeps what is freed, so that a peer that allocates its results on every launch takes no
# page faults for them; and everybody's buffers are on huge pages.
MALLOC = f"arena_max=1 mmap_max=0 trim_threshold={1 << 40} hugetlb=1"

ENVIRONMENTS = {
    # The peers' environment has LLVM's OpenMP under the name of GNU's, which Kiln is built with.
    "kiln": {"LD_PRELOAD": str(TOOLCHAIN / "lib/libgomp.so.1")},
    "xla": {"JAX_PLATFORMS": "cpu"},
    "inductor": {
        # Without this, its test for vector instructions fails and it writes scalar code.
        "LD_PRELOAD": str(PEERS / "lib/libsleef.so"),
        "CXX": str(PEERS / "bin/g++"),
    },
    "onnxruntime": {},
}


def start(name: str) -> Candidate:
    environment = {
        **ENVIRONMENTS[name],
        "GLIBC_TUNABLES": ":".join(f"glibc.malloc.{setting}" for setting in MALLOC.split()),
        # Inductor writes the number of threads into its code.
        "TORCHINDUCTOR_CACHE_DIR": str(PEERS / "var/inductor" / str(len(os.sched_getaffinity(0)))),
    }
    return Candidate("bench.compare.worker", name, environment)
