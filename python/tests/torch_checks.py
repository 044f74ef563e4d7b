"""Compares compiled functions with eager PyTorch."""

import copy
import os

import pytest
import torch
from torch.utils._pytree import tree_leaves

import kiln.torch

slow = pytest.mark.skipif(not os.environ.get("KILN_FULL"), reason="only in .ci/run --full")


def compiled(function, **options):
    torch.compiler.reset()
    kiln.torch.report(reset=True)
    return torch.compile(function, backend="kiln", **options)


def ops_in_torch():
    return {op.split(".")[1] for op, _ in kiln.torch.report().in_torch}


def assert_same(found, wanted, **tolerances):
    found, wanted = tree_leaves(found), tree_leaves(wanted)
    for i, (x, y) in enumerate(zip(found, wanted, strict=True)):
        torch.testing.assert_close(
            x, y, equal_nan=True, msg=f"result {i}: {{}}".format, **tolerances
        )


def check(function, *inputs, in_torch=(), dynamic=False, **tolerances):
    """Results, gradients and overwritten inputs must agree, and only `in_torch` run in torch."""

    def run(f):
        arguments = copy.deepcopy(inputs)
        torch.manual_seed(0)
        results = tree_leaves(f(*arguments))
        if roots := [y for y in results if getattr(y, "requires_grad", False)]:
            torch.autograd.backward(roots, [torch.randn(y.shape, dtype=y.dtype) for y in roots])
        return results, arguments, [getattr(x, "grad", None) for x in arguments]

    assert_same(run(compiled(function, dynamic=dynamic)), run(function), **tolerances)
    assert kiln.torch.report().graphs > 0
    assert ops_in_torch() == set(in_torch), str(kiln.torch.report())


def check_training(model, batches, tolerance=1e-4, **options):
    """Losses and gradients must agree at each step, with 95% of the nodes compiled."""
    twin = copy.deepcopy(model.train())
    steps = [(twin, twin), (model, compiled(model, **options))]
    for batch in batches:
        outcomes = []
        for module, call in steps:
            torch.manual_seed(0)
            module.zero_grad()
            loss = call(**batch).loss
            loss.backward()
            outcomes.append((loss, [p.grad for p in module.parameters()], list(module.buffers())))
            torch.optim.SGD(module.parameters(), lr=1e-3).step()
        assert_same(*outcomes, rtol=tolerance, atol=tolerance)
    report = kiln.torch.report()
    assert report.compiled_nodes >= 0.95 * report.nodes > 0, str(report)
