package(default_visibility = [
    "//bench:__subpackages__",
    "//client:__subpackages__",
    "//python:__subpackages__",
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "installation",
    srcs = ["installation.cc"],
    hdrs = ["installation.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "ascend_runtime",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "acl_check.cc",
            "installation.cc",
        ],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["installation.h"],
    ),
    linkopts = ["-ldl"],
    deps = [
        ":installation",
        "//runtime",
        "//runtime:arena",
        "//tensor:ascend_abi",
    ],
)

# Building this checks Kiln's declarations against Huawei's header.
cc_library(
    name = "acl_check",
    testonly = True,
    srcs = [
        "acl.h",
        "acl_check.cc",
    ],
    deps = ["@ascend//:acl_headers"],
)
