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
        "//server/auth:gate",
        "@conda//:grpc",
        "@conda//:json",
    ],
)

cc_library(
    name = "http_server",
    srcs = [
        "http_server.cc",
        "tls_context.cc",
        "tls_context.h",
    ],
    hdrs = ["http_server.h"],
    # httplib is large, and on no request's path.
    copts = ["-O1"],
    deps = [
        "//process",
        "//process:tls_files",
        "@conda//:httplib",
        "@conda//:ssl",
    ],
)

cc_library(
    name = "status_site",
    srcs = [
        "kernel_list.cc",
        "metrics.cc",
        "metrics.h",
        "page_data.cc",
        "page_files.cc",
        "page_files.h",
        "status_site.cc",
    ],
    hdrs = [
        "kernel_list.h",
        "page_data.h",
        "status_site.h",
    ],
    # For #embed.
    copts = ["-Wno-c23-extensions"],
    textual_hdrs = glob(["page/*"]),
    deps = [
        ":http_server",
        ":monitor",
        "//proto:compiler",
        "//server:build_digest",
        "//server:compiler_service",
        "//server/auth:gate",
        "//server/cache:record",
    ],
)
