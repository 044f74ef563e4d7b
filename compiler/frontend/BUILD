package(default_visibility = [
    "//bench:__subpackages__",
    "//client:__subpackages__",
    "//compiler:__subpackages__",
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "frontend",
    srcs = [
        "format.cc",
        "format.h",
        "lift_constants.cc",
        "load.cc",
        "proto_reader.cc",
        "proto_reader.h",
        "read_file.cc",
    ],
    hdrs = [
        "load.h",
        "read_file.h",
    ],
    deps = [
        "//compiler/info",
        "//compiler/ir",
        "//compiler/ir:graph_proto",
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
