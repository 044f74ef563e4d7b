load("//python:pytest.bzl", "pytest")

# Ascend, on the stand-in CANN.

cc_test(
    name = "runtime_test",
    srcs = [
        "device_test.cc",
        "server_test.cc",
        "stand_in.cc",
        "stand_in.h",
    ],
    deps = [
        "//ascend_runtime",
        "//ascend_runtime:acl_check",
        "//client:local_program",
        "//client:session",
        "//examples:transformer",
        "//tests/ascend_sim:environment",
        "//tests/harness",
        "//tests/service:fails_with",
        "@conda//:gtest_main",
    ],
)

cc_test(
    name = "compiler_test",
    srcs = [
        "conformance_test.cc",
        "toolchain_test.cc",
    ],
    deps = [
        "//client:session",
        "//compiler/ir",
        "//compiler/reference",
        "//examples:transformer",
        "//server/toolchain",
        "//server/toolchain:build_binary",
        "//tests/ascend_sim:environment",
        "//tests/conformance:generator",
        "//tests/harness",
        "@conda//:gtest_main",
    ],
)

pytest(
    name = "python_test",
    srcs = ["python_test.py"],
    data = ["//tests/ascend_sim:enter"],
)
