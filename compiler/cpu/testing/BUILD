cc_library(
    name = "testing",
    testonly = True,
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//compiler/cpu:__pkg__"],
    deps = [
        "//compiler/cpu:elementwise",
        "//compiler/cpu:machine_code",
        "//tests/aarch64",
        "@conda//:absl",
        "@conda//:llvm",
    ],
)
