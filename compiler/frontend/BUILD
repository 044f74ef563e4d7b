package(default_visibility = [
    "//bench:__subpackages__",
    "//client:__subpackages__",
    "//compiler:__subpackages__",
    "//python:__subpackages__",
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

# What the importers share.
cc_library(
    name = "importing",
    srcs = [
        "byte_source.cc",
        "lift_constants.cc",
        "missing_ops.cc",
        "model_file.cc",
        "read_file.cc",
        "sizes.cc",
        "skeleton.cc",
        "skeleton.h",
    ],
    hdrs = [
        "byte_source.h",
        "missing_ops.h",
        "model.h",
        "model_file.h",
        "read_file.h",
        "sizes.h",
    ],
    deps = [
        "//compiler/ir",
        "//tensor",
        "//tensor:weight",
        "@conda//:absl",
        "@conda//:protobuf",
    ],
)

cc_library(
    name = "frontend",
    srcs = [
        "decode_graph.cc",
        "format.cc",
        "format.h",
        "load.cc",
        "proto_reader.cc",
        "proto_reader.h",
    ],
    hdrs = ["load.h"],
    deps = [
        ":importing",
        "//compiler/info",
        "//compiler/ir",
        "//compiler/ir:graph_proto",
        "//compiler/mindir",
        "//compiler/onnx",
        "//proto:graph",
        "//tensor",
        "@conda//:absl",
        "@conda//:protobuf",
    ],
)

cc_test(
    name = "frontend_test",
    srcs = ["load_test.cc"],
    deps = [
        ":frontend",
        "//compiler/info",
        "//compiler/ir",
        "//compiler/ir:graph_proto",
        "//proto:graph",
        "@conda//:gtest_main",
    ],
)
