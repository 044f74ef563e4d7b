load("//python:pytest.bzl", "pytest")

pytest(
    name = "package_test",
    srcs = [
        "client_test.py",
        "conftest.py",
        "frameworks_test.py",
        "graphs.py",
        "process_test.py",
        "run_test.py",
        "state_test.py",
    ],
)

pytest(
    name = "torch_test",
    srcs = [
        "conftest.py",
        "torch_backend_test.py",
        "torch_checks.py",
        "torch_ops_test.py",
    ],
)
