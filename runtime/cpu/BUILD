cc_library(
    name = "cpu",
    srcs = [
        "cpu_device.cc",
        "library_call.cc",
        "library_call.h",
        "library_steps.cc",
        "loop_nest.cc",
        "step.h",
        "threads.cc",
    ],
    hdrs = [
        "cpu_device.h",
        "threads.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//runtime",
        "//runtime:arena",
        "//runtime:cgroup",
        "@conda//:onednn",
        "@conda//:openmp",
    ],
)

cc_test(
    name = "library_steps_test",
    srcs = ["library_steps_test.cc"],
    deps = [
        ":cpu",
        "@conda//:gtest_main",
    ],
)
