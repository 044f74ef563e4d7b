package(default_visibility = [
    "//bench:__subpackages__",
    "//client:__subpackages__",
    "//compiler:__subpackages__",
    "//examples:__subpackages__",
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "flags",
    srcs = ["flags.cc"],
    hdrs = ["flags.h"],
    deps = [
        "//compiler/ir",
        "@conda//:absl",
    ],
)

cc_library(
    name = "plan",
    srcs = ["plan.cc"],
    hdrs = ["plan.h"],
    deps = [
        ":flags",
        "//compiler/ir",
        "//compiler/ir:graph_proto",
        "//compiler/passes",
        "//proto:program",
        "//tensor",
        "//tensor:tensor_proto",
        "@conda//:absl",
    ],
)

cc_library(
    name = "series",
    hdrs = ["series.h"],
)

cc_test(
    name = "flags_test",
    srcs = ["flags_test.cc"],
    deps = [
        ":flags",
        "@conda//:gtest_main",
    ],
)

cc_library(
    name = "comparison",
    hdrs = ["comparison.h"],
    deps = ["//compiler/ir"],
)

cc_library(
    name = "epilogue",
    srcs = ["epilogue.cc"],
    hdrs = ["epilogue.h"],
    deps = [
        "//compiler/ir",
        "@conda//:absl",
    ],
)
