package(default_visibility = [
    "//bench:__subpackages__",
    "//client:__subpackages__",
    "//compiler:__subpackages__",
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "passes",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["testing.h"],
    ),
    deps = [
        "//compiler:epilogue",
        "//compiler:flags",
        "//compiler/aclnn",
        "//compiler/info",
        "//compiler/ir",
        "//compiler/reference",
        "//proto:program",
        "//tensor",
        "@conda//:absl",
    ],
)

cc_test(
    name = "passes_test",
    srcs = glob(["*_test.cc"]) + ["testing.h"],
    deps = [
        ":passes",
        "@conda//:gtest_main",
    ],
)
