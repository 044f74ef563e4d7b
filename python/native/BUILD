cc_binary(
    name = "_native.abi3.so",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    # Another library in the process may define the same symbols, so only one is exported.
    linkopts = [
        "-ldl",
        "-Wl,--version-script=$(location exports.lds)",
    ],
    linkshared = True,
    visibility = ["//python:__pkg__"],
    deps = [
        "exports.lds",
        "//ascend_runtime",
        "//client",
        "//client:local_program",
        "//client:session",
        "//compiler/frontend",
        "//proto:compiler",
        "//proto:program",
        "//runtime",
        "//runtime/cpu",
        "//tensor",
        "@conda//:absl",
        "@conda//:dlpack",
        "@conda//:openmp",
        "@conda//:protobuf",
        "@python_headers",
    ],
)
