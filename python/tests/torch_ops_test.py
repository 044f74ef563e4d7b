"""The op table, against eager PyTorch. A warning would mean that a call ran in torch after all."""

from math import inf, nan

import pytest
import torch
import torch.nn.functional as F
from torch_checks import check, compiled, slow

pytestmark = pytest.mark.filterwarnings("error:kiln")
both_shapes = pytest.mark.parametrize("dynamic", [False, pytest.param(True, marks=slow)])


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def leaf(*shape):
    return torch.randn(*shape, requires_grad=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
def test_functions_at_special_values(dtype):
    names = (
        "abs neg sqrt rsqrt exp expm1 log log1p log2 log10 exp2 tanh sigmoid erf erfc sin cos tan"
    )
    names += (
        " asin acos atan sinh cosh asinh acosh atanh reciprocal relu sign floor ceil round trunc"
    )
    unary = [getattr(torch, name) for name in f"{names} isnan isinf logical_not".split()]
    unary += [F.elu, F.leaky_relu, F.hardtanh, F.silu]
    names = "add sub mul div maximum minimum atan2 pow fmod remainder floor_divide eq ne lt ge"
    binary = [getattr(torch, name) for name in names.split()]

    def f(x, y):
        powers = [x**e for e in (2, 3, 0.5, -0.5, -1, -2, 1.5, 0)]
        return [g(x) for g in unary], [g(x, y) for g in binary], powers, x * 0.1, x.clamp(-1, 2)

    x = torch.tensor([nan, inf, -inf, 0.0, -0.0, 0.5, -0.5, 1, -1, 2.5, -7, 30], dtype=dtype)
    check(f, x, x[:, None].clone())


@pytest.mark.parametrize("dtype", [torch.int64, torch.int8])
def test_integer_arithmetic(dtype):
    def f(a, b):
        quotients = a // b, a % b, a.fmod(b), a.div(b, rounding_mode="trunc"), a / b, a // -2, 7 % b
        bits = a & b, a | 3, a ^ b, ~a, a << b.abs(), a >> 1
        return quotients, bits, a * a, a**2, a + 0.5, a.sum(), a.cumsum(0), a.sqrt(), a > 2.5

    check(
        f, torch.tensor([-128, -7, 0, 7, 127], dtype=dtype), torch.tensor([[-3], [2]], dtype=dtype)
    )


def test_bools_and_promotion():
    def f(p, q, h, d):
        logic = p + q, p * q, p ^ q, ~p, p.sum(), p.any(), p.all(), p.max(), p + 1, p * 2.5, p < q
        return logic, h + d, h * p, torch.where(p, h, 1), h == d, h.to(torch.uint8), h.bool()

    p, q = torch.tensor([True, False, True]), torch.tensor([[True], [False]])
    check(f, p, q, torch.tensor([-1.5, 0.1, 3]).half(), torch.tensor(0.1, dtype=torch.float64))


@both_shapes
def test_reductions(dynamic):
    def f(x, y):
        sums = x.sum(), x.sum((0, -1), True), x.mean(1), x.prod(-1), x.var(1), x.std(), x.cumsum(1)
        rows = x.softmax(1), x.log_softmax(-1), x.logsumexp(0), x.norm(dim=1)
        return sums, rows, y.amax(0), y.max(1), y.min(0, True), y.argmax(), y.argmin(1, True)

    y = torch.tensor([[1, nan, 3, nan], [2, 2, -inf, -inf]])
    check(f, torch.randn(3, 4, 5), y, dynamic=dynamic)


def test_scalars_and_empty_tensors():
    def f(s, e):
        scalars = s + 1, s.sum(), s.amax(), s.argmax(), s.cumsum(0), s[None], s.expand(2, 3) * 2
        return scalars, e * 2, e.sum(0), e.sum(1), e.mean(), torch.cat([e, s.expand(1, 3)]), e.T + s

    check(f, torch.tensor(2.0), torch.empty(0, 3))


@both_shapes
def test_shapes(dynamic):
    def f(x):
        cuts = x[1:, -3:, ::2], x[-1], x[:, -99:99], x.mT, *x.split(2, 2)
        moved = x.flip(0, 2), x.roll(1, 1), x.repeat(2, 1, 1, 2), F.pad(x, (1, -1, 0, 2), value=3)
        return [y * 2 for y in cuts], moved, x.tril(), torch.stack([x, x], 1), x.mT.reshape(-1)

    check(f, leaf(3, 4, 5), dynamic=dynamic)


@both_shapes
def test_indexing(dynamic):
    def f(x, i, j):
        picks = x[i], x[:, i], x[i, :, j], x[:, i, j], x[i[:, None], j], x.index_select(1, j)
        along = j.expand(3, 4, 2)
        puts = x.index_put((i, j), x[0, :2], True), x.scatter_add(2, along, x[..., :2])
        return picks, puts, x.gather(2, along), x.scatter(2, along, 1.5), F.embedding(j, x[0])

    check(f, leaf(3, 4, 5), torch.tensor([-1, 2]), torch.tensor([3, 0]), dynamic=dynamic)


@pytest.mark.parametrize(
    "f",
    [
        lambda x, i: x[:, i - 3],
        lambda x, i: x[i + 1, i - 3],
        lambda x, i: x.gather(1, i[:, None]),
        lambda x, i: F.embedding(i, x),
        lambda x, i: F.cross_entropy(x, i),
        lambda x, i: i // (i + 1),
    ],
)
def test_refuses_what_torch_refuses(f):
    with pytest.raises((IndexError, RuntimeError), match=r"out of|ZeroDivision"):
        compiled(f)(torch.ones(2, 3), torch.tensor([0, -1]))


@both_shapes
def test_image_layers(dynamic):
    def f(x, w, b):
        y = F.conv2d(x, w, b, stride=2, padding=1, groups=2).relu()
        z = F.conv_transpose2d(y, w, stride=2, output_padding=1, groups=2)
        pools = F.max_pool2d(z, 3, 2, 1, ceil_mode=True), F.avg_pool2d(z, 3, 2, 1)
        return pools, F.conv1d(x[:, :2, 0], w[:, :, 0], dilation=2), F.group_norm(y, 2, b, b)

    check(f, leaf(2, 4, 9, 8), leaf(6, 2, 3, 3), leaf(6), dynamic=dynamic, rtol=1e-4, atol=1e-4)


@both_shapes
def test_attention_and_its_gradients(dynamic):
    def f(q, k, v, mask):
        attend = F.scaled_dot_product_attention
        shared = attend(q, k[:, :2], v[:, :2], is_causal=True, enable_gqa=True)
        return shared, attend(q, k, v, mask, scale=0.3)

    mask = torch.rand(5, 7) > 0.4
    mask[1] = False
    check(f, leaf(2, 4, 5, 8), leaf(2, 4, 7, 8), leaf(2, 4, 7, 8), mask, dynamic=dynamic)


def test_products_of_float64_and_complex_numbers_stay_in_torch():
    x = torch.randn(3, 3, dtype=torch.float64)
    check(
        lambda x, z: ((x + 1) @ x, z * z),
        x,
        torch.randn(2, dtype=torch.cfloat),
        in_torch=["mm", "mul"],
    )
