# Clients among failing replicas, and servers among untrusted clients, as real processes on loopback.

cc_test(
    name = "clients_test",
    srcs = [
        "failover_test.cc",
        "fixtures.h",
        "security_test.cc",
    ],
    data = ["@test_tools//:grpcurl"],
    env = {"GRPCURL": "$(rootpath @test_tools//:grpcurl)"},
    # Most of the time goes to waiting out timeouts.
    shard_count = 2,
    deps = [
        "//client:local_program",
        "//client:session",
        "//process:secret_file",
        "//proto:compiler",
        "//proto:health",
        "//server/auth:gate",
        "//tests/harness",
        "//tests/harness:certificates",
        "//tests/service:fails_with",
        "@conda//:gtest_main",
    ],
)
