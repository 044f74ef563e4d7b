# What Kiln's programs share: their command lines, and starting and talking to one another.

package(default_visibility = [
    "//:__pkg__",
    "//bench:__subpackages__",
    "//client:__subpackages__",
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "process",
    srcs = [
        "byte_size.cc",
        "channel.cc",
        "child_process.cc",
    ],
    hdrs = [
        "byte_size.h",
        "channel.h",
        "child_process.h",
        "file_descriptor.h",
    ],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "cache_folder",
    srcs = ["cache_folder.cc"],
    hdrs = ["cache_folder.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "command_line",
    srcs = ["command_line.cc"],
    hdrs = ["command_line.h"],
    # CLI11 is large and runs once.
    copts = ["-O1"],
    deps = [
        ":process",
        "@conda//:absl",
        "@conda//:cli11",
    ],
)

cc_library(
    name = "private_folder",
    srcs = ["private_folder.cc"],
    hdrs = ["private_folder.h"],
    deps = [":process"],
)

cc_library(
    name = "secret_file",
    srcs = ["secret_file.cc"],
    hdrs = ["secret_file.h"],
    deps = [":process"],
)

cc_library(
    name = "tls_files",
    srcs = ["tls_files.cc"],
    hdrs = ["tls_files.h"],
    deps = [
        ":secret_file",
        "@conda//:crypto",
    ],
)

cc_library(
    name = "host_port",
    srcs = ["host_port.cc"],
    hdrs = ["host_port.h"],
    deps = ["@conda//:absl"],
)
