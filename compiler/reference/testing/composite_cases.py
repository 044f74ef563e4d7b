"""Every composite against its textbook formula. Gradients are checked by differentiating."""

import itertools
from collections.abc import Callable
from functools import partial

import numpy as np
from cases import case, normal, positive, samples, specials

near = partial(case, ulps=32, floor=1)
scalar = partial(np.array, dtype="float32")


def gradient(function: Callable, x: np.ndarray, dy: np.ndarray) -> np.ndarray:
    """Of sum(function(x) * dy), by central differences."""
    steps = np.eye(x.size).reshape(-1, *x.shape) * 1e-5
    slopes = [np.sum((function(x + step) - function(x - step)) * dy) / 2e-5 for step in steps]
    return np.reshape(slopes, x.shape)


def sigmoid(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))


def softmax(x: np.ndarray, axis: int = -1) -> np.ndarray:
    return np.exp(x - np.logaddexp.reduce(x, axis, keepdims=True))


def standardize(x: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 0.01)


def functions(dtype: str) -> None:
    special = specials(dtype)
    over_all_values = {
        "Identity": lambda x: x,
        "Square": np.square,
        "Reciprocal": np.reciprocal,
        "OnesLike": np.ones_like,
        "ZerosLike": np.zeros_like,
        "Asin": np.arcsin,
        "ACos": np.arccos,
        "Asinh": np.arcsinh,
        "Acosh": np.arccosh,
        "Softplus": lambda x: np.logaddexp(0, x),
        "ReLU": lambda x: np.maximum(x, 0),
        "ReLU6": lambda x: np.clip(x, 0, 6),
    }
    for op, function in over_all_values.items():
        case(f"{op}(a)", function, np.concatenate([special, normal(40, dtype=dtype)]), ulps=3)
    case("Atan2(a, b)", np.arctan2, special[:, None], special, ulps=3)
    tests = "IsNan(a), IsInf(a), IsFinite(a)"
    for x in (special, specials("int32")):
        case(tests, lambda a: (np.isnan(a), np.isinf(a), np.isfinite(a)), x, dtype="bool")

    x, y, z = (normal(3, 4, dtype=dtype) for _ in range(3))
    near("AddN(a, b, c)", lambda a, b, c: a + b + c, x, y, z)
    near("FusedMulAdd(a, b, c)", lambda a, b, c: a * b + c, x, y, z)
    near("SquaredDifference(a, b)", lambda a, b: (a - b) ** 2, x, y)
    near("HSwish(a)", lambda a: a * np.clip(a + 3, 0, 6) / 6, x + x)
    near("ClipByNormNoDivSum(a, 0, 1, -1)", lambda a: np.maximum(np.where(a > 0, a**0.5, a), -1), x)
    by_numbers = "Muls(a, int64(3)), Divs(a, float32(4)), PowTensorScalar(a, int64(2))"
    near(by_numbers, lambda a: (a * 3, a / 4, a**2), x)
    case("MaskedFill(a, b, -inf)", lambda a, b: np.where(b, -np.inf, a), x, samples("bool", 4))
    case("FillV2(a, shape=[2,3])", lambda a: np.full((2, 3), a), normal(dtype=dtype))


