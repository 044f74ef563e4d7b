cc_test(
    name = "output_test",
    srcs = ["output_test.cc"],
    data = ["//:kiln"],
    deps = [
        "//tests/harness:process",
        "@conda//:gtest_main",
    ],
)
