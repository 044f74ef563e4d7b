# Elementary functions and conversions, written as formulas that emit vector code.
cc_library(
    name = "math",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//compiler/cpu:__pkg__"],
    deps = [
        "//compiler:series",
        "//compiler/cpu:vector_builder",
        "//tensor",
        "@conda//:absl",
        "@conda//:llvm",
    ],
)
