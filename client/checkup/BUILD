cc_library(
    name = "checkup",
    srcs = [
        "machine.cc",
        "service.cc",
    ],
    hdrs = [
        "machine.h",
        "report.h",
        "service.h",
    ],
    visibility = ["//client:__subpackages__"],
    deps = [
        "//ascend_runtime:installation",
        "//client",
        "//client:session",
        "//compiler/ir",
        "//process",
        "//proto:compiler",
        "//runtime:cgroup",
        "//tensor",
        "@conda//:absl",
    ],
)