def activations(dtype: str) -> None:
    x, dy, p = normal(3, 4, dtype=dtype), normal(3, 4, dtype=dtype), positive(3, 4, dtype=dtype)
    of_input = {
        "GeLU": lambda a: a / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (a + 0.044715 * a**3))),
        "FastGeLU": lambda a: a / (1 + np.exp(-1.702 * abs(a))) * np.exp(0.851 * (a - abs(a))),
        "SiLU": lambda a: a * sigmoid(a),
        "Softplus": lambda a: np.log(1 + np.exp(a)),
    }
    for op, f in of_input.items():
        near(f"{op}(a), {op}Grad(b, a)", lambda a, b: (f(a), gradient(f, a, b)), x, dy)
    of_result = {
        "SigmoidGrad": (sigmoid, lambda y: np.log(y / (1 - y))),
        "TanhGrad": (np.tanh, np.arctanh),
        "SqrtGrad": (np.sqrt, np.square),
        "RsqrtGrad": (lambda a: a**-0.5, lambda y: y**-2),
    }
    for op, (f, inverse) in of_result.items():
        near(f"{op}(a, b)", lambda a, b: gradient(f, inverse(a), b), p, dy)
    near("ReluGrad(a, b)", lambda a, b: a * (b > 0), dy, x)
    for op, f in (("MaximumGrad", np.maximum), ("MinimumGrad", np.minimum)):

        def both(a, b, c):
            return (gradient(partial(f, b), a, c), gradient(partial(f, a), b, c))

        near(f"{op}(a, b, c)", both, x[:, :1], p[0], dy)

    def loss(z, a):
        return -z * np.log(sigmoid(a)) - (1 - z) * np.log(1 - sigmoid(a))

    op = "SigmoidCrossEntropyWithLogits"

    def pair(a, b, c):
        return (loss(b, a), gradient(partial(loss, b), a, c))

    near(f"{op}(a, b), {op}Grad(a, b, c)", pair, x, p, dy)
    image = normal(2, 4, 4, dtype=dtype)
    near("BiasAdd(a, b), BiasAddGrad(a)", lambda a, b: (a + b[:, None], a.sum((0, 2))), image, p[0])
    near('BiasAdd(a, b, format="NHWC")', np.add, image, p[0])


def reshaping() -> None:
    x = normal(4, 1, 6)
    views = {
        "ExpandDims(a, axis=[0,-1])": lambda a: a[None, ..., None],
        "Squeeze(a), Squeeze(a, axis=-2)": lambda a: (a[:, 0], a[:, 0]),
        "Flatten(a), FlattenExt(a, end_dim=1)": lambda a: (a[:, 0], a[:, 0]),
        "Tile(a, multiples=[2,1,3,2])": lambda a: np.tile(a, (2, 1, 3, 2)),
        "Tile(a, multiples=0)": lambda a: np.tile(a, 0),
        "PadAkg(a, head=[1,0,0], tail=[2,0,3], pad_val=7)": lambda a: np.pad(
            a, [(1, 2), (0, 0), (0, 3)], constant_values=7
        ),
        "UnPadAkg(a, tail=[1,0,2])": lambda a: a[:-1, :, :-2],
        "Split(a, axis=2, output_num=3)": lambda a: tuple(np.split(a, 3, 2)),
        "SplitWithSize(a, sizes=[1,0,3])": lambda a: tuple(np.split(a, [1, 1])),
        "StridedSlice(a, begin=[-1], end=[0], strides=[1], shrink_axis_mask=1)": lambda a: a[-1],
        "StridedSlice(a, begin=[1,0,0,0], end=[0,0,0,2], strides=[2,1,1,-1], end_mask=1,"
        " new_axis_mask=2, ellipsis_mask=4, begin_mask=8)": lambda a: a[1::2, None, ..., :2:-1],
    }
    for expression, formula in views.items():
        case(expression, formula, x)
    for begin, end, step in itertools.product(
        [-9, -2, 0, 3, 9], [-9, -1, 0, 4, 2**63 - 1], [1, 3, -2]
    ):
        cut = f"StridedSlice(a, begin={begin}, end={end}, strides={step})"
        case(cut, lambda a: a[begin:end:step], x[0, 0])


def indexing() -> None:
    x, indices = normal(3, 4, 2), np.array([[2, 0], [1, 3], [0, 1]], "int32")

    def hot(a):
        return np.where(a[..., None] == np.arange(3), 5, -1)

    both = "OneHot(a, 5.0, -1.0, depth=3, axis=1), OneHotExt(a, 5.0, -1.0, depth=3)"
    case(both, lambda a: (hot(a).swapaxes(1, 2), hot(a)), indices, dtype="float32")
    case("GatherNd(a, b)", lambda a, b: a[b[:, 0], b[:, 1]], x, indices)

    def along(a, b):
        return np.take_along_axis(a[:2], b, 1)

    case("GatherD(a, b, axis=1)", along, x, np.stack([indices, -indices]))


