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
        "//process:secret_file",
        "@conda//:absl",
        "@conda//:crypto",
    ],
)
