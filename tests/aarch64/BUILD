cc_library(
    name = "aarch64",
    testonly = True,
    srcs = ["emulator.cc"],
    hdrs = ["emulator.h"],
    data = ["@test_tools//:qemu-execve-aarch64"],
    local_defines = ['KILN_QEMU=\\"$(rootpath @test_tools//:qemu-execve-aarch64)\\"'],
    visibility = ["//visibility:public"],
    deps = [
        "//tensor",
        "@conda//:absl",
    ],
)

cc_library(
    name = "device",
    testonly = True,
    srcs = ["device.cc"],
    hdrs = ["device.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":aarch64",
        "//proto:kernel",
        "//runtime",
        "//runtime/cpu",
    ],
)
