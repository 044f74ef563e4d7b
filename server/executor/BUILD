load("//bazel:proto.bzl", "kiln_proto_library")

kiln_proto_library(
    name = "order",
    imports = ["//proto:graph.proto"],
    deps = ["//proto:graph"],
)

cc_library(
    name = "shared_memory",
    srcs = ["shared_memory.cc"],
    hdrs = ["shared_memory.h"],
    deps = ["//process"],
)

# The server's side. It links no kernels, no oneDNN and nothing of CANN.
cc_library(
    name = "executor",
    srcs = [
        "cards.cc",
        "cards.h",
        "executor_process.cc",
        "executor_process.h",
        "executor_service.cc",
        "session.cc",
        "session.h",
        "tensor_store.cc",
        "tensor_store.h",
    ],
    hdrs = [
        "executor_service.h",
        "session_slots.h",
    ],
    visibility = ["//server:__pkg__"],
    deps = [
        ":order",
        ":shared_memory",
        "//ascend_runtime:installation",
        "//proto:executor",
        "//runtime:arena",
        "//runtime:cgroup",
        "//server/observe:monitor",
        "//tensor:tensor_proto",
    ],
)

# kiln-executor.
cc_library(
    name = "main",
    srcs = [
        "main.cc",
        "packed_program.cc",
        "packed_program.h",
        "runner.cc",
        "runner.h",
    ],
    visibility = ["//:__pkg__"],
    deps = [
        ":order",
        ":shared_memory",
        "//ascend_runtime",
        "//runtime/cpu",
    ],
)
