# The compile service and its command, as real processes on loopback.

cc_test(
    name = "service_test",
    srcs = [
        "api_test.cc",
        "command_test.cc",
        "fails_with.h",
        "fault_test.cc",
    ],
    data = [
        "//:kiln-server",
        "//:kiln-worker",
        "@test_tools//:grpcurl",
    ],
    env = {"GRPCURL": "$(rootpath @test_tools//:grpcurl)"},
    deps = [
        "//client",
        "//compiler/info",
        "//compiler/ir",
        "//compiler/ir:graph_proto",
        "//proto:compiler",
        "//tests/harness",
        "@conda//:gtest_main",
    ],
)
