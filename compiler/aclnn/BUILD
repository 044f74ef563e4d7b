package(default_visibility = [
    "//compiler:__subpackages__",
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "aclnn",
    srcs = ["op_kernel.cc"],
    hdrs = ["op_kernel.h"],
    deps = [
        "//compiler/ir",
        "//proto:program",
        "//tensor:ascend_abi",
        "//tensor:tensor_proto",
    ],
)
