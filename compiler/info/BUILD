package(default_visibility = [
    "//bench:__subpackages__",
    "//client:__subpackages__",
    "//compiler:__subpackages__",
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "info",
    srcs = [
        "dataflow.cc",
        "dataflow.h",
        "dump.cc",
        "dump.h",
        "formatted_ops.cc",
        "kernel_name.cc",
        "literal.cc",
        "literal.h",
        "mindspore_op.cc",
        "op_call.cc",
        "op_call.h",
        "op_reader.cc",
        "op_reader.h",
        "op_rules.cc",
        "op_rules.h",
        "reader.cc",
        "symbols.cc",
        "symbols.h",
        "writer.cc",
    ],
    hdrs = [
        "kernel_name.h",
        "mindspore_op.h",
        "options.h",
        "reader.h",
        "type_id.h",
        "writer.h",
    ],
    deps = [
        ":json",
        "//compiler/ir",
        "//tensor",
        "@conda//:absl",
    ],
)

cc_library(
    name = "json",
    srcs = ["json.cc"],
    hdrs = ["json.h"],
    deps = [
        "//compiler/ir",
        "@conda//:absl",
        "@conda//:json",
    ],
)

cc_test(
    name = "info_test",
    srcs = ["info_test.cc"],
    deps = [
        ":info",
        "//compiler/ir",
        "//compiler/reference",
        "@conda//:gtest_main",
    ],
)
