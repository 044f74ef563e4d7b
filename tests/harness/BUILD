# Starts Kiln's real programs, for tests and benchmarks.

package(
    default_testonly = True,
    default_visibility = ["//visibility:public"],
)

cc_library(
    name = "process",
    srcs = ["process.cc"],
    hdrs = ["process.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "harness",
    srcs = ["test_server.cc"],
    hdrs = ["test_server.h"],
    data = ["//:kiln"],
    deps = [
        ":process",
        "//client",
        "//compiler/ir",
    ],
)
