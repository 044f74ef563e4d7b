package(default_visibility = ["//visibility:public"])

cc_library(
    name = "arena",
    srcs = ["arena.cc"],
    hdrs = ["arena.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "runtime",
    srcs = [
        "launcher.cc",
        "loaded_program.cc",
        "prepared_program.cc",
        "signature.cc",
        "sizes.cc",
        "stepped_kernel.cc",
    ],
    hdrs = [
        "device.h",
        "launcher.h",
        "loaded_program.h",
        "prepared_program.h",
        "signature.h",
        "sizes.h",
        "stepped_kernel.h",
    ],
    deps = [
        ":arena",
        "//proto:program",
        "//tensor",
        "//tensor:tensor_proto",
        "//tensor:weight",
    ],
)

cc_library(
    name = "cgroup",
    srcs = ["cgroup.cc"],
    hdrs = ["cgroup.h"],
    deps = ["@conda//:absl"],
)

cc_test(
    name = "runtime_test",
    srcs = ["runtime_test.cc"],
    env = {"OMP_NUM_THREADS": "3"},
    deps = [
        ":arena",
        ":cgroup",
        ":runtime",
        "//runtime/cpu",
        "@conda//:gtest_main",
    ],
)
