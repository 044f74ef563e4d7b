# kiln-worker: the only program that reads clients' graphs or links LLVM.

load("//bazel:proto.bzl", "kiln_proto_library")

kiln_proto_library(
    name = "job",
    visibility = ["//server:__pkg__"],
)

cc_library(
    name = "main",
    srcs = [
        "main.cc",
        "run_job.cc",
        "run_job.h",
    ],
    visibility = [
        "//:__pkg__",
        "//server:__pkg__",
    ],
    deps = [
        ":allocator",
        ":job",
        "//compiler:plan",
        "//compiler/aclnn",
        "//compiler/ascend:compile",
        "//compiler/cpu:compile",
        "//compiler/frontend",
        "//compiler/info",
        "//compiler/ir",
        "//compiler/ir:graph_proto",
        "//compiler/ir:outline",
        "//process",
        "//server:keys",
        "//server/cache:record",
        "//server/toolchain:build_binary",
        "@conda//:absl",
    ],
)

cc_library(
    name = "allocator",
    hdrs = ["allocator.h"],
    visibility = ["//bench/planning:__pkg__"],
)
