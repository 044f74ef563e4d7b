# Starts Kiln's real programs, for tests and benchmarks.

package(
    default_testonly = True,
    default_visibility = ["//visibility:public"],
)

cc_library(
    name = "process",
    srcs = ["process.cc"],
    hdrs = ["process.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "harness",
    srcs = ["test_server.cc"],
    hdrs = ["test_server.h"],
    data = ["//:kiln"],
    deps = [
        ":process",
        "//client",
        "//compiler/ir",
    ],
)

cc_library(
    name = "valkey",
    srcs = ["test_valkey.cc"],
    hdrs = ["test_valkey.h"],
    data = ["@test_tools//:valkey-server"],
    local_defines = ["VALKEY_SERVER=\\\"$(rootpath @test_tools//:valkey-server)\\\""],
    deps = [
        ":process",
        "//process",
        "@conda//:absl",
        "@conda//:hiredis",
    ],
)

cc_library(
    name = "certificates",
    srcs = ["certificates.cc"],
    hdrs = ["certificates.h"],
    deps = [
        ":process",
        "@conda//:absl",
        "@conda//:crypto",
    ],
)
