cc_library(
    name = "schedule",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [
            "*_test.cc",
            "index.h",
            "kernel_proto.h",
            "legalize.h",
            "schedule.h",
        ],
    ),
    hdrs = [
        "index.h",
        "kernel_proto.h",
        "legalize.h",
        "schedule.h",
    ],
    visibility = [
        "//compiler:__subpackages__",
        "//tests/fuzz:__pkg__",
    ],
    deps = [
        "//compiler:epilogue",
        "//compiler/ir",
        "//proto:kernel",
        "//tensor:tensor_proto",
    ],
)

cc_test(
    name = "schedule_test",
    size = "small",
    srcs = ["schedule_test.cc"],
    deps = [
        ":schedule",
        "//compiler/ir",
        "@conda//:gtest_main",
    ],
)
