cc_binary(
    name = "load",
    testonly = True,
    srcs = [
        "fixtures.cc",
        "fixtures.h",
        "main.cc",
        "scenarios.h",
        "soak.cc",
        "traffic.cc",
    ],
    deps = [
        "//bench/service:echo",
        "//bench/service:measure",
        "//client:session",
        "//process:command_line",
        "//proto:compiler",
        "//runtime:cgroup",
        "//tests/harness",
        "//tests/harness:certificates",
        "//tests/harness:valkey",
    ],
)
