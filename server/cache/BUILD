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
    name = "cache",
    srcs = [
        "cache.cc",
        "database.cc",
        "database.h",
        "disk_tier.cc",
        "disk_tier.h",
        "memory_tier.cc",
        "memory_tier.h",
        "seal.cc",
        "seal.h",
        "sqlite.cc",
    ],
    hdrs = [
        "cache.h",
        "sqlite.h",
        "tier.h",
    ],
    deps = [
        ":key",
        ":record",
        "//process",
        "@conda//:absl",
        "@conda//:sqlite",
    ],
)

cc_test(
    name = "cache_test",
    srcs = ["cache_test.cc"],
    deps = [
        ":cache",
        ":record",
        "//tests/harness:process",
        "@conda//:gtest_main",
    ],
)
