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
