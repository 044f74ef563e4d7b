# The kiln command: one library for each subcommand.

load("//bazel:version.bzl", "VERSION")

cc_library(
    name = "commands",
    hdrs = ["commands.h"],
    visibility = [":__subpackages__"],
    deps = [
        "//process:command_line",
        "@conda//:absl",
    ],
)

cc_library(
    name = "serve",
    srcs = ["serve.cc"],
    deps = [
        ":commands",
        "//process",
    ],
)

cc_library(
    name = "main",
    srcs = ["main.cc"],
    local_defines = ['KILN_VERSION=\\"%s\\"' % VERSION],
    visibility = ["//:__pkg__"],
    deps = [
        ":commands",
        ":compile",
        ":doctor",
        ":mindspore",
        ":planning",
        ":run",
        ":serve",
        ":stats",
        "//client/cli/cache",
    ],
)

cc_library(
    name = "server_options",
    hdrs = ["server_options.h"],
    visibility = [":__subpackages__"],
    deps = [
        "//client",
        "//process:command_line",
    ],
)

cc_library(
    name = "json_string",
    srcs = ["json_string.cc"],
    hdrs = ["json_string.h"],
    visibility = [":__subpackages__"],
    deps = ["@conda//:json"],
)

cc_library(
    name = "compile",
    srcs = [
        "compile.cc",
        "progress_bar.cc",
        "progress_bar.h",
    ],
    deps = [
        ":commands",
        ":json_string",
        ":server_options",
        "//client",
        "//client:in_order",
        "//client:output_folder",
    ],
)

cc_library(
    name = "stats",
    srcs = ["stats.cc"],
    deps = [
        ":commands",
        ":json_string",
        ":server_options",
        "//client",
        "//process",
        "//proto:compiler",
    ],
)

cc_library(
    name = "planning",
    srcs = [
        "explain.cc",
        "opt.cc",
        "planning.cc",
        "planning.h",
    ],
    deps = [
        ":commands",
        ":server_options",
        "//client",
        "//client/cli/cache",
        "//client/explain",
        "//compiler:flags",
        "//compiler/frontend",
        "//compiler/ir",
        "//compiler/passes",
    ],
)

cc_library(
    name = "run",
    srcs = [
        "run.cc",
        "run_files.cc",
        "run_files.h",
    ],
    deps = [
        ":commands",
        ":server_options",
        "//client:npy",
        "//client:session",
        "//compiler/reference",
        "//process",
    ],
)

cc_library(
    name = "doctor",
    srcs = ["doctor.cc"],
    deps = [
        ":commands",
        ":server_options",
        "//client:session",
        "//client/checkup",
        "//client/conformance:self_test",
        "//process:cache_folder",
    ],
)

cc_library(
    name = "mindspore",
    srcs = ["mindspore.cc"],
    deps = [
        ":commands",
        ":server_options",
        "//client/mindspore",
        "//compiler/frontend",
    ],
)