def reductions(dtype: str) -> None:
    x = normal(3, 7, dtype=dtype)
    means = "ReduceMean(a), ReduceMean(a, axis=0, keep_dims=true), MeanExt(a, axis=1)"
    near(means, lambda a: (a.mean(), a.mean(0, keepdims=True), a.mean(1)), x)
    near("CumSum(a, axis=1)", lambda a: a.cumsum(1), x)

    def from_the_end(a):
        return a[::-1].cumsum(0)[::-1] - a

    near("CumSum(a, exclusive=true, reverse=true)", from_the_end, x)
    case("Max(a), Min(a)", lambda a: (a.max(), a.min()), x)
    x[0, [2, 5]], x[1, [3, 4]], x[2, [1, 6]] = 9, np.nan, -9
    case("Argmax(a), Argmin(a, axis=0)", lambda a: (a.argmax(1), a.argmin(0)), x, dtype="int32")
    positions = "ArgMaxExt(a), ArgMaxExt(a, dim=0, keepdim=true)"
    case(positions, lambda a: (a.argmax(), a.argmax(0, keepdims=True)), x, dtype="int64")

    def extremes(a):
        return (a.argmax(1), a.max(1), a.argmin(0), a.min(0))

    case("ArgMaxWithValue(a, axis=1), ArgMinWithValue(a)", extremes, x, dtype=["int64", dtype] * 2)
    truths = np.array([[True, False], [True, True], [False, False]])
    case("ReduceAll(a, axis=1), ReduceAny(a, axis=1)", lambda a: (a.all(1), a.any(1)), truths)
    case("ElemAny(a), ElemAny(b)", lambda a, b: ([1], [0]), truths, -abs(x), dtype="float32")


def softmaxes(dtype: str) -> None:
    x, dy = normal(3, 5, dtype=dtype), normal(3, 5, dtype=dtype)
    near("Softmax(a, axis=0), LogSoftmax(a)", lambda a: (softmax(a, 0), np.log(softmax(a))), x)
    case("Softmax(a)", lambda a: np.eye(4096)[-1], np.array([-np.inf] * 4095 + [0], dtype))
    labels = np.array([4, 0, 2], "int32")

    def loss(a):
        return -np.log(softmax(a)[np.arange(3), labels]).mean()

    op = "SparseSoftmaxCrossEntropyWithLogits"
    near(
        f"{op}(a, b), {op}(a, b, is_grad=true)",
        lambda a, _: (loss(a), gradient(loss, a, 1)),
        x,
        labels,
    )
    if dtype == "float32":
        near("SoftmaxBackward(b, Softmax(a))", partial(gradient, softmax), x, dy)
        near("SoftmaxGradExt(b, Softmax(a), 2)", lambda a, b: 2 * gradient(softmax, a, b), x, dy)
        near(
            "LogSoftmaxGrad(LogSoftmax(a), b)",
            partial(gradient, lambda a: np.log(softmax(a))),
            x,
            dy,
        )


