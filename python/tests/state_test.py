"""Weights that a program updates, and whole models on the command line."""

import subprocess
import threading

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import kiln

GOOD = {"table": np.arange(5, dtype=np.float32), "label": np.array([2])}
BAD = GOOD | {"label": np.array([5])}
WEIGHTS = [f"w{i}" for i in range(40)]


def command(*arguments):
    return subprocess.check_output(["kiln", *map(str, arguments)], text=True)


def values(state):
    return set(np.concatenate(list(state.values())).tolist())


@pytest.fixture(scope="module")
def step(tmp_path_factory):
    """Adds one to each of its weights, which start at 7, and then looks a label up."""
    folder = tmp_path_factory.mktemp("step")
    np.full(3, 7, np.float32).tofile(folder / "sevens.bin")
    inputs = "".join(
        f'inputs {{ name: "{name}" type {{ dtype: {dtype} shape: "{size}" }} }}\n'
        for name, dtype, size in [("table", "FLOAT32", 5), ("label", "INT64", "n")]
        + [(name, "FLOAT32", 3) for name in [*WEIGHTS, "constant"]]
    )
    files = "".join(
        f'nodes {{ name: "{name} file" op: "Custom" operands: "{name}"\n'
        '  attributes { key: "type" value { text: "Weight" } }\n'
        '  attributes { key: "info_path" value { text: "sevens.bin" } } }\n'
        for name in [*WEIGHTS, "constant"]
    )
    updates = "".join(
        f'nodes {{ name: "new {name}" op: "Add" operands: ["{name}", "one"] }}\n'
        f'updates {{ input: "{name}" value: "new {name}" }}\n'
        for name in WEIGHTS
    )
    (folder / "step.pbtxt").write_text(
        f'{inputs}{files} nodes {{ name: "one" op: "Sign" operands: "constant" }} {updates}'
        'nodes { name: "y" op: "Gather" operands: ["table", "label"] } outputs { value: "y" }'
    )
    return folder / "step.pbtxt"


@pytest.fixture(params=[False, True], ids=["local", "remote"])
def loaded(request, client, step):
    with client.compile(step).load(remote=request.param) as program:
        yield program


def test_a_bad_index_leaves_the_state_as_it_was(loaded):
    loaded.run(GOOD)
    with pytest.raises(kiln.Error, match="out of range"):
        loaded.run(BAD)
    assert list(loaded.state()) == WEIGHTS
    assert values(loaded.state()) == {8}
    loaded.run(GOOD)
    assert values(loaded.state()) == {9}


def test_the_state_is_that_of_one_moment(loaded):
    done = threading.Event()

    def train():
        while not done.is_set():
            loaded.run(GOOD)

    trainer = threading.Thread(target=train)
    trainer.start()
    try:
        assert [len(values(loaded.state())) for _ in range(10)] == [1] * 10
    finally:
        done.set()
        trainer.join()


def test_a_rewritten_graph_keeps_its_state(client, step, tmp_path):
    command("compile", step, "--out", tmp_path)
    loaded = client.compile(tmp_path / "step.pbtxt").load()
    loaded.run(GOOD)
    assert values(loaded.state()) == {8}


@pytest.fixture(scope="module")
def deep_model(tmp_path_factory):
    """A masked softmax after many products with over a megabyte of weights, in a nameless file."""
    layers = 20
    products = "".join(f"x{i + 1} = MatMul(x{i}, w{i})\n" for i in range(layers))
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 17]>
        deep(float[2, 128] x0, int64[2, 128] mask) => (float[2, 128] y)
        <float one = {{1}}, float lowest = {{-3.4e38}}> {{
            {products}
            real = Cast<to = 1>(mask)
            hidden = Sub(one, real)
            bias = Mul(hidden, lowest)
            scores = Add(x{layers}, bias)
            y = Softmax(scores)
        }}
    """)
    weights = np.random.default_rng(0).normal(0, 128**-0.5, (layers, 128, 128)).astype(np.float32)
    for i, weight in enumerate(weights):
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, f"w{i}"))
    path = tmp_path_factory.mktemp("deep") / "deep"
    onnx.save(model, path)
    return path


def test_checks_a_deep_model_by_its_values(deep_model):
    report = command("run", deep_model, "--random-inputs", "--check")
    assert "check passed roughly" in report
    assert "; 0 differ" in report


def test_large_weights_go_beside_a_rewritten_graph(client, deep_model, tmp_path):
    command("compile", deep_model, "--out", tmp_path)
    assert (tmp_path / "deep.pbtxt").stat().st_size < 100_000
    before, after = (client.compile(path).load() for path in (deep_model, tmp_path / "deep.pbtxt"))
    feeds = {"x0": np.ones((2, 128), np.float32), "mask": np.ones((2, 128), np.int64)}
    assert_array_equal(after.run(feeds)["y"], before.run(feeds)["y"])
