# The compile service and its command, as real processes on loopback.

cc_test(
    name = "service_test",
    srcs = [
        "api_test.cc",
        "command_test.cc",
        "doctor_test.cc",
        "fault_test.cc",
        "requests.h",
    ],
    data = [
        "//:kiln-server",
        "//:kiln-worker",
        "@test_tools//:grpcurl",
    ],
    env = {"GRPCURL": "$(rootpath @test_tools//:grpcurl)"},
    deps = [
        ":fails_with",
        "//client",
        "//compiler/info",
        "//compiler/ir",
        "//compiler/ir:graph_proto",
        "//proto:compiler",
        "//tests/harness",
        "//tests/harness:valkey",
        "@conda//:gtest_main",
    ],
)

cc_test(
    name = "cache_test",
    srcs = [
        "disk_test.cc",
        "requests.h",
        "shared_test.cc",
        "tools_test.cc",
    ],
    data = [
        "//:kiln-executor",
        "//:kiln-server",
        "//:kiln-worker",
    ],
    # Much of its time is spent waiting for leases to lapse.
    shard_count = 2,
    deps = [
        "//client:session",
        "//proto:compiler",
        "//server/cache",
        "//tests/harness",
        "//tests/harness:certificates",
        "//tests/harness:valkey",
        "@conda//:gtest_main",
        "@conda//:json",
    ],
)

cc_library(
    name = "fails_with",
    testonly = True,
    hdrs = ["fails_with.h"],
    visibility = ["//tests:__subpackages__"],
)
