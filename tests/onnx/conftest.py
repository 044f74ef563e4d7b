import numpy as np
import onnxruntime
import pytest

import kiln


@pytest.fixture(scope="session")
def client():
    with kiln.Client() as embedded:
        yield embedded


@pytest.fixture
def agree(client):
    """Compiles a model or a file once, and compares each run with ONNX Runtime's."""

    def check(model, *runs, tolerance=1e-5):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        source = model.SerializeToString() if hasattr(model, "graph") else str(model)
        session = onnxruntime.InferenceSession(source, options)
        loaded = client.compile(model).load()
        for feeds in runs:
            outputs = loaded.run(feeds)
            for output, wanted in zip(session.get_outputs(), session.run(None, feeds), strict=True):
                bound = tolerance * np.abs(wanted).max(initial=1) if wanted.dtype.kind == "f" else 0
                np.testing.assert_allclose(
                    outputs[output.name], wanted, 0, bound, err_msg=output.name, strict=True
                )
        return loaded

    return check
