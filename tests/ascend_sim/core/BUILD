# A vector core of an A2 or A3: an interpreter of the vendor compiler's device IR, and its library.

package(
    default_testonly = True,
    default_visibility = ["//tests/ascend_sim:__subpackages__"],
)

cc_library(
    name = "vocabulary",
    hdrs = [
        "element.h",
        "failure.h",
    ],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "core",
    srcs = [
        "arithmetic.cc",
        "casts.cc",
        "core.cc",
        "elementwise.cc",
        "interpreter.cc",
        "lanes.cc",
        "lanes.h",
        "rearrangements.cc",
        "reductions.cc",
        "routine.cc",
        "transfers.cc",
    ],
    hdrs = [
        "arithmetic.h",
        "core.h",
        "function.h",
        "routine.h",
    ],
    copts = [
        "-march=x86-64-v3",
        "-ffp-contract=off",
        "-fno-math-errno",
    ],
    deps = [":vocabulary"],
)

cc_library(
    name = "translator",
    srcs = ["translator.cc"],
    # It runs once for each binary; optimising LLVM's headers would take longer than all those runs.
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    deps = [
        ":core",
        "@conda//:llvm_parser",
    ],
)