def norms(dtype: str) -> None:
    x, dy = normal(2, 3, 4, dtype=dtype), normal(2, 3, 4, dtype=dtype)
    gamma, beta = normal(4), normal(4)
    mixed = partial(near, dtype=[dtype, "float32", "float32"])

    def gradients(f: Callable) -> Callable:
        return lambda a, g, d: (
            gradient(lambda v: f(v) * g, a, d),
            gradient(lambda v: f(a) * v, g, d),
            d.sum((0, 1)),
        )

    layer = partial(standardize, axes=(1, 2))

    def moments(a):
        return (a.mean((1, 2), keepdims=True), a.var((1, 2), keepdims=True))

    mixed(
        "LayerNorm(a, b, c, epsilon=0.01)",
        lambda a, b, c: (layer(a) * b + c, *moments(a)),
        x,
        gamma,
        beta,
    )
    statistic = "TupleGetItem(LayerNorm(a, b, b), index={})".format
    mixed(
        f"LayerNormGrad(a, c, {statistic(2)}, {statistic(1)}, b, epsilon=0.01)",
        gradients(layer),
        x,
        gamma,
        dy,
    )

    def scale(a):
        return (np.mean(a * a, -1, keepdims=True) + 1e-6) ** -0.5

    near(
        "RmsNorm(a, b)",
        lambda a, b: (a * scale(a) * b, scale(a)),
        x,
        gamma,
        dtype=[dtype, "float32"],
    )

    def backward(*inputs):
        return gradients(lambda a: a * scale(a))(*inputs)[:2]

    near(
        "RmsNormGrad(c, a, TupleGetItem(RmsNorm(a, b), index=1), b)",
        backward,
        x,
        gamma,
        dy,
        dtype=[dtype, "float32"],
    )

    batch, options = partial(standardize, axes=(0, 1)), 'epsilon=0.01, format="NHWC"'
    mean, variance = x.astype("float32").mean((0, 1)), x.astype("float32").var((0, 1))

    def frozen(a):
        return (a - mean) / np.sqrt(variance + 0.01)

    for training, f in enumerate([frozen, batch]):
        call = f"BatchNormGrad(c, a, b, d, e, is_training={training}, {options})"
        mixed(call, lambda *inputs: gradients(f)(*inputs[:3]), x, gamma, dy, mean, variance)

    def infer(a, b, c, d, e):
        return (frozen(a) * b + c, b, c, d, e)

    near(
        f"BatchNorm(a, b, c, d, e, {options})",
        infer,
        x,
        gamma,
        beta,
        mean,
        variance,
        dtype=[dtype] + ["float32"] * 4,
    )

    def train(a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray, e: np.ndarray) -> tuple:
        running = 0.9 * d + 0.1 * a.mean((0, 1)), 0.9 * e + 0.1 * a.var((0, 1), ddof=1)
        return batch(a) * b + c, b, c, a.mean((0, 1)), a.var((0, 1)), *running

    call = f"BatchNorm(a, b, c, d, e, is_training=true, {options})"
    near(call, train, x, gamma, beta, normal(4), positive(4), dtype=[dtype] + ["float32"] * 6)


def optimizers(dtype: str) -> None:
    w, m, g = (normal(5, dtype=dtype) for _ in range(3))
    v = positive(5, dtype=dtype)
    near("AssignAdd(a, c), AssignSub(b, c)", lambda a, b, c: (a + c, b - c) * 2, w, m, g)
    for nesterov in (0, 1):

        def step(m, g):
            return (m / 2 + g) / 2 + g if nesterov else m / 2 + g

        def momentum(w, m, g):
            return (w - step(m, g) / 4, w - step(m, g) / 4, m / 2 + g)

        near(f"ApplyMomentum(a, b, 0.25, c, 0.5, use_nesterov={nesterov})", momentum, w, m, g)

    def moments(f: Callable) -> Callable:
        return lambda w, m, v, g: f(w, 0.75 * m + 0.25 * g, 0.875 * v + 0.125 * g * g)

    adam = moments(lambda w, m, v: (w - 0.25 * np.sqrt(0.375) / 0.5 * m / (v**0.5 + 0.5), m, v) * 2)
    near("Adam(a, b, c, 0.5, 0.625, 0.25, 0.75, 0.875, 0.5, d)", adam, w, m, v, g)

    def decayed(w, m, v):
        return w - 0.25 * (m / (v**0.5 + 0.5) + 2 * w)

    call = "AdamWeightDecay(a, b, c, 0.25, 0.75, 0.875, 0.5, 2, d)"
    near(call, moments(lambda w, m, v: (decayed(w, m, v), m, v) * 2), w, m, v, g)
    betas = "0.75, 0.25, 0.875, 0.125"
    call = f"AdamApplyOneWithDecay(d, c, b, a, 0.25, {betas}, 2, 0.5)"
    near(call, moments(lambda w, m, v: (v, m, decayed(w, m, v))), w, m, v, g)

    def lamb(w, m, v):
        return m / (1 - 0.75**3) / (np.sqrt(v / (1 - 0.875**3)) + 0.5) + 2 * w

    call = f"LambApplyOptimizerAssign(d, c, b, a, {betas}, 0.5, 3, 1, 2)"
    near(call, moments(lambda w, m, v: (lamb(w, m, v), v, m, m, v)), w, m, v, g)
    for norm, trust in ((0, 1), (6, 3)):
        near(
            f"LambApplyWeightAssign({norm}, 2, 0.25, b, a)",
            lambda w, g: (w - trust * g / 4,) * 2,
            w,
            g,
        )


