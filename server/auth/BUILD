package(default_visibility = [
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "authenticator",
    srcs = ["authenticator.cc"],
    hdrs = [
        "authenticator.h",
        "caller.h",
    ],
    deps = [
        "@conda//:absl",
        "@conda//:crypto",
    ],
)

cc_library(
    name = "gate",
    srcs = [
        "gate.cc",
        "policy.cc",
        "reloader.h",
    ],
    hdrs = [
        "gate.h",
        "policy.h",
    ],
    deps = [
        ":authenticator",
        "//process:host_port",
        "//process:secret_file",
        "//process:tls_files",
        "@conda//:grpc",
    ],
)
