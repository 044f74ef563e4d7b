package(default_testonly = True)

cc_library(
    name = "fuzz_parsers",
    srcs = ["fuzz_parsers.cc"],
    deps = [
        "//client:npy",
        "//compiler:flags",
        "//compiler:plan",
        "//compiler/frontend",
        "//compiler/ir",
        "//compiler/schedule",
        "//compiler/tbe",
    ],
    alwayslink = True,
)

# It needs --config=asan, which instruments the parsers.
cc_binary(
    name = "fuzzer",
    linkopts = ["-fsanitize=fuzzer"],
    tags = ["manual"],
    deps = [":fuzz_parsers"],
)

cc_binary(
    name = "write_seeds",
    srcs = ["write_seeds.cc"],
    deps = [
        "//client:npy",
        "//compiler/info",
        "//compiler/ir",
        "//compiler/ir:graph_proto",
        "//compiler/mindir",
        "//proto:graph",
        "//tests/conformance:generator",
        "//tests/mindir:model_writer",
    ],
)
