load("//bazel:build_digest.bzl", "build_digest")
load("//bazel:proto.bzl", "kiln_proto_library")

package(default_visibility = [
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

kiln_proto_library(name = "unparsed_request")

cc_library(
    name = "task",
    hdrs = [
        "fair_queue.h",
        "flights.h",
        "task.h",
    ],
    deps = [
        "//server/cache:key",
        "@conda//:absl",
    ],
)

cc_library(
    name = "keys",
    hdrs = ["keys.h"],
    deps = [
        "//server/cache:key",
        "//tensor",
    ],
)

cc_library(
    name = "worker_pool",
    srcs = [
        "supervisor.cc",
        "worker_pool.cc",
    ],
    hdrs = [
        "supervisor.h",
        "worker_pool.h",
    ],
    deps = [
        ":task",
        "//process",
        "@conda//:absl",
    ],
)

build_digest(
    name = "generate_build_digest",
    out = "build_digest.cc",
    library = "//server/worker:main",
    toolchain = [
        "//:.bazelrc",
        "//bazel:env/build.txt",
    ],
)

cc_library(
    name = "build_digest",
    srcs = ["build_digest.cc"],
    hdrs = ["build_digest.h"],
)

cc_library(
    name = "compiler",
    srcs = [
        "admission.cc",
        "compiler.cc",
    ],
    hdrs = [
        "admission.h",
        "compiler.h",
    ],
    deps = [
        ":build_digest",
        ":keys",
        ":task",
        ":worker_pool",
        "//process",
        "//server/cache",
        "//server/cache:record",
        "//server/observe:latency",
        "//server/toolchain",
        "//server/worker:job",
        "@conda//:absl",
    ],
)

cc_library(
    name = "compiler_service",
    srcs = [
        "cache_service.cc",
        "compile_handler.cc",
        "compiler_service.cc",
        "replies.cc",
        "replies.h",
        "wire_message.cc",
    ],
    hdrs = [
        "cache_service.h",
        "compile_handler.h",
        "compiler_service.h",
        "wire_message.h",
    ],
    linkopts = ["-lutf8_validity"],
    deps = [
        ":build_digest",
        ":compiler",
        ":unparsed_request",
        "//compiler:flags",
        "//process",
        "//proto:cache",
        "//proto:compiler",
        "//server/cache:bundle",
        "//server/cache:record",
        "//server/observe:monitor",
        "@conda//:grpc",
    ],
)

cc_library(
    name = "listen_address",
    srcs = ["listen_address.cc"],
    hdrs = ["listen_address.h"],
    deps = ["//process:host_port"],
)

cc_library(
    name = "server",
    srcs = [
        "health_service.cc",
        "server.cc",
    ],
    hdrs = [
        "health_service.h",
        "server.h",
    ],
    deps = [
        ":compiler_service",
        ":listen_address",
        "//proto:health",
        "//server/auth:gate",
        "//server/executor",
        "//server/observe:status_site",
        "@conda//:grpc",
        "@conda//:grpc_reflection",
    ],
)

cc_library(
    name = "main",
    srcs = ["main.cc"],
    visibility = ["//:__pkg__"],
    deps = [
        ":server",
        "//compiler/ir",
        "//process",
        "//process:cache_folder",
        "//process:command_line",
        "//runtime:cgroup",
        "//server/cache:sharing_options",
    ],
)

cc_test(
    name = "task_test",
    srcs = ["task_test.cc"],
    deps = [
        ":task",
        "@conda//:gtest_main",
    ],
)
