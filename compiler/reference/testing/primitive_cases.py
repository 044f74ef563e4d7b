"""Every primitive on every element type that it takes."""

import itertools
import math
import operator
from collections.abc import Callable

import numpy as np
from cases import ALL, FLOATS, INTEGERS, REALS, case, normal, samples, specials
from scatter_cases import scatters
from window_cases import windows


def wrapping(function: Callable[[int, int], int]) -> Callable:
    """Computes on Python's integers, where NumPy's would trap or refuse."""

    def apply(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.array([[function(int(x), int(y)) % 2**64 for y in b] for x in a.flat], "uint64")

    return apply


def truncated(x: int, y: int) -> int:
    return y and abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


def power(x: int, y: int) -> int:
    return 0 if y < 0 and abs(x) != 1 else pow(x, abs(y), 2**64)


def cast(x: np.ndarray, dtype: str) -> np.ndarray:
    x = x if dtype in ("bool", "complex64") else x.real
    if dtype not in INTEGERS or x.dtype.kind != "f":
        return x
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    return np.array([0 if v != v else int(min(max(float(v), low), high)) for v in x], dtype)


def maximum(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.where((a == 0) & (b == 0), a + b, np.maximum(a, b))


def unary() -> None:
    exact = {
        "Floor": np.floor,
        "Ceil": np.ceil,
        "Round": np.rint,
        "Trunc": np.trunc,
        "Sqrt": np.sqrt,
    }
    near = {
        "Rsqrt": lambda x: 1 / np.sqrt(x),
        "Exp": np.exp,
        "Expm1": np.expm1,
        "Log": np.log,
        "Log1p": np.log1p,
        "Tanh": np.tanh,
        "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
        "Erf": np.vectorize(math.erf),
        "Erfc": np.vectorize(math.erfc),
        "Sin": np.sin,
        "Cos": np.cos,
        "Atan": np.arctan,
    }
    for dtype, (op, function) in itertools.product(FLOATS, (exact | near).items()):
        ulps = 0 if op in exact else 4 if dtype == "float64" else 1
        case(f"{op}(a)", function, specials(dtype), ulps=ulps)
    for dtype in REALS:
        case("Neg(a), Abs(a)", lambda x: (-x, abs(x)), specials(dtype))
        case("Sign(a)", lambda x: np.where(x == 0, x, np.sign(x)), specials(dtype))
    for source, dtype in itertools.product(ALL, ALL):
        case(f"Cast(a, dst_type={dtype})", lambda x: cast(x, dtype), specials(source), dtype=dtype)


def binary() -> None:
    shared = {"Add": operator.add, "Sub": operator.sub, "Mul": operator.mul}
    on_floats = shared | {
        "Div": np.divide,
        "FloorDiv": np.floor_divide,
        "Mod": np.fmod,
        "FloorMod": np.mod,
        "Pow": np.vectorize(lambda x, y: np.float64(x) ** np.float64(y)),
        "Maximum": maximum,
        "Minimum": lambda a, b: -maximum(-a, -b),
    }
    on_integers = shared | {
        "Div": truncated,
        "FloorDiv": lambda x, y: y and x // y,
        "Mod": lambda x, y: y and x - y * truncated(x, y),
        "FloorMod": lambda x, y: y and x % y,
        "Pow": power,
        "Maximum": max,
        "Minimum": min,
        "BitwiseAnd": operator.and_,
        "BitwiseOr": operator.or_,
        "BitwiseXor": operator.xor,
        "LeftShift": lambda x, y: x << y if 0 <= y < 64 else 0,
        "RightShift": lambda x, y: x >> (y if y >= 0 else 64),
    }
    comparisons = {"Equal": np.equal, "NotEqual": np.not_equal}
    orders = {"Less": np.less, "LessEqual": np.less_equal}
    orders |= {"Greater": np.greater, "GreaterEqual": np.greater_equal}
    for dtype in ALL:
        pair = specials(dtype)[:, None], specials(dtype)
        for op, function in (comparisons | ({} if dtype == "complex64" else orders)).items():
            case(f"{op}(a, b)", function, *pair, dtype="bool")
        for op, function in on_floats.items() if dtype in FLOATS else ():
            case(f"{op}(a, b)", function, *pair, ulps=op == "Pow")
        for op, function in on_integers.items() if dtype in INTEGERS else ():
            case(f"{op}(a, b)", wrapping(function), *pair)
    truths = np.array([[False], [True]]), np.array([False, True])
    logic = "LogicalNot(a), LogicalAnd(a, b), LogicalOr(a, b), Minimum(a, b), Maximum(a, b)"
    case(logic, lambda a, b: (~a, a & b, a | b, a & b, a | b), *truths)
    bitwise = "BitwiseAnd(a, b), BitwiseOr(a, b), BitwiseXor(a, b)"
    case(bitwise, lambda a, b: (a & b, a | b, a ^ b), *truths)
    for dtype in ["bool", *INTEGERS]:
        case("BitwiseNot(a)", np.invert, specials(dtype))


def complex_numbers() -> None:
    z, w = samples("complex64", 3, 1), samples("complex64", 4)
    arithmetic = "Neg(a), Add(a, b), Sub(a, b), Mul(a, b), Div(a, b)"
    case(arithmetic, lambda a, b: (-a, a + b, a - b, a * b, a / b), z, w, ulps=1)
    case("CReal(a), CImag(a), Abs(a)", lambda a: (a.real, a.imag, abs(a)), w, dtype="float32")
    case("Complex(a, b)", lambda a, b: a + 1j * b, normal(2, 1), normal(3), dtype="complex64")


def movement() -> None:
    indices = np.array([[3, 0, 3], [1, 2, 0]])
    for dtype in ALL:
        x, y = samples(dtype, 2, 3, 4), samples(dtype, 2, 1, 4)
        case("Select(c, a, b)", lambda a, b, c: np.where(c, a, b), x, y, samples("bool", 3, 1))
        turned = "Reshape(Transpose(a, perm=[2,0,1]), shape=[-1,6])"
        case(turned, lambda a: a.transpose(2, 0, 1).reshape(-1, 6), x)
        case("BroadcastTo(a, shape=[2,2,5,4])", lambda a: np.broadcast_to(a, (2, 2, 5, 4)), y)
        case("Slice(a, begin=[1,2,0], size=[1,2,2], step=[1,-2,3])", lambda a: a[1:, ::-2, ::3], x)
        case("Concat(a, b, a, axis=-2)", lambda a, b: np.concatenate([a, b, a], -2), x, y)
        case("Gather(a, b, axis=2)", lambda a, b: a.take(b, 2), x, indices)
        batched = "Gather(a, b, axis=2, batch_dims=1)"
        case(batched, lambda a, b: np.stack([a[i].take(b[i], 1) for i in (0, 1)]), x, indices)
    for dtype in INTEGERS:
        case("Gather(a, b)", lambda a, b: a[b], normal(4, 2), indices.astype(dtype))
    leaves = "Iota(shape=[2,3], axis=1), DimValue(value=7), Placeholder(shape=[2], dtype=int64)"
    case(leaves, lambda: (np.indices((2, 3))[1], 7, np.zeros(2)), dtype="int64")


def reductions() -> None:
    ops = [
        ("ReduceSum", np.sum, ALL[1:], 8),
        ("ReduceProd", np.prod, REALS, 8),
        ("ReduceMax", np.max, ALL[:-1], 0),
        ("ReduceMin", np.min, ALL[:-1], 0),
    ]
    for op, function, dtypes, ulps in ops:
        for dtype, axes in itertools.product(dtypes, [(0,), (2,), (0, 2), ()]):

            def formula(a):
                return function(a, axes or None, keepdims=len(axes) == 2)

            options = f"axis={list(axes)}, keep_dims={int(len(axes) == 2)}"
            case(f"{op}(a, {options})", formula, samples(dtype, 3, 2, 5), ulps=ulps, floor=1)
    for dtype in ALL[1:]:
        sums = "CumSum(a, axis=1), CumSum(a, reverse=true)"
        x = samples(dtype, 3, 5, 2)
        case(sums, lambda a: (a.cumsum(1), a[::-1].cumsum(0)[::-1]), x, ulps=8, floor=1)
    every = (
        "ReduceSum(a, axis=1), ReduceProd(a, axis=1), ReduceMax(a, axis=1), ReduceMin(a, axis=1)"
    )
    case(every, lambda a: ([0], [1], [-np.inf], [np.inf]), normal(1, 0))
    case(every, lambda a: ([0], [1], [-128], [127]), samples("int8", 1, 0))
    case(every, lambda a: (np.full(33, np.nan),) * 4, np.where(np.eye(33), np.nan, normal(33, 33)))


def convolve(x: np.ndarray, w: np.ndarray) -> np.ndarray:
    padded = np.pad(x, [(0, 0), (0, 0), (1, 0), (2, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))[:, :, ::2, :, :, ::2]
    halves = zip(np.split(windows, 2, 1), np.split(w, 2), strict=False)
    return np.concatenate([np.einsum("nchwij,ocij->nohw", *half) for half in halves], 1)


def products() -> None:
    near = {"ulps": 64, "floor": 1}
    for dtype in FLOATS:
        x, y = samples(dtype, 2, 1, 35, 7), samples(dtype, 3, 7, 5)
        case("MatMul(a, b)", np.matmul, x, y, **near)
        case("MatMul(a, b, transpose_a=1, transpose_b=1)", lambda a, b: a.mT @ b.mT, y, x, **near)
        convolution = "Conv2D(a, b, stride=[2,1], dilation=[1,2], pad_list=[1,0,2,1], group=2)"
        case(convolution, convolve, samples(dtype, 2, 4, 6, 5), samples(dtype, 6, 2, 3, 2), **near)
    case("MatMul(a, b)", np.matmul, normal(2, 5), normal(5, 600), **near)
    case("MatMul(a, b)", np.matmul, normal(2, 0), normal(0, 3))


for family in (unary, binary, complex_numbers, movement, reductions, products, scatters, windows):
    family()
