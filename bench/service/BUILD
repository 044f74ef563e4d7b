package(default_testonly = True)

cc_library(
    name = "measure",
    srcs = ["measure.cc"],
    hdrs = ["measure.h"],
    visibility = ["//bench:__subpackages__"],
    deps = [
        "//process:command_line",
        "@conda//:absl",
    ],
)

cc_binary(
    name = "echo_server",
    srcs = ["echo_server.cc"],
    deps = ["//proto:compiler"],
)

cc_library(
    name = "echo",
    srcs = ["echo.cc"],
    hdrs = ["echo.h"],
    data = [":echo_server"],
    visibility = ["//bench:__subpackages__"],
    deps = [
        "//client",
        "//tests/harness:process",
    ],
)

cc_binary(
    name = "service",
    srcs = ["service.cc"],
    deps = [
        ":echo",
        ":measure",
        "//client",
        "//compiler:plan",
        "//compiler/cpu:compile",
        "//compiler/ir",
        "//proto:compiler",
        "//proto:health",
        "//tests/harness",
        "@conda//:absl",
    ],
)

cc_binary(
    name = "command",
    srcs = ["command.cc"],
    deps = [
        ":measure",
        "//tests/harness",
    ],
)
