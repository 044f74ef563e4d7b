load("//python:pytest.bzl", "pytest")

pytest(
    name = "onnx_test",
    timeout = "long",
    srcs = [
        "conftest.py",
        "importer_test.py",
        "node_cases.py",
        "node_cases_test.py",
    ],
    args = ["-rP"],
    data = ["//:docs/onnx.md"],
)
