cc_binary(
    name = "launch",
    testonly = True,
    srcs = ["launch.cc"],
    deps = [
        "//client:local_program",
        "//client:session",
        "//tests/harness",
        "@conda//:benchmark",
    ],
)
