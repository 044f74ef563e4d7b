package(default_visibility = [
    "//bench:__subpackages__",
    "//client:__subpackages__",
    "//compiler:__subpackages__",
    "//examples:__subpackages__",
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "ir",
    srcs = glob(
        [
            "*.cc",
            "ops/*.cc",
            "ops/*.h",
        ],
        exclude = [
            "graph_proto.cc",
            "outline.cc",
            "serialize.cc",
            "**/*_test.cc",
        ],
    ) + ["scanner.h"],
    hdrs = glob(
        ["*.h"],
        exclude = [
            "graph_proto.h",
            "outline.h",
            "serialize.h",
            "scanner.h",
        ],
    ) + [
        "ops/device_format.h",
        "ops/formulas.h",
        "ops/pooling.h",
        "ops/rules.h",
    ],
    deps = [
        "//tensor",
        "@conda//:absl",
        "@conda//:crypto",
    ],
)

cc_library(
    name = "outline",
    srcs = ["outline.cc"],
    hdrs = ["outline.h"],
    deps = [":ir"],
)

cc_library(
    name = "graph_proto",
    srcs = [
        "graph_proto.cc",
        "serialize.cc",
    ],
    hdrs = [
        "graph_proto.h",
        "serialize.h",
    ],
    deps = [
        ":ir",
        "//proto:graph",
        "//tensor:tensor_proto",
    ],
)

cc_test(
    name = "ir_test",
    srcs = ["ir_test.cc"],
    deps = [
        ":graph_proto",
        ":ir",
        "//proto:graph",
        "@conda//:gtest_main",
    ],
)
