"""Graphs as torch.compile makes them: layouts, aliases, mutation, symbols and ops left to torch."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint
from torch_checks import assert_same, check, compiled, ops_in_torch

import kiln.torch

pytestmark = pytest.mark.filterwarnings("error:kiln")


def test_importing_kiln_leaves_torch_out(python):
    assert python("import sys, kiln; print('torch' in sys.modules)") == "False\n"


def test_refuses_other_devices():
    with pytest.raises(Exception, match=r"only on the CPU, and .* is on meta"):
        compiled(lambda x: x + 1)(torch.ones(2, device="meta"))


@pytest.mark.parametrize("dynamic", [False, True])
def test_reads_any_layout_at_any_offset_and_writes_torchs(dynamic):
    def f(*views):
        return [x * 2 for x in views]

    g = compiled(f, dynamic=dynamic)
    for offset in (0, 1):
        x = torch.randn(120 + offset)[offset:].view(4, 5, 6)
        cuts = x[:, 1:3, 2:], x[..., 1::2], x[..., 5], x[:, 4:].expand(4, 7, 6), x.unfold(2, 3, 1)
        views = x.permute(2, 0, 1), *cuts
        assert_same(g(*views), f(*views), check_stride=True)


def test_misaligned_tensors_as_safetensors_files_have_them():
    x, w = (torch.frombuffer(bytearray(17), dtype=torch.float32, offset=1) for _ in range(2))
    w = torch.nn.Parameter(w.fill_(2), requires_grad=False)
    view = w[1:]
    assert_same(compiled(lambda x, w: x.add_(w) * w)(x, w), torch.full([4], 4.0))
    assert (x[0], view.data_ptr(), w.data_ptr() % 4) == (2, w.data_ptr() + 4, 0)


def test_views_are_not_copied():
    def f(x):
        y = x + 1
        return x.T, y, y[1:]

    x = torch.randn(3, 4)
    transposed, y, rest = compiled(f)(x)
    assert (transposed.data_ptr(), rest.data_ptr()) == (x.data_ptr(), y[1:].data_ptr())


def test_results_outlive_later_calls():
    f, x = compiled(lambda x: x + 1), torch.zeros(1 << 16)
    view, storage, shared = f(x)[5:], f(x + 1).untyped_storage(), f(x + 2).share_memory_()
    freed = f(x).data_ptr()
    assert f(x + 9).data_ptr() == freed
    assert (view[0], torch.empty(0).set_(storage)[0], shared[0]) == (1, 2, 3)


def test_overwrites_inputs():
    def f(a, b, c):
        old = a.clone()
        a.copy_(b.T)
        b.copy_(old.T)
        c[1:, ::2] += 1
        return old, a * 2

    check(f, torch.randn(3, 4), torch.randn(3, 4).T, torch.randn(3, 4))


@pytest.mark.parametrize("when_traced", [False, True])
def test_overlapping_inputs(when_traced):
    def f(a, b):
        a.add_(1)
        return a * b

    g = compiled(f)
    if not when_traced:
        g(torch.ones(4), torch.ones(4))
    x, y = torch.arange(6.0), torch.arange(6.0)
    assert_same((g(x[:4], x[2:]), x), (f(y[:4], y[2:]), y))


def test_a_hook_may_change_the_layout_of_saved_tensors():
    x = torch.randn(3, 4, requires_grad=True)
    with torch.autograd.graph.saved_tensors_hooks(lambda t: t.T.contiguous(), lambda t: t.T):
        compiled(torch.sin)(x).sum().backward()
    assert_same(x.grad, x.cos())


def test_one_symbolic_graph_serves_every_later_size():
    def f(x, n):
        y = torch.cat([x, x[::2]]).flatten()
        return y[1:] / y.shape[0] + n, x.shape[0] * n

    g = compiled(f)
    for length in (4, 6, 9, 30, 1):
        x = torch.randn(length, 3)
        assert_same(g(x, length - 7), f(x, length - 7))
    assert kiln.torch.report().graphs == 3
    assert not ops_in_torch()


def test_ops_that_kiln_lacks_run_in_order():
    def f(x):
        y = F.dropout(x * torch.tensor([1.0, 2, 3, 4]), 0.5) + torch.rand(4)
        return (y.topk(2).values * 2).exp()

    check(f, torch.randn(8, 4, requires_grad=True), in_torch=["native_dropout", "rand", "topk"])
    assert "1 x aten.topk.default (Kiln lacks it)" in str(kiln.torch.report())


def test_sizes_that_depend_on_data():
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        f = compiled(lambda x: (x[x > 0] * 2).sum(), fullgraph=True)
        assert [f(torch.tensor(x)).item() for x in ([1.0, -1, 2], [-1.0, -1, -1])] == [6, 0]


def test_checkpointing_replays_dropout():
    def f(x):
        return checkpoint(lambda x: F.dropout(x.sin(), 0.5), x, use_reentrant=False)

    x = torch.ones(64, requires_grad=True)
    y = compiled(f)(x)
    y.sum().backward()
    assert_same(x.grad, (y != 0) * 2 * x.cos())


def test_autocast():
    def f(x, w):
        with torch.autocast("cpu"):
            y = F.layer_norm(F.gelu(F.linear(x, w, w[0])), [8], w[1])[None]
            return F.scaled_dot_product_attention(y, y, y)

    torch.manual_seed(0)
    x, w = torch.randn(2, 5, 8, requires_grad=True), (torch.randn(8, 8) / 3).requires_grad_()
    check(f, x, w, rtol=0.05, atol=0.05)


def test_a_large_tied_embedding():
    def f(table, ids):
        return F.cross_entropy(F.linear(F.embedding(ids, table), table), ids.flip(0))

    table = torch.randn(1 << 16, 64, requires_grad=True)
    check(f, table, torch.tensor([5, 9, 5]), in_torch=["index_put_"], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("foreach", [False, True])
def test_a_compiled_optimizer_takes_its_learning_rate_at_launch(foreach):
    models = [model := torch.nn.Linear(4, 3), copy.deepcopy(model)]
    optimizers = [torch.optim.AdamW(m.parameters(), foreach=foreach) for m in models]
    steps = [optimizers[0].step, compiled(optimizers[1].step)]
    for rate in (0.1, 0.05, 0.02, 0.01, 0.005):
        for model, optimizer, step in zip(models, optimizers, steps, strict=True):
            model(torch.ones(4)).square().sum().backward()
            optimizer.param_groups[0]["lr"] = rate
            step()
    assert_same(*([*m.parameters()] for m in models))
    assert kiln.torch.report().graphs <= 2
    assert not ops_in_torch(), str(kiln.torch.report())


def test_a_lost_server_costs_one_warning(server, capfd):
    def f(x):
        return x.softmax(-1)

    remote = server()
    client = kiln.Client(remote.address, fallback="local", connect_timeout=0.2)
    g, inputs = compiled(f, options={"client": client}), [torch.randn([3] * n) for n in (1, 2, 3)]
    assert_same(g(inputs[0]), f(inputs[0]))
    remote.process.kill()
    remote.process.wait()
    assert_same([g(x) for x in inputs], [f(x) for x in inputs])
    assert capfd.readouterr().err.count(remote.address) == 1
