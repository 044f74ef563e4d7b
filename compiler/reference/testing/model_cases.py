"""The composites that ONNX and PyTorch models need, against their textbook formulas."""

import math
from functools import partial

import numpy as np
from cases import case, normal, positive, samples, specials

near = partial(case, ulps=32, floor=1)


def functions(dtype: str) -> None:
    wide = np.concatenate([specials(dtype), normal(40, dtype=dtype)])
    for op, f in {"Tan": np.tan, "Sinh": np.sinh, "Cosh": np.cosh, "Atanh": np.arctanh}.items():
        case(f"{op}(a)", f, wide, ulps=4)
    x, y = normal(3, 4, dtype=dtype), normal(4, dtype=dtype)
    activations = {
        "ExactGeLU(a)": lambda a: a / 2 * np.vectorize(math.erfc)(-a / math.sqrt(2)),
        "Mish(a)": lambda a: a * np.tanh(np.log(1 + np.exp(a))),
        "Softsign(a)": lambda a: a / (1 + abs(a)),
        "LeakyReLU(a, 0.25)": lambda a: np.maximum(a, a / 4),
        "ScaledElu(a, alpha=2, scale=3, input_scale=0.5)": lambda a: (
            3 * np.where(a > 0, a, 2 * np.expm1(a / 2))
        ),
        "HardSigmoid(a, alpha=0.75)": lambda a: np.clip(0.75 * a + 0.5, 0, 1),
        "Swish(a, alpha=2)": lambda a: a / (1 + np.exp(-2 * a)),
        "ThresholdedReLU(a, threshold=0.5)": lambda a: np.where(a > 0.5, a, 0),
        "Shrink(a, bias=0.25)": lambda a: np.where(abs(a) > 0.5, a - np.sign(a) / 4, 0),
    }
    for expression, formula in activations.items():
        near(expression, formula, x)
    near("MeanN(a, b, a)", lambda a, b: (2 * a + b) / 3, x, y)


def reductions(dtype: str) -> None:
    x = positive(2, 3, 4, dtype=dtype)
    formulas = {
        "ReduceL1": lambda a, **k: abs(a).sum(**k),
        "ReduceL2": lambda a, **k: np.sqrt((a * a).sum(**k)),
        "ReduceSumSquare": lambda a, **k: (a * a).sum(**k),
        "ReduceLogSum": lambda a, **k: np.log(a.sum(**k)),
        "ReduceLogSumExp": np.logaddexp.reduce,
    }
    for op, f in formulas.items():
        both = f"{op}(a, axis=1), {op}(a, axis=-1, keep_dims=true)"
        near(both, lambda a: (f(a, axis=1), f(a, axis=-1, keepdims=True)), x)
    extremes = np.array([[1000, 1000], [-np.inf, -np.inf], [np.inf, 1]], dtype)
    near("ReduceLogSumExp(a, axis=1)", lambda a: np.logaddexp.reduce(a, 1), extremes)
    sure = np.array([[0, -18, -18], [2, 2, 1]], dtype)
    case("PreciseLogSoftmax(a)", lambda a: a - np.logaddexp.reduce(a, 1)[:, None], sure, ulps=4)
    ties = np.array([1, 3, 1, 3, 2], dtype)
    case("LastArgmax(a), LastArgmin(a)", lambda a: (3, 2), ties, dtype="int32")


def norms(dtype: str) -> None:
    x, gamma, beta = (normal(*shape, dtype=dtype) for shape in [(2, 6, 6), (6,), (6,)])
    with_statistics = partial(near, dtype=[dtype, "float32", "float32"])

    def moments(a):
        return a.mean(-1, keepdims=True), 1 / np.sqrt(a.var(-1, keepdims=True) + 0.01)

    def layer(a, b, c=0):
        mean, scale = moments(a)
        return (a - mean) * scale * b + c, mean, scale

    def group(a, b, c):
        y, mean, scale = layer(a.reshape(2, 3, -1), 1)
        return y.reshape(a.shape) * b[:, None] + c[:, None], mean[..., 0], scale[..., 0]

    def batch(a, b, c, d, e):
        rows = a.swapaxes(0, 1).reshape(6, -1)
        y = layer(rows, b[:, None], c[:, None])[0].reshape(6, 2, 6).swapaxes(0, 1)
        return y, 0.9 * d + 0.1 * rows.mean(1), 0.9 * e + 0.1 * rows.var(1)

    def local(a):
        windows = [(a[:, max(c - 1, 0) : c + 3] ** 2).sum(1) for c in range(6)]
        return a / (1 + np.stack(windows, 1) / 2) ** 0.75

    with_statistics("LayerNormalization(a, b, epsilon=0.01)", layer, x, gamma)
    with_statistics("LayerNormalization(a, b, c, epsilon=0.01)", layer, x, gamma, beta)
    with_statistics("GroupNormalization(a, b, c, groups=3, epsilon=0.01)", group, x, gamma, beta)
    near("BatchNormStep(a, b, c, d, e, epsilon=0.01)", batch, x, gamma, beta, beta, gamma)
    near("Standardize(a)", lambda a: (a - a.mean()) / a.std(), x)
    near("LocalResponseNorm(a, size=4, alpha=2)", local, x)
    for p in (1, 2):
        near(f"LpNormalize(a, p={p})", lambda a: a / np.linalg.norm(a, p, -1, keepdims=True), x)

    def losses(a, b, c):
        weights = np.where(b == 9, 0, c[b % 6])
        each = -np.take_along_axis(a, b[:, None] % 6, 1)[:, 0] * weights
        return each, each.sum(), each.sum() / weights.sum()

    call = 'NegativeLogLikelihood(a, b, c, ignore_index=9, reduction="{}")'
    labels = np.array([[0, 9, 5, 2, 2, 1], [9, 9, 3, 4, 0, 1]])
    calls = ", ".join(map(call.format, ["none", "sum", "mean"]))
    near(calls, losses, x, labels, positive(6, dtype=dtype))


