"""XLA's CPU back end, through jax."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from bench.compare.candidates import Loaded
from bench.compare.reference import array_dialect
from bench.compare.tracing import DTYPES, Trace

VERSION = f"jax {jax.__version__}"
DIALECT = array_dialect(
    jax.numpy, rsqrt=jax.lax.rsqrt, erf=jax.lax.erf, sigmoid=jax.lax.logistic, cast=jax.numpy.astype
)

# Run in the calling thread, which saves a hand-over per launch.
jax.config.update("jax_cpu_enable_async_dispatch", False)


def lower(trace: Trace) -> Callable[[], Any]:
    donated = range(len(trace.results) if trace.in_place else 0)
    function = jax.jit(lambda *inputs: trace.replay(DIALECT, inputs), donate_argnums=donated)
    types = (jax.ShapeDtypeStruct(entry.value.shape, DTYPES[entry.dtype]) for entry in trace.inputs)
    compile_lowered: Callable[[], Any] = function.lower(*types).compile
    return compile_lowered


def load(trace: Trace) -> Loaded:
    compiled = lower(trace)()
    inputs = [jax.numpy.array(array) for array in trace.random_inputs()]

    def launch() -> Any:
        results = compiled(*inputs)
        results[0].block_until_ready()
        if trace.in_place:
            inputs[: len(results)] = results
        return results

    return Loaded(launch, lambda: [np.array(result) for result in launch()])
