cc_test(
    name = "planning_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        "//compiler:plan",
        "//compiler/info",
        "//compiler/ir",
        "//compiler/ir:graph_proto",
        "//compiler/passes",
        "//compiler/reference",
        "//examples:transformer",
        "//tests/conformance:generator",
        "@conda//:gtest_main",
    ],
)
