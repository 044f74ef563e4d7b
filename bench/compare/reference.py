"""The float64 answer that every candidate must match before it is timed."""

import math
import operator
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from bench.compare.tracing import DTYPES, Array, Dialect, Trace

# Of each element's own size, plus that of a typical element of its tensor.
TOLERANCES = {"float32": 3e-5, "float16": 2**-10, "bfloat16": 2**-7}


def array_dialect(module: ModuleType, **rest: Callable[..., Any]) -> Dialect:
    """What NumPy, jax.numpy and torch spell alike, and `rest`."""
    return {
        "add": operator.add,
        "sub": operator.sub,
        "mul": operator.mul,
        "div": operator.truediv,
        "equal": operator.eq,
        "greater": operator.gt,
        "maximum": lambda x, floor: module.clip(x, floor, None),
        "transpose": lambda x: x.T,
        "abs": module.abs,
        "tanh": module.tanh,
        "log1p": module.log1p,
        "select": module.where,
        "square": module.square,
        "sqrt": module.sqrt,
        "exp": module.exp,
        "log": module.log,
        "iota": lambda length: module.arange(length, dtype=module.int32),
        "sum": lambda x, axis: module.sum(x, axis, keepdims=True),
        "mean": lambda x, axis: module.mean(x, axis, keepdims=True),
        "max": lambda x, axis: module.amax(x, axis, keepdims=True),
        **rest,
    }


def erf(x: Array) -> Array:
    return np.fromiter(map(math.erf, x.ravel().data), np.float64, x.size).reshape(x.shape)


def expected_results(trace: Trace) -> list[Array]:
    dialect = array_dialect(
        np,
        rsqrt=lambda x: 1 / np.sqrt(x),
        erf=erf,
        sigmoid=lambda x: 1 / (1 + np.exp(-x)),
        cast=lambda x, _: x,
    )
    inputs = [x if x.dtype == np.int32 else x.astype(np.float64) for x in trace.random_inputs()]
    return trace.replay(dialect, inputs)


def check(label: str, actual: Sequence[Array], expected: Sequence[Array], dtype: str) -> None:
    for index, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
        if got.shape != wanted.shape or got.dtype != DTYPES[dtype]:
            raise SystemExit(f"{label}: result {index} is {got.dtype}{list(got.shape)}")
        size = np.abs(wanted)
        error = np.max(np.abs(got.astype(np.float32) - wanted) / (size + size.mean()))
        if not error <= TOLERANCES[dtype]:
            raise SystemExit(f"{label}: result {index} has a relative error of {error:.2g}")
