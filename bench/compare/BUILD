cc_binary(
    name = "libkiln_bench.so",
    srcs = ["bridge.cc"],
    linkshared = True,
    deps = [
        "//client",
        "//compiler/ir",
        "//proto:kernel",
        "//runtime",
        "//runtime/cpu",
        "@conda//:absl",
    ],
)
