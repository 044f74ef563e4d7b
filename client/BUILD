package(default_visibility = ["//visibility:public"])

cc_library(
    name = "connection",
    srcs = [
        "attempt.cc",
        "channels.cc",
        "channels.h",
        "connection.cc",
        "replicas.cc",
        "replicas.h",
        "settings.cc",
    ],
    hdrs = [
        "attempt.h",
        "connection.h",
        "settings.h",
    ],
    deps = [
        "//process",
        "//process:host_port",
        "//process:secret_file",
        "//process:tls_files",
        "@conda//:absl",
        "@conda//:grpc",
    ],
)

cc_library(
    name = "client",
    srcs = [
        "client.cc",
        "compile_call.cc",
    ],
    hdrs = [
        "client.h",
        "compile_call.h",
    ],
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

cc_library(
    name = "npy",
    srcs = ["npy.cc"],
    hdrs = ["npy.h"],
    deps = ["//tensor"],
)

cc_library(
    name = "user_names",
    hdrs = ["user_names.h"],
    visibility = ["//visibility:private"],
    deps = [
        ":client",
        "//runtime",
    ],
)

cc_library(
    name = "session",
    srcs = ["session.cc"],
    hdrs = ["session.h"],
    deps = [
        ":client",
        ":user_names",
        "//proto:executor",
        "//tensor:tensor_proto",
    ],
)

# Apart from the rest, since it brings in oneDNN and OpenMP.
cc_library(
    name = "local_program",
    srcs = ["local_program.cc"],
    hdrs = ["local_program.h"],
    deps = [
        ":client",
        ":user_names",
        "//runtime",
        "//runtime/cpu",
    ],
)

cc_library(
    name = "in_order",
    hdrs = ["in_order.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "atomic_file",
    srcs = ["atomic_file.cc"],
    hdrs = ["atomic_file.h"],
    deps = ["//process"],
)

cc_library(
    name = "output_folder",
    srcs = [
        "output_folder.cc",
        "rewritten_graph.cc",
    ],
    hdrs = [
        "output_folder.h",
        "rewritten_graph.h",
    ],
    deps = [
        ":atomic_file",
        ":client",
        "//compiler/frontend",
        "//compiler/ir",
        "//compiler/ir:graph_proto",
        "//compiler/tbe",
        "//process",
        "//proto:program",
        "@conda//:absl",
        "@conda//:protobuf",
    ],
)
