cc_library(
    name = "cpu",
    srcs = [
        "convolution.cc",
        "convolution_gradient.cc",
        "cpu_device.cc",
        "cum_sum.cc",
        "element_types.h",
        "library_call.cc",
        "library_call.h",
        "library_operands.cc",
        "library_operands.h",
        "loop_nest.cc",
        "matmul.cc",
        "pooling.cc",
        "pooling_loops.cc",
        "pooling_loops.h",
        "product.cc",
        "product.h",
        "scatter.cc",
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
