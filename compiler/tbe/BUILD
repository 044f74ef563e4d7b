package(default_visibility = [
    "//client:__subpackages__",
    "//compiler:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "tbe",
    srcs = [
        "binding.cc",
        "binding.h",
        "job.cc",
        "registry.cc",
        "unfused_ops.cc",
    ],
    hdrs = [
        "job.h",
        "registry.h",
    ],
    deps = [
        "//compiler/info",
        "//compiler/info:json",
        "//compiler/ir",
        "//tensor",
        "@conda//:absl",
        "@conda//:json",
    ],
)

cc_test(
    name = "tbe_test",
    srcs = [
        "device_format_test.cc",
        "job_test.cc",
    ],
    deps = [
        ":tbe",
        "//compiler/ir",
        "//compiler/reference",
        "@conda//:gtest_main",
    ],
)
