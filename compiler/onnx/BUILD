cc_library(
    name = "onnx",
    srcs = glob(
        [
            "**/*.cc",
            "**/*.h",
        ],
        exclude = [
            "import.h",
            "*_test.cc",
        ],
    ),
    hdrs = ["import.h"],
    visibility = ["//compiler/frontend:__pkg__"],
    deps = [
        "//compiler/frontend:importing",
        "//compiler/ir",
        "//compiler/reference",
        "//tensor",
        "//tensor:weight",
        "@conda//:absl",
        "@conda//:onnx",
    ],
)
