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
    visibility = ["//compiler:__subpackages__"],
    deps = [
        "//compiler/ir",
        "//proto:kernel",
        "//tensor:tensor_proto",
    ],
)
