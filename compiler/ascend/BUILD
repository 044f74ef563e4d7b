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
        "//compiler:series",
        "//compiler/ir",
        "//compiler/schedule",
        "//proto:kernel",
        "//tensor:ascend_abi",
    ],
)
