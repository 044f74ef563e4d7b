# kiln cache, and the part of kiln explain that asks the cache.

package(default_visibility = ["//client/cli:__pkg__"])

cc_library(
    name = "cache",
    srcs = [
        "bundles.cc",
        "entries.cc",
        "tools.cc",
        "tools.h",
        "why_missed.cc",
    ],
    hdrs = ["why_missed.h"],
    deps = [
        "//client",
        "//client:atomic_file",
        "//client/cli:commands",
        "//client/cli:json_string",
        "//client/cli:server_options",
        "//compiler/ir:outline",
        "//process",
        "//proto:cache",
        "//proto:compiler",
        "//tensor:tensor_proto",
    ],
)
