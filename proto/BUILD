load("//bazel:proto.bzl", "kiln_proto_library")

package(default_visibility = ["//visibility:public"])

exports_files(["graph.proto"])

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

kiln_proto_library(
    name = "compiler",
    service = True,
    deps = [
        ":graph",
        ":kernel",
        ":program",
    ],
)

kiln_proto_library(
    name = "executor",
    service = True,
    deps = [
        ":compiler",
        ":graph",
    ],
)

kiln_proto_library(
    name = "health",
    service = True,
    # Nothing refers to it, but reflection must find its descriptor.
    alwayslink = True,
)

kiln_proto_library(
    name = "cache",
    service = True,
    deps = [":program"],
)

kiln_proto_library(name = "mind_ir")
