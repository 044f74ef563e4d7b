# What --config=tsan links into every program. Neither target builds without that configuration.

cc_library(
    name = "annotations",
    srcs = [
        "abseil_annotations.cc",
        "grpc_annotations.cc",
    ],
    linkopts = ["-ldl"],
    tags = ["manual"],
    visibility = ["//visibility:public"],
    deps = ["@conda//:absl"],
    alwayslink = True,
)

cc_test(
    name = "annotations_test",
    srcs = ["annotations_test.cc"],
    tags = ["manual"],
    deps = ["@conda//:gtest_main"],
)

test_suite(
    name = "threaded",
    tags = ["manual"],
    tests = [
        ":annotations_test",
        "//server:task_test",
        "//server/cache:cache_test",
        "//tests/clients:clients_test",
        "//tests/executor:executor_test",
        "//tests/monitoring:monitoring_test",
        "//tests/service:cache_test",
        "//tests/service:service_test",
    ],
)
