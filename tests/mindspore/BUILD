# These need no MindSpore. `run` has the tests that do.

package(default_testonly = True)

cc_library(
    name = "host",
    srcs = ["host.cc"],
    hdrs = ["host.h"],
    data = ["//:kiln"],
    linkopts = ["-ldl"],
    deps = [
        "//client/mindspore/shim:interfaces",
        "//compiler/frontend",
        "//compiler/reference",
        "//tests/harness:process",
    ],
)

# Not a test, since the files that it checks are not part of the project.
cc_binary(
    name = "check_libraries",
    srcs = ["check_libraries.cc"],
    deps = [
        ":host",
        "//process:command_line",
    ],
)

cc_test(
    name = "mindspore_test",
    srcs = ["mindspore_test.cc"],
    data = ["@test_tools//:python"],
    env = {
        "OMP_WAIT_POLICY": "passive",
        "PYTHON": "$(rootpath @test_tools//:python)",
    },
    tags = ["python"],
    deps = [
        ":host",
        "//compiler/info",
        "//tests/harness",
        "@conda//:gtest_main",
    ],
)
