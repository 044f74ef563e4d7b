cc_library(
    name = "explain",
    srcs = [
        "explanation.cc",
        "graphviz.cc",
    ],
    hdrs = [
        "explanation.h",
        "graphviz.h",
    ],
    visibility = ["//client:__subpackages__"],
    deps = [
        "//compiler:flags",
        "//compiler/ir",
        "//compiler/passes",
        "//process",
        "//tensor",
        "@conda//:absl",
    ],
)

cc_test(
    name = "explanation_test",
    srcs = ["explanation_test.cc"],
    deps = [
        ":explain",
        "@conda//:gtest_main",
    ],
)
