# CANN's runtime, defined against its real headers.

package(
    default_testonly = True,
    default_visibility = ["//tests/ascend_sim:__subpackages__"],
)

exports_files(["exports.lds"])

# For the other libraries, which find the definitions in libacl_rt.so.
cc_library(
    name = "headers",
    hdrs = glob(["*.h"]),
    deps = [
        "//tests/ascend_sim/core:vocabulary",
        "@ascend//:acl_headers",
    ],
)

cc_library(
    name = "acl",
    srcs = glob(["*.cc"]),
    deps = [
        ":headers",
        "//tests/ascend_sim/core",
        "//tests/ascend_sim/core:translator",
    ],
    alwayslink = True,
)
