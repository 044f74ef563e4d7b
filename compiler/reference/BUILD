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
        "accumulators.h",
        "array.cc",
        "array.h",
        "compare.cc",
        "element.h",
        "elementwise.cc",
        "evaluate.cc",
        "integers.cc",
        "movement.cc",
        "operations.h",
        "pooling.cc",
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

[genrule(
    name = cases,
    testonly = True,
    srcs = [
        "testing/cases.py",
        "testing/scatter_cases.py",
        "testing/window_cases.py",
        "testing/%s.py" % cases,
    ],
    outs = [cases + ".txt"],
    cmd = "$(execpath @test_tools//:python) -B $(execpath testing/%s.py) > $@" % cases,
    tools = ["@test_tools//:python"],
) for cases in [
    "composite_cases",
    "model_cases",
    "primitive_cases",
    "training_cases",
]]

cc_test(
    name = "reference_test",
    srcs = [
        "compare_test.cc",
        "numpy_test.cc",
    ],
    data = [
        "composite_cases.txt",
        "model_cases.txt",
        "primitive_cases.txt",
        "training_cases.txt",
    ],
    deps = [
        ":reference",
        "//compiler/ir",
        "@conda//:gtest_main",
    ],
)
