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

cc_binary(
    name = "remote",
    testonly = True,
    srcs = ["remote.cc"],
    deps = [
        "//bench/service:echo",
        "//bench/service:measure",
        "//client:session",
        "//process",
        "//tests/harness",
        "@conda//:grpc",
    ],
)
