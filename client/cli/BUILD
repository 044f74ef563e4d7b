# The kiln command: one library for each subcommand.

cc_library(
    name = "commands",
    hdrs = ["commands.h"],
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
    visibility = ["//:__pkg__"],
    deps = [
        ":commands",
        ":serve",
    ],
)
