cc_binary(
    name = "service",
    testonly = True,
    srcs = ["service.cc"],
    deps = [
        "//client",
        "//compiler/ir",
        "//proto:compiler",
        "//proto:health",
        "//tests/harness",
        "@conda//:absl",
    ],
)
