load("//bazel:proto.bzl", "kiln_proto_library")

package(default_visibility = [
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

kiln_proto_library(name = "record")

cc_library(
    name = "key",
    srcs = ["key.cc"],
    hdrs = ["key.h"],
    deps = [
        "@conda//:absl",
        "@conda//:crypto",
    ],
)

cc_library(
    name = "seal",
    srcs = [
        "seal.cc",
        "signing_key.cc",
    ],
    hdrs = [
        "seal.h",
        "signing_key.h",
        "tier.h",
    ],
    linkopts = ["-lutf8_validity"],
    deps = [
        ":key",
        ":record",
        "//process",
        "//process:secret_file",
        "@conda//:absl",
        "@conda//:crypto",
    ],
)

cc_library(
    name = "shared_tier",
    srcs = [
        "claim.cc",
        "outbox.cc",
        "shared_layout.cc",
        "shared_tier.cc",
    ],
    hdrs = [
        "claim.h",
        "outbox.h",
        "serial_thread.h",
        "shared_layout.h",
        "shared_tier.h",
    ],
    deps = [
        ":seal",
        "//server:task",
        "//server/cache/valkey",
    ],
)

cc_library(
    name = "cache",
    srcs = [
        "cache.cc",
        "database.cc",
        "database.h",
        "disk_tier.cc",
        "disk_tier.h",
        "inventory.cc",
        "memory_tier.cc",
        "memory_tier.h",
        "shelf.cc",
        "sqlite.cc",
    ],
    hdrs = [
        "cache.h",
        "inventory.h",
        "shelf.h",
        "sqlite.h",
    ],
    deps = [
        ":key",
        ":record",
        ":seal",
        ":shared_tier",
        "//process",
        "@conda//:absl",
        "@conda//:sqlite",
    ],
)

cc_library(
    name = "bundle",
    srcs = ["bundle.cc"],
    hdrs = ["bundle.h"],
    deps = [
        ":seal",
        "@conda//:zstd",
    ],
)

cc_library(
    name = "sharing_options",
    srcs = ["sharing_options.cc"],
    hdrs = ["sharing_options.h"],
    deps = [
        ":cache",
        "//process:command_line",
    ],
)

cc_test(
    name = "cache_test",
    srcs = [
        "cache_test.cc",
        "format_test.cc",
    ],
    deps = [
        ":bundle",
        ":cache",
        ":record",
        "//tests/harness:process",
        "@conda//:gtest_main",
    ],
)
