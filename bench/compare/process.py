"""The environment in which each candidate runs."""

import os

from bench.compare.cases import Case
from bench.compare.locations import PEERS
from bench.turns import Candidate

# malloc keeps what is freed, so that a peer that allocates its results on every launch takes no
# page faults for them; and everybody's buffers are on huge pages.
MALLOC = f"arena_max=1 mmap_max=0 trim_threshold={1 << 40} hugetlb=1"

ENVIRONMENTS: dict[str, dict[str, str]] = {
    "kiln": {},
    "xla": {"JAX_PLATFORMS": "cpu"},
    "inductor": {
        # Without this, its test for vector instructions fails and it writes scalar code.
        "LD_PRELOAD": str(PEERS / "lib/libsleef.so"),
        "CXX": str(PEERS / "bin/g++"),
    },
    "onnxruntime": {},
    "static": {},
    "copy": {},
}
AVX2 = {
    "KILN_BENCH_TARGET": "cpu-avx2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
}


def takes_part(name: str, case: Case) -> bool:
    """ONNX Runtime has no setting that holds it to AVX2."""
    conditions = {"static": bool(case.symbols), "copy": case.is_large, "onnxruntime": not case.avx2}
    return conditions.get(name, True)


def start(name: str, avx2: bool = False) -> Candidate:
    # Inductor writes the number of threads into its code.
    inductor_cache = f"{len(os.sched_getaffinity(0))}{'-avx2' if avx2 else ''}"
    environment = {
        **ENVIRONMENTS[name],
        **(AVX2 if avx2 else {}),
        "GLIBC_TUNABLES": ":".join(f"glibc.malloc.{setting}" for setting in MALLOC.split()),
        "TORCHINDUCTOR_CACHE_DIR": str(PEERS / "var/inductor" / inductor_cache),
    }
    return Candidate("bench.compare.worker", name, environment)
