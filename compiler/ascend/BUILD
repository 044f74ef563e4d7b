cc_library(
    name = "compile",
    srcs = ["compile.cc"],
    hdrs = ["compile.h"],
    visibility = [
        "//bench:__subpackages__",
        "//server:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//compiler/ir",
        "//compiler/schedule",
        "//proto:kernel",
        "//tensor:ascend_abi",
    ],
)
