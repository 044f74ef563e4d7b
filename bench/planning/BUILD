cc_binary(
    name = "planning",
    srcs = ["planning.cc"],
    deps = [
        "//compiler:plan",
        "//compiler/frontend",
        "//compiler/ir",
        "//compiler/ir:graph_proto",
        "//examples:transformer",
        "//proto:graph",
        "//server/worker:allocator",
        "@conda//:absl",
        "@conda//:benchmark",
    ],
)
