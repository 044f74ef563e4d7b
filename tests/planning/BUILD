cc_test(
    name = "planning_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        "//compiler:plan",
        "//compiler/info",
        "//compiler/ir",
        "//examples:transformer",
        "@conda//:gtest_main",
    ],
)
