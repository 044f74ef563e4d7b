load("//bazel:proto.bzl", "kiln_proto_library")

package(default_visibility = ["//visibility:public"])

kiln_proto_library(name = "graph")

kiln_proto_library(
    name = "kernel",
    deps = [":graph"],
)

kiln_proto_library(
    name = "program",
    deps = [
        ":graph",
        ":kernel",
    ],
)
