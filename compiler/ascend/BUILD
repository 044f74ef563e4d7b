cc_library(
    name = "compile",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [
            "*_test.cc",
            "compile.h",
        ],
    ),
    hdrs = ["compile.h"],
    visibility = [
        "//bench:__subpackages__",
        "//server:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//compiler:comparison",
        "//compiler:series",
        "//compiler/ir",
        "//compiler/schedule",
        "//proto:kernel",
        "//tensor:ascend_abi",
    ],
)

cc_test(
    name = "compile_test",
    size = "small",
    srcs = ["compile_test.cc"],
    deps = [
        ":compile",
        "//compiler/ir",
        "//proto:kernel",
        "//tensor:ascend_abi",
        "@conda//:gtest_main",
    ],
)
