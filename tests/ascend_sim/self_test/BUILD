cc_test(
    name = "self_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]) + ["//tests/ascend_sim:libraries"],
    deps = [
        "//tests/ascend_sim:environment",
        "//tests/ascend_sim/aclnn:headers",
        "//tests/ascend_sim/core",
        "//tests/harness:process",
        "@conda//:gtest_main",
    ],
)
