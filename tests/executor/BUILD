# Executor sessions and `kiln run`, as real processes on loopback.

cc_test(
    name = "executor_test",
    srcs = ["executor_test.cc"],
    data = [
        "@test_tools//:grpcurl",
        "@test_tools//:python",
    ],
    env = {
        "GRPCURL": "$(rootpath @test_tools//:grpcurl)",
        "PYTHON": "$(rootpath @test_tools//:python)",
    },
    deps = [
        "//client:local_program",
        "//client:npy",
        "//client:session",
        "//server/cache",
        "//tests/harness",
        "@conda//:gtest_main",
    ],
)
