"""One module per compiler, each imported only by the process that times it.

A module has `VERSION`, `load(trace) -> Loaded` and, if its compile time is compared,
`lower(trace)`, which returns a function that does the compile and nothing else.
"""

from collections.abc import Callable
from dataclasses import dataclass

from bench.compare.tracing import Array


@dataclass
class Loaded:
    """A compiled workload, bound to the trace's random inputs."""

    # Returns once the results are in memory.
    launch: Callable[[], object]
    # Launches once, and returns the results.
    results: Callable[[], list[Array]]
    # Memory that `launch` knows only by its address.
    keep_alive: object = None