def pool(reduce: Callable, rows: range, columns: range, size: tuple, a: np.ndarray) -> np.ndarray:
    def window(i: int, j: int) -> np.ndarray:
        return a[:, :, max(i, 0) : i + size[0], max(j, 0) : j + size[1]]

    cells = np.array([[reduce(window(i, j), (2, 3)) for j in columns] for i in rows])
    return cells.transpose(2, 3, 0, 1)


def pooling(dtype: str) -> None:
    x = normal(2, 3, 6, 7, dtype=dtype)
    for op, reduce in (("MaxPool", np.max), ("AvgPool", np.mean)):
        valid = partial(pool, reduce, range(0, 4, 2), range(0, 6, 2), (3, 2))
        near(f"{op}(a, kernel_size=[1, 1, 3, 2], strides=2)", valid, x)
        same = partial(pool, reduce, range(0, 6, 2), range(-1, 6), (3, 4))
        options = 'kernel_size=[3, 4], strides=[2, 1], pad_mode="same"'
        near(f"{op}(a, {options})", same, x)
        near(
            f'{op}(a, {options}, format="NHWC")',
            lambda a: same(a.transpose(0, 3, 1, 2)).transpose(0, 2, 3, 1),
            x.transpose(0, 2, 3, 1).copy(),
        )


def fallbacks() -> None:
    x, y, whole = scalar([1, 2]), scalar([10, 20]), np.array([-7, 7], "int32")
    alphas = "AddExt(a, b, int64(2)), SubExt(a, b, c), AddExt(a, b, 0.5), SubExt(a, b)"
    case(alphas, lambda *_: ([21, 42], [-19, -38], [6, 12], [-9, -18]), x, y, scalar(2))
    case("AddExt(a, 1, b)", lambda a, b: b, np.array(0), np.array(2**53 + 1))
    case(
        "AddExt(a, b, int64(3))",
        lambda a, b: a + 3 * b,
        whole,
        y.astype("float16"),
        dtype="float16",
    )
    case("AddExt(a, b, true)", np.logical_or, np.array([[False], [True]]), np.array([False, True]))
    small = np.array([[100, 90], [80, 70]], "int8")
    case("SumExt(a, axis=0), ProdExt(a)", lambda a: (a.sum(0), a.prod()), small, dtype="int64")
    typed = (
        "SumExt(a, dtype=float32), OnesLikeExt(a, dtype=float32), ZerosLikeExt(a, dtype=float32)"
    )
    case(typed, lambda a: (a.sum(), a**0, a * 0), small, dtype="float32")
    divisions = (
        'DivMod(a, 2), DivMod(a, 2, rounding_mode="floor"), DivMod(a, 2, rounding_mode="trunc")'
    )
    for a in (whole, scalar(whole)):
        case(
            divisions,
            lambda a: (a / 2, a // 2, np.trunc(a / 2)),
            a,
            dtype=["float32"] + [a.dtype.name] * 2,
        )
    clamps = "ClampScalar(a, int64(-1), 2), ClampTensor(a, 2, has_min=false)"
    case(clamps, lambda a: (np.clip(a, -1, 2), np.minimum(a, 2)), specials("float32"))
    shapes = [(4,), (3, 4), (2, 1, 3, 4)], [(4,), (4, 5), (6, 4, 5)]
    for left, right, dtype in itertools.product(*shapes, ["float32", "int32"]):
        near("MatMulExt(a, b)", np.matmul, samples(dtype, *left), samples(dtype, *right))
    near("BatchMatMulExt(a, b)", np.matmul, normal(2, 3, 4), normal(2, 4, 5))


for family in (functions, activations, reductions, softmaxes, norms, optimizers, pooling):
    for name in ("float32", "float16"):
        family(name)
functions("float64")
reshaping()
indexing()
fallbacks()
near(
    "TupleGetItem(LayerNorm(a, 1, 0, begin_norm_axis=0), index=0)",
    lambda a: (a - 80001.5) / np.sqrt(1.25),
    scalar([80000, 80001, 80002, 80003]),
)
