"""PyTorch's tensors and ONNX's models."""

import ml_dtypes
import numpy as np
import onnx
import pytest
import torch
from graphs import SCALE, STEP
from numpy.testing import assert_allclose

import kiln


def test_overwrites_a_strided_tensor(client):
    w = torch.arange(13.0)[1:].view(4, 3).T
    expected = w - 0.5
    feeds = {"w": w, "gradient": torch.ones(4).expand(3, 4), "rate": torch.tensor(0.5)}
    client.compile(STEP).load().run(feeds)
    assert torch.equal(w, expected)


def test_bfloat16_tensors_go_in_and_come_out(client):
    loaded = client.compile("graph g(x: bfloat16[n]) { return Neg(x) as y }").load()
    x, y = torch.arange(3, dtype=torch.bfloat16), torch.empty(3, dtype=torch.bfloat16)
    assert loaded.run({"x": x}, out={"y": y})["y"].dtype == ml_dtypes.bfloat16
    assert torch.equal(y, -x)
    assert loaded.run({"x": torch.empty(0, dtype=torch.bfloat16)})["y"].shape == (0,)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (torch.ones(1, 1, requires_grad=True), "detach"),
        (torch.ones(1, 1, dtype=torch.complex64).conj().imag, "resolve_neg"),
        (torch.ones(1, 1, dtype=torch.float8_e5m2), "no element type"),
        (torch.ones(1, 1, device="meta"), "meta"),
    ],
)
def test_refuses_tensors_that_it_cannot_read(client, x, message):
    with pytest.raises(kiln.Error, match=f"input 'x': .*{message}"):
        client.compile(SCALE).load().run({"x": x})


def test_compiles_a_model_proto(client):
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        layer(float[batch, 2] x) => (float[batch, 2] y) <float[2, 2] w = {1, 2, 3, -4}> {
            product = MatMul(x, w)
            y = Relu(product)
        }
    """)
    program = client.compile(model)
    assert client.compile(model.SerializeToString()).key == program.key
    assert [str(spec) for spec in program.inputs] == ["x: float32[batch,2]"]
    loaded = program.load()
    assert_allclose(loaded.run({"x": np.ones((3, 2), np.float32)})["y"], [[4, 0]] * 3)
    assert_allclose(loaded.read_weight("w"), [[1, 2], [3, -4]])
