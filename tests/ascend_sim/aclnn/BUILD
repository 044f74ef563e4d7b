# CANN's two-phase ops: their base library, the built-in ones, and a vendor's package.

package(
    default_testonly = True,
    default_visibility = ["//tests/ascend_sim:__subpackages__"],
)

cc_library(
    name = "headers",
    hdrs = glob(["*.h"]),
    deps = ["//tests/ascend_sim/acl:headers"],
)

cc_library(
    name = "base",
    srcs = [
        "executor.cc",
        "tensor.cc",
    ],
    deps = [":headers"],
    alwayslink = True,
)

cc_library(
    name = "built_in_ops",
    srcs = [
        "index_ops.cc",
        "matrix_ops.cc",
        "window_ops.cc",
    ],
    copts = ["-march=x86-64-v3"],
    deps = [":headers"],
    alwayslink = True,
)

cc_library(
    name = "sample_ops",
    srcs = ["sample_ops.cc"],
    deps = [":headers"],
    alwayslink = True,
)
