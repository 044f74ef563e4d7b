# A stand-in CANN for tests. See README.md.

package(default_testonly = True)

# A test that depends on this gets Huawei's compiler and the stand-in.
cc_library(
    name = "environment",
    srcs = ["environment.cc"],
    hdrs = ["environment.h"],
    data = glob(["doubles/*"]),
    visibility = ["//visibility:public"],
    deps = ["@ascend//:compiler"],
)

cc_binary(
    name = "enter",
    srcs = ["enter.cc"],
    deps = [":environment"],
)
