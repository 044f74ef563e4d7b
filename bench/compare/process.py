"""Gives each candidate a process of its own, which is stopped whenever it is not its turn.

So no idle thread pool spins on a core that another candidate is being timed on, while each pool
may spin as it likes between its own launches.
"""

import multiprocessing
import os
import signal
import subprocess
import sys
from typing import Any

from bench.compare.locations import PEERS, TOOLCHAIN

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


class Candidate:
    def __init__(self, name: str) -> None:
        self.name = name
        self.connection, theirs = multiprocessing.Pipe()
        threads = str(len(os.sched_getaffinity(0)))
        environment = {
            **os.environ,
            **ENVIRONMENTS[name],
            "GLIBC_TUNABLES": ":".join(f"glibc.malloc.{setting}" for setting in MALLOC.split()),
            "OMP_NUM_THREADS": threads,
            # Inductor writes the number of threads into its code.
            "TORCHINDUCTOR_CACHE_DIR": str(PEERS / "var/inductor" / threads),
        }
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "bench.compare.worker", name, str(theirs.fileno())],
                env=environment,
                pass_fds=[theirs.fileno()],
                process_group=0,
            )

    def call(self, method: str, *arguments: object) -> Any:
        """Calls a method of the process's Worker."""
        os.killpg(self.process.pid, signal.SIGCONT)
        try:
            self.connection.send((method, arguments))
            result = self.connection.recv()
        except (EOFError, ConnectionError):
            raise SystemExit(f"{self.name} failed in {method}") from None
        os.killpg(self.process.pid, signal.SIGSTOP)
        return result

    def close(self) -> None:
        self.connection.close()
        os.killpg(self.process.pid, signal.SIGCONT)
        self.process.wait()
