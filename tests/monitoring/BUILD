# --http and the log, on real servers. ./run has the slow checks, with Prometheus and Chromium.

cc_test(
    name = "monitoring_test",
    srcs = ["monitoring_test.cc"],
    data = ["//:kiln-server"],
    deps = [
        "//client",
        "//process",
        "//proto:compiler",
        "//server/observe:monitor",
        "//tests/harness",
        "@conda//:gtest_main",
        "@conda//:json",
    ],
)
