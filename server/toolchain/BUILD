# Huawei's compiler and CANN's back end, as installed on the server's machine.

package(default_visibility = [
    "//bench:__subpackages__",
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "toolchain",
    srcs = ["toolchain.cc"],
    hdrs = ["toolchain.h"],
    deps = [
        "//server/cache:key",
        "//tensor:ascend_abi",
    ],
)

cc_library(
    name = "build_binary",
    srcs = [
        "build_binary.cc",
        "device_library.cc",
    ],
    hdrs = [
        "build_binary.h",
        "device_library.h",
    ],
    deps = [
        ":toolchain",
        "//compiler/frontend",
        "//compiler/info",
        "//process:private_folder",
    ],
)