def products(dtype: str) -> None:
    def operands(*shapes):
        return [normal(*shape, dtype=dtype) for shape in shapes]

    gemm = "Gemm(a, b, c, alpha=0.5, beta=2, transpose_a=true, transpose_b=true)"
    near(gemm, lambda a, b, c: a.T @ b.T / 2 + 2 * c, *operands((4, 3), (5, 4), (5,)))
    equations = {
        "bij, bjk -> kbi": [(2, 3, 4), (2, 4, 5)],
        "ji": [(2, 3)],
        "...ii->...i": [(2, 3, 3)],
        "ijiji": [(3, 2, 3, 2, 3)],
        "i,j": [(2,), (3,)],
        "...ij,...jk": [(2, 1, 3, 4), (5, 4, 2)],
        "ij,ij->": [(1, 3), (2, 1)],
        "ab,bc,cd,e->da": [(2, 3), (3, 4), (4, 2), (3,)],
    }
    for equation, shapes in equations.items():
        call = f'Einsum({", ".join("abcd"[: len(shapes)])}, equation="{equation}")'
        near(call, partial(np.einsum, equation), *operands(*shapes))

    def attention(q, k, v, keeps, bias):
        scores = q @ k.repeat(2, 1).swapaxes(2, 3) / 2
        capped = 3 * np.tanh(scores / 3)
        masked = np.where(keeps, capped + bias, -np.inf)
        weights = np.nan_to_num(np.exp(masked) / np.exp(masked).sum(3, keepdims=True))
        return weights @ v.repeat(2, 1), scores, capped, masked, weights

    q, k, v, bias = operands((2, 4, 3, 4), (2, 2, 5, 4), (2, 2, 5, 6), (4, 1, 5))
    near("Attention(a, b, c, d, e, softcap=3)", attention, q, k, v, np.tri(3, 5, -1, bool), bias)

    def turn(first, second, a, cos, sin):
        turned = (a[..., first] + 1j * a[..., second]) * (cos + 1j * sin)
        y = a.copy()
        y[..., first], y[..., second] = turned.real, turned.imag
        return y

    x = operands((2, 3, 5), (3, 2), (3, 2))
    near("RotaryEmbedding(a, b, c)", partial(turn, [0, 1], [2, 3]), *x)
    near("RotaryEmbedding(a, b, c, interleaved=true)", partial(turn, [0, 2], [1, 3]), *x)


def positions() -> None:
    case("Pad(a, 7, head=-4, tail=2)", lambda a: [7], np.arange(3))
    case("Arange(a, -3, size=4)", lambda a: np.arange(a, -5, -3), np.array(5, "int32"))
    both = "Trilu(a, int64(1)), Trilu(a, int64(-1), upper=false)"
    case(both, lambda a: (np.triu(a, 1), np.tril(a, -1)), samples("int8", 2, 3, 4))

    def bands(a):
        return np.array([np.tri(3, 5, k + 1) - np.tri(3, 5, k - 1) for k in a.flat])

    masks = partial(case, dtype="bool")
    masks("BandMask(a, shape=[3,5], below=0, above=1)", bands, np.array([[[0]], [[2]]]))
    masks("LengthMask(a, size=3)", lambda a: np.arange(3) < a[:, None], np.array([0, 2, 7]))
    case("WrapIndices(a, size=4)", lambda a: [0, 3, 3, -1, 4], np.array([-4, -1, 3, -5, 4]))
    gather = "TensorGather(a, b, batch_dims=1, from_end=true)"
    case(gather, lambda a, b: a[[0, 1], *b.T], normal(2, 3, 4, 5), np.array([[1, -1], [-3, 2]]))
    x, places, updates = np.array([[100, -1, 5], [0, 0, 1], [100, 100, -2]], "int8")
    case('ScatterElements(a, b, c, reduction="mean")', lambda *_: [100, -2, 5], x, places, updates)


for family in (functions, reductions, norms, products):
    for name in ("float32", "float16"):
        family(name)
positions()
