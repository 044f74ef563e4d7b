"""The gradients, losses and optimisers of exported training steps, against their formulas."""

import math
from functools import partial

import numpy as np
from cases import case, normal, positive

near = partial(case, ulps=64, floor=1)


def slope(f, x):
    """The derivative of an elementwise function, by central differences."""
    return (f(x + 1e-6) - f(x - 1e-6)) / 2e-6


def gradients() -> None:
    dy, x, slopes = normal(2, 3, 4), 3 * normal(2, 3, 4), positive(3)
    erf = np.vectorize(math.erf)
    for op, f in {
        "HSigmoidGrad(a, b)": lambda v: np.clip(v / 6 + 0.5, 0, 1),
        "HSwishGrad(a, b)": lambda v: v * np.clip(v / 6 + 0.5, 0, 1),
        "ReLU6Grad(a, b)": lambda v: np.clip(v, 0, 6),
        "LeakyReLUGrad(a, b, 0.25)": lambda v: np.maximum(v, v / 4),
        "ExactGeLUGrad(a, b)": lambda v: v / 2 * (1 + erf(v / math.sqrt(2))),
        "AbsGrad(b, a)": abs,
        "AtanGrad(b, a)": np.arctan,
    }.items():
        near(op, lambda a, b: a * slope(f, b), dy, x)
    near("ReciprocalGrad(a, b)", lambda y, dy: -dy * y**2, x, dy)
    near("EluGrad(a, b)", lambda dy, y: dy * np.minimum(y + 1, 1), dy, x)
    near("CeLU(a, 0.5)", lambda x: np.where(x > 0, x, np.expm1(2 * x) / 2), x)
    near("PReLU(a, b)", lambda x, w: np.maximum(x, x * w[:, None]), x, slopes)
    near(
        "PReLUGrad(a, b, c)",
        lambda dy, x, w: (dy * np.where(x > 0, 1, w[:, None]), (dy * x * (x < 0)).sum((0, 2))),
        dy,
        x,
        slopes,
    )

    def layer(dy, x, mean, scale, gamma):
        y, g = (x - mean) * scale, dy * gamma
        dx = scale * (g - g.mean(-1, keepdims=True) - y * (g * y).mean(-1, keepdims=True))
        return dx, (dy * y).sum((0, 1)), dy.sum((0, 1))

    statistics = x.mean(-1, keepdims=True), 1 / x.std(-1, keepdims=True)
    near("LayerNormalizationGrad(a, b, c, d, e)", layer, dy, x, *statistics, normal(4))
    length = partial(np.linalg.norm, axis=1, keepdims=True)
    near("L2Normalize(a, axis=1, epsilon=4)", lambda x: x / np.maximum(length(x), 4), x)
    near(
        "L2NormalizeGrad(a, b, c, axis=1)",
        lambda x, y, dy: (dy - y * (y * dy).sum(1, keepdims=True)) / length(x),
        x,
        x / length(x),
        dy,
    )
    near("ReduceStd(a, axis=1)", lambda x: (x.std(1, ddof=1), x.mean(1)), x)


def losses() -> None:
    x, t, w, p, dy = normal(3, 4), positive(3, 4), positive(4), positive(4), normal()

    def binary(x, t, w, p):
        return w * (p * t * np.log1p(np.exp(-x)) + (1 - t) * np.log1p(np.exp(x)))

    def smooth(x, t):
        return np.where(abs(x - t) < 0.5, (x - t) ** 2, abs(x - t) - 0.25)

    near("BCEWithLogitsLoss(a, b, c, d)", lambda *v: binary(*v).mean(), x, t, w, p)
    near(
        "BinaryCrossEntropyWithLogitsBackward(a, b, c, d, e)",
        lambda dy, x, *v: dy * slope(lambda x: binary(x, *v), x) / x.size,
        *(dy, x, t, w, p),
    )
    near('SmoothL1Loss(a, b, beta=0.5, reduction="sum")', lambda *v: smooth(*v).sum(), x, t)
    near(
        "SmoothL1LossGrad(a, b, c, beta=0.5)",
        lambda x, t, dy: dy * slope(lambda x: smooth(x, t), x),
        *(x, t, dy),
    )

    def cross_entropy(x, t):
        y = np.exp(x) / np.exp(x).sum(1, keepdims=True)
        return -(t * np.log(y)).sum(1), y - t

    near("SoftmaxCrossEntropyWithLogits(a, b)", cross_entropy, x, t)


def optimisers() -> None:
    w, g, m, v, u = normal(5), normal(5), 0.1 * normal(5), positive(5), positive(5)
    first = np.array([1, 0, 1, 0, 0], "float32")

    def sgd(w, g, a, first):
        g = g + 0.25 * w
        a = np.where(first > 0, g, 0.75 * a + 0.5 * g)
        w = w - 0.125 * (g + 0.75 * a)
        return w, w, a, 0 * first

    options = "dampening=0.5, weight_decay=0.25, nesterov=true"
    near(f"SGD(a, b, 0.125, c, 0.75, d, {options})", sgd, w, g, m, first)

    def adagrad(w, a, g):
        return (w - 0.125 * g / np.sqrt(a + g * g), a + g * g) * 2

    near("ApplyAdagrad(a, b, 0.125, c)", adagrad, w, v, g)

    def adadelta(w, a, u, g):
        a = 0.75 * a + 0.25 * g * g
        step = np.sqrt((u + 0.5) / (a + 0.5)) * g
        return (w - 0.125 * step, a, 0.75 * u + 0.25 * step**2) * 2

    near("ApplyAdadelta(a, b, c, 0.125, 0.75, 0.5, d)", adadelta, w, v, u, g)

    def adamax(w, m, v, g):
        m, v = 0.75 * m + 0.25 * g, np.maximum(0.875 * v, abs(g))
        return (w - 0.125 / 0.5 * m / (v + 0.25), m, v) * 2

    near("ApplyAdaMax(a, b, c, 0.5, 0.125, 0.75, 0.875, 0.25, d)", adamax, w, m, v, g)

    def amsgrad(w, m, v, top, g):
        m, v = 0.75 * m + 0.25 * g, 0.875 * v + 0.125 * g * g
        top = np.maximum(top, v)
        return (w - 0.125 * math.sqrt(0.75) / 0.5 * m / (np.sqrt(top) + 0.25), m, v, top) * 2

    settings = "0.5, 0.25, 0.125, 0.75, 0.875, 0.25"
    near(f"ApplyAdamWithAmsgradV2(a, b, c, d, {settings}, e)", amsgrad, w, m, v, u, g)

    def rms(w, v, step, g):
        v = 0.75 * v + 0.25 * g * g
        step = 0.5 * step + 0.125 * g / np.sqrt(v + 0.25)
        return w - step, w - step, v, step

    near("ApplyRMSProp(a, b, c, 0.125, d, 0.75, 0.5, 0.25)", rms, w, v, u, g)

    def centred(w, m, v, step, g):
        m, v = 0.75 * m + 0.25 * g, 0.75 * v + 0.25 * g * g
        step = 0.5 * step + 0.125 * g / np.sqrt(v - m * m + 0.25)
        return w - step, w - step, m, v, step

    near("ApplyCenteredRMSProp(a, b, c, d, e, 0.125, 0.75, 0.5, 0.25)", centred, w, m, v, u, g)


gradients()
losses()
optimisers()
