"""Gives each candidate a process of its own, which is stopped whenever it is not its turn.

So no idle thread pool spins on a core that another candidate is being timed on, while each pool
may spin as it likes between its own launches.
"""

import gc
import multiprocessing
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from time import perf_counter
from typing import Any


class Candidate:
    """Runs `module`, which must call `serve`, behind the command `prefix`."""

    def __init__(
        self,
        module: str,
        name: str,
        environment: Mapping[str, str] = {},
        prefix: Sequence[str] = (),
    ) -> None:
        self.name = name
        self.connection, theirs = multiprocessing.Pipe()
        threads = str(len(os.sched_getaffinity(0)))
        with theirs:
            self.process = subprocess.Popen(
                [*prefix, sys.executable, "-m", module, name, str(theirs.fileno())],
                env={**os.environ, "OMP_NUM_THREADS": threads, **environment},
                pass_fds=[theirs.fileno()],
                process_group=0,
            )

    def call(self, method: str, *arguments: object) -> Any:
        """Calls a method of the process's worker."""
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


def serve(make_worker: Callable[[str], object]) -> None:
    """Makes a worker from the candidate's name, and answers calls until the driver hangs up."""
    worker, driver = make_worker(sys.argv[1]), Connection(int(sys.argv[2]))
    gc.disable()
    with suppress(EOFError):
        while True:
            method, arguments = driver.recv()
            driver.send(getattr(worker, method)(*arguments))


def repeat_for(call: Callable[[], object], seconds: float, at_least: int) -> list[float]:
    """The seconds that each call took."""
    times: list[float] = []
    deadline = perf_counter() + seconds
    while len(times) < at_least or perf_counter() < deadline:
        start = perf_counter()
        call()
        times.append(perf_counter() - start)
    return times
