package(default_visibility = ["//visibility:public"])

cc_library(
    name = "tensor",
    srcs = [
        "dim.cc",
        "dim_terms.h",
        "dim_text.cc",
        "dtype.cc",
        "target.cc",
        "tensor.cc",
        "tensor_type.cc",
    ],
    hdrs = [
        "dim.h",
        "dtype.h",
        "kernel_abi.h",
        "target.h",
        "tensor.h",
        "tensor_type.h",
    ],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "weight",
    srcs = ["weight.cc"],
    hdrs = ["weight.h"],
    deps = [":tensor"],
)

cc_library(
    name = "ascend_abi",
    hdrs = ["ascend_abi.h"],
    deps = [":tensor"],
)

cc_library(
    name = "tensor_proto",
    srcs = ["tensor_proto.cc"],
    hdrs = [
        "tensor_chunks.h",
        "tensor_proto.h",
    ],
    deps = [
        ":tensor",
        "//proto:graph",
    ],
)

cc_test(
    name = "tensor_test",
    srcs = ["tensor_test.cc"],
    deps = [
        ":tensor",
        "@conda//:gtest_main",
    ],
)
