# What a server tells its operators: the log, the metrics, the probes and the status page.

package(default_visibility = [
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "latency",
    hdrs = ["latency.h"],
    deps = [
        "@conda//:absl",
        "@conda//:prometheus",
    ],
)

cc_library(
    name = "monitor",
    srcs = [
        "log.cc",
        "monitor.cc",
        "observed_call.cc",
        "request.cc",
    ],
    hdrs = [
        "history.h",
        "log.h",
        "monitor.h",
        "observed_call.h",
        "request.h",
    ],
    deps = [
        ":latency",
        "//proto:compiler",
        "@conda//:grpc",
        "@conda//:json",
    ],
)
