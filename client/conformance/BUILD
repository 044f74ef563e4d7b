# The conformance suite that every device must pass, in tests and in `kiln doctor --self-test`.

package(default_visibility = [
    "//client:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "cases",
    srcs = [
        "case.cc",
        "cases.cc",
    ],
    hdrs = ["cases.h"],
    deps = ["//compiler/ir"],
)

cc_library(
    name = "self_test",
    srcs = [
        "functions.cc",
        "functions.h",
        "self_test.cc",
    ],
    hdrs = ["self_test.h"],
    deps = [
        ":cases",
        "//client:session",
        "//compiler/ir",
        "//process",
    ],
)
