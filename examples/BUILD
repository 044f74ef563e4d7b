package(default_visibility = [
    "//bench:__subpackages__",
    "//tests:__subpackages__",
])

exports_files(["attention_scores.kiln"])

cc_library(
    name = "transformer",
    srcs = ["transformer.cc"],
    hdrs = ["transformer.h"],
    deps = [
        "//compiler/ir",
        "@conda//:absl",
    ],
)

cc_binary(
    name = "print_transformer",
    srcs = ["print_transformer.cc"],
    deps = [
        ":transformer",
        "//compiler/ir",
    ],
)
