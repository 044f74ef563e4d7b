"""Test cases for numpy_test.cc: a graph, its inputs, and what NumPy makes of them."""

from collections.abc import Callable, Sequence

import ml_dtypes
import numpy as np

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
REALS = INTEGERS + FLOATS
ALL = ["bool", *REALS, "complex64"]

random = np.random.default_rng(1)


def normal(*shape: int, dtype: str = "float32") -> np.ndarray:
    return np.asarray(random.normal(size=shape)).astype(dtype)


def positive(*shape: int, dtype: str = "float32") -> np.ndarray:
    return np.asarray(random.uniform(0.1, 0.9, shape)).astype(dtype)


def samples(dtype: str, *shape: int) -> np.ndarray:
    """Ordinary values of any type."""
    if dtype == "complex64":
        return normal(*shape) + 1j * normal(*shape)
    if dtype in FLOATS:
        return normal(*shape, dtype=dtype)
    return random.integers(0, 2 if dtype == "bool" else 2**63, shape).astype(dtype)


def specials(dtype: str) -> np.ndarray:
    """The values at which arithmetic goes wrong."""
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        values = [0, 1, 2, 3, 7, -1, -2, -7, limits.min, limits.max, 2**62 + 2**38 + 1]
        return np.array([value % 2**64 for value in values], "uint64").astype(dtype)
    if dtype not in FLOATS:
        return samples(dtype, 6)
    limits = ml_dtypes.finfo(dtype)
    values = [
        0,
        0.3,
        0.5,
        1,
        1.5,
        2,
        2.5,
        7,
        89,
        3e4,
        limits.smallest_subnormal,
        limits.max,
        np.inf,
    ]
    magnitudes = np.array(values, "float64")
    return np.concatenate([magnitudes, -magnitudes, [np.nan]]).astype(dtype)


def _type(array: np.ndarray) -> str:
    return f"{array.dtype.name}{list(array.shape)}"


def _element(value: np.generic) -> str:
    if value.dtype.kind == "c":
        return f"({float(value.real)}, {float(value.imag)})"
    return str(float(value) if value.dtype.name in FLOATS else int(value))


def _literals(arrays: Sequence[np.ndarray]) -> str:
    literals = (f"{_type(a)}([{', '.join(map(_element, a.flat))}])" for a in arrays)
    return f"graph() {{ return {', '.join(literals)} }}"


def _widen(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind == "c":
        return array.astype("complex128")
    return array.astype("float64") if array.dtype.name in FLOATS else array


def _round(value: np.ndarray, dtype: str) -> np.ndarray:
    """Half types are computed in float32."""
    through = "float32" if dtype in FLOATS[:2] else dtype
    return np.asarray(value).astype(through).astype(dtype)


def _bound(want: np.ndarray, ulps: float, floor: float) -> np.ndarray:
    parts = want.ravel().view("float32") if want.dtype.kind == "c" else want.ravel()
    if parts.dtype.name not in FLOATS or ulps == 0:
        return np.zeros(parts.size)
    limits = ml_dtypes.finfo(parts.dtype)
    magnitudes = np.maximum(abs(_widen(parts)), max(floor, float(limits.tiny)))
    scale = min(ulps, 1) if parts.itemsize == 2 else ulps
    return np.where(np.isfinite(magnitudes), magnitudes * (scale * float(limits.eps)), 0)


def case(
    expression: str,
    formula: Callable,
    *inputs: np.ndarray,
    dtype: str | Sequence[str] = "",
    ulps: float = 0,
    floor: float = 0,
) -> None:
    """Prints three lines: the graph, its inputs, and each result followed by its bound.

    Args:
      expression: what the graph returns, in terms of its inputs a, b, c, ...
      formula: the same in NumPy, on inputs widened to float64. After the outputs, it gives the new
        value of each input that the op overwrites.
      *inputs: the values of the inputs.
      dtype: of the results, or of each; by default that of the first input.
      ulps: how far the evaluator may be from the formula. Half types get at most 1.
      floor: the magnitude below which that distance stops shrinking, for results that cancel.
    """
    with np.errstate(all="ignore"):
        results = formula(*map(_widen, inputs))
        results = results if isinstance(results, tuple) else (results,)
        dtypes = [dtype or inputs[0].dtype.name] * len(results) if isinstance(dtype, str) else dtype
        wanted = [_round(result, name) for result, name in zip(results, dtypes, strict=True)]
        bounded = [array for want in wanted for array in (want, _bound(want, ulps, floor))]
    names = ", ".join(
        f"{name}: {_type(array)}" for name, array in zip("abcdefghijkl", inputs, strict=False)
    )
    print(
        f"graph({names}) {{ return {expression} }}", _literals(inputs), _literals(bounded), sep="\n"
    )
