package(default_visibility = ["//visibility:public"])

cc_library(
    name = "connection",
    srcs = ["connection.cc"],
    hdrs = ["connection.h"],
    deps = [
        "//process",
        "@conda//:absl",
        "@conda//:grpc",
    ],
)

cc_library(
    name = "client",
    srcs = ["client.cc"],
    hdrs = ["client.h"],
    deps = [
        ":connection",
        "//compiler/frontend",
        "//compiler/ir",
        "//compiler/ir:graph_proto",
        "//proto:compiler",
        "//tensor",
        "@conda//:absl",
    ],
)
