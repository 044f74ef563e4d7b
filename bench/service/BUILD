cc_binary(
    name = "service",
    testonly = True,
    srcs = ["service.cc"],
    deps = [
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
