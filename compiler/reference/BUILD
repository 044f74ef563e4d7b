package(default_visibility = [
    "//bench:__subpackages__",
    "//client:__subpackages__",
    "//compiler:__subpackages__",
    "//examples:__subpackages__",
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "reference",
    srcs = [
        "array.cc",
        "array.h",
        "compare.cc",
        "element.h",
        "elementwise.cc",
        "evaluate.cc",
        "integers.cc",
        "movement.cc",
        "operations.h",
        "products.cc",
        "random_inputs.cc",
        "reals.cc",
        "reductions.cc",
        "symbol_sizes.cc",
    ],
    hdrs = [
        "compare.h",
        "evaluate.h",
        "random_inputs.h",
        "symbol_sizes.h",
    ],
    # The same bits on every machine.
    copts = ["-ffp-contract=off"],
    deps = [
        "//compiler/ir",
        "//tensor",
        "@conda//:absl",
    ],
)
