package(default_testonly = True)

cc_library(
    name = "execute",
    srcs = ["execute.cc"],
    hdrs = ["execute.h"],
    visibility = ["//visibility:public"],
    deps = [
        "//compiler:plan",
        "//compiler/cpu:compile",
        "//compiler/ir",
        "//runtime",
        "//runtime:arena",
        "//runtime/cpu",
        "//tests/aarch64:device",
    ],
)

cc_library(
    name = "generator",
    srcs = ["generator.cc"],
    hdrs = [
        "generator.h",
        "seeds.h",
    ],
    visibility = ["//tests:__subpackages__"],
    deps = ["//compiler/ir"],
)

# oneDNN takes other paths on CPUs with fewer instructions.
[sh_test(
    name = "library_test_" + isa,
    srcs = [":conformance_test"],
    args = ["--gtest_filter=LibraryTest.*"],
    env = {"ONEDNN_MAX_CPU_ISA": isa},
) for isa in [
    "avx2",
    "sse41",
]]

cc_test(
    name = "conformance_test",
    srcs = [
        "library_test.cc",
        "numerics_test.cc",
        "random_graphs_test.cc",
    ],
    deps = [
        ":execute",
        ":generator",
        "//client/conformance:cases",
        "//compiler/ir",
        "//compiler/reference",
        "//runtime/cpu",
        "@conda//:gtest_main",
    ],
)
