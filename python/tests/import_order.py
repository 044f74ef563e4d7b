"""Usage: import_order.py MODULE...

Imports each module before Kiln and after it, each time in a new process, and then uses both.
"""

import importlib
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

X = np.ones((256, 256), np.float32)


def use_kiln(kiln):
    text = "graph g(x: float32[n,n]) { return Sqrt(MatMul(x, x)) as y }"
    program = kiln.Client().compile(text)
    for remote in False, True:
        assert (program.load(remote=remote).run({"x": X})["y"] == 16).all()


def use_torch(torch):
    x = torch.from_numpy(X)
    assert (x @ x).sqrt().eq(16).all()
    runtimes = set(re.findall(r"\S*/lib[gi]?omp\S*", Path("/proc/self/maps").read_text()))
    assert len(runtimes) == 1, runtimes


def use_onnx(onnx):
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]>'
        "g(float[n, n] x) => (float[n, n] y) { y = MatMul(x, x) }"
    )
    onnx.checker.check_model(model, full_check=True)
    return model


def use_onnxruntime(onnxruntime):
    model = use_onnx(importlib.import_module("onnx"))
    session = onnxruntime.InferenceSession(model.SerializeToString())
    assert (session.run(None, {"x": X})[0] == 256).all()


def use_grpc(grpc):
    echo = {"Echo": grpc.unary_unary_rpc_method_handler(lambda request, context: request)}
    server = grpc.server(ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler("E", echo)])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
        assert channel.unary_unary("/E/Echo")(b"kiln") == b"kiln"
    server.stop(None).wait()


def use_mindspore(mindspore):
    x = mindspore.Tensor(X)
    assert (mindspore.ops.matmul(x, x).asnumpy() == 256).all()


def import_and_use(names):
    modules = [importlib.import_module(name) for name in names]
    for module in modules * 2:
        globals()[f"use_{module.__name__}"](module)


if "kiln" in sys.argv:
    import_and_use(sys.argv[1:])
else:
    for name in sys.argv[1:]:
        for order in ["kiln", name], [name, "kiln"]:
            subprocess.run([sys.executable, __file__, *order], check=True)
            print(" then ".join(order), "works")
