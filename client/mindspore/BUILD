# Kiln in place of AKG, MindSpore's kernel compiler.

cc_library(
    name = "mindspore",
    srcs = [
        "batch.cc",
        "embedded_files.cc",
        "embedded_files.h",
        "flags.cc",
        "flags.h",
        "flatten.cc",
        "flatten.h",
        "job.cc",
        "outage.cc",
        "outage.h",
        "private_files.cc",
        "private_files.h",
        "stamp.cc",
        "stamp.h",
    ],
    hdrs = [
        "batch.h",
        "job.h",
    ],
    additional_compiler_inputs = ["//client/mindspore/shim:shim.so"],
    # For #embed.
    copts = [
        "--embed-dir=$(BINDIR)",
        "-Wno-c23-extensions",
    ],
    textual_hdrs = glob(["python/**/*.py"]),
    visibility = ["//client/cli:__pkg__"],
    deps = [
        "//client",
        "//client:atomic_file",
        "//client:connection",
        "//client:in_order",
        "//client/mindspore/shim:interfaces",
        "//compiler/frontend",
        "//process",
        "//proto:compiler",
        "//runtime",
        "//runtime:arena",
        "@conda//:absl",
        "@conda//:crypto",
    ],
)
